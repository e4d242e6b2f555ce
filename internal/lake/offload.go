package lake

import (
	"context"

	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// OffloadDraft moves the copies that a rewrite has made to the lake, once they take more than a quarter of the
// cache's disk. No state names them yet, so no reader sees them, and they are garbage to any other owner.
func (o *Owner) OffloadDraft(ctx context.Context, t *table.Table) error {
	copies := t.Draft().LocalChunks()
	var bytes int64
	for _, c := range copies {
		bytes += c.Bytes
	}
	if bytes <= o.lake.CacheBytes/4 {
		return nil
	}
	return o.exclusively(ctx, func() error {
		if err := o.confirmOwnership(ctx, t); err != nil {
			return err
		}
		b := o.backup(t)
		if !o.files.isListed() {
			if err := o.listFiles(ctx, b.layout); err != nil {
				return err
			}
		}
		for _, c := range copies {
			if err := b.offload(ctx, c); err != nil {
				return err
			}
		}
		if o.last != nil {
			b.allowEviction()
		}
		return nil
	})
}

func (b backup) offload(ctx context.Context, c *chunk.Chunk) error {
	if !b.files.hasChunk(b.layout, c) {
		file, err := b.table.Draft().Open(c)
		if err != nil {
			return err
		}
		defer file.Close()
		if err := b.files.Put(ctx, b.layout.ChunkKey(c), file, c.Bytes); err != nil {
			return err
		}
	}
	b.table.Draft().Evict(c.ID)
	return nil
}
