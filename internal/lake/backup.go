package lake

import (
	"context"
	"errors"
	"slices"

	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// backup copies the chunks of one table to the lake.
type backup struct {
	table  *table.Table
	layout Layout
	files  *Inventory
	// cacheBytes is how much local disk the chunks of all tables are meant to take.
	cacheBytes int64
}

// upload copies the chunks of s that the lake lacks, and returns the keys of all its chunks, sorted.
func (b backup) upload(ctx context.Context, s *table.Snapshot, lease *table.Lease) (keys []string, err error) {
	local := b.table.Chunks()
	for _, list := range s.Lists {
		for _, p := range list.Parts {
			if err := b.uploadChunk(ctx, lease, p.Chunk); err != nil {
				return nil, err
			}
			keys = append(keys, b.layout.ChunkKey(p.Chunk))
		}
	}
	if b.isDiskCrowded() { // by chunks that only earlier snapshots have
		if err := b.uploadUnlessExpired(ctx, lease, local); err != nil {
			return nil, err
		}
	}
	slices.Sort(keys)
	return slices.Compact(keys), nil
}

func (b backup) uploadUnlessExpired(ctx context.Context, lease *table.Lease, chunks []*chunk.Chunk) error {
	for _, c := range chunks {
		err := b.uploadChunk(ctx, lease, c)
		if err != nil && !errors.Is(err, table.ErrNoChunk) {
			return err
		}
	}
	return nil
}

func (b backup) uploadChunk(ctx context.Context, lease *table.Lease, c *chunk.Chunk) error {
	if b.files.hasChunk(b.layout, c) {
		return nil
	}
	file, err := lease.OpenWhole(ctx, c.ID)
	if err != nil {
		return err
	}
	defer file.Close()
	return b.files.Put(ctx, b.layout.ChunkKey(c), file, c.Bytes)
}

// isDiskCrowded reports whether the chunks that the lake lacks, which the cache
// cannot evict, take more than a quarter of the cache's disk.
func (b backup) isDiskCrowded() bool {
	var lacking int64
	for _, c := range b.table.Chunks() {
		if _, ok := b.files.Size(b.layout.ChunkKey(c)); !ok {
			lacking += c.Bytes
		}
	}
	return b.files.isListed() && lacking > b.cacheBytes/4
}

// localKeys returns the keys of the chunks that any snapshot in the data directory needs, or a rewrite under way.
func (b backup) localKeys() (keys []string) {
	drafted := b.table.Draft().Chunks()
	for _, c := range append(drafted, b.table.Chunks()...) {
		keys = append(keys, b.layout.ChunkKey(c))
	}
	return keys
}

// allowEviction tells the table which of its chunks the lake has.
func (b backup) allowEviction() {
	for _, c := range b.table.Chunks() {
		if b.files.hasChunk(b.layout, c) {
			b.table.Copied(c.ID)
		}
	}
}
