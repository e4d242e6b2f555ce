package lake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/google/uuid"

	"github.com/frazil-io/frazil/internal/iceberg"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// cold is one view as an Iceberg table in the lake. A state's cold tables are
// never changed: a roll replaces them with changed copies.
type cold struct {
	Format Format `json:"format"`
	// Tag starts the names of its rendered files, and changes with all that their bytes depend on.
	Tag string `json:"tag"`
	// Metadata is the file numbered Version. It is nil while that is yet to be rendered.
	Version  int    `json:"version"`
	Metadata []byte `json:"metadata"`
	// Snapshots are those that it lists, oldest first.
	Snapshots []coldSnapshot `json:"snapshots"`
	// Files are the keys that the last needs. Retired has the others, with when they were last needed.
	Files   []string         `json:"files"`
	Retired map[string]int64 `json:"retired,omitzero"`
	// Copies describes the files that stand in for chunks with dead rows, by key.
	Copies map[string]*chunk.Chunk `json:"copies,omitzero"`
}

type coldSnapshot struct {
	// Header is the commit's, with the time, parent and rows of the roll.
	Header *table.Header  `json:"header"`
	Schema *schema.Schema `json:"schema"`
	// Version is the first metadata file to list it.
	Version int `json:"version"`
}

// maxListed bounds a metadata file. The files of an unlisted snapshot still stay for its history.
const maxListed = 100

func (c *cold) current() *table.Header { return c.Snapshots[len(c.Snapshots)-1].Header }

// keys returns every file that the table at dir needs. c may be nil.
func (c *cold) keys(dir string) []string {
	if c == nil {
		return nil
	}
	keys := slices.AppendSeq(slices.Clone(c.Files), maps.Keys(c.Retired))
	for version := c.Snapshots[0].Version; version <= c.Version; version++ {
		keys = append(keys, metadataKey(dir, version))
	}
	return keys
}

func (o *Owner) iceberg(t *table.Table, v table.Namespace, c *cold) iceberg.Table {
	version := iceberg.V2
	if c.Format == V3 {
		version = iceberg.V3
	}
	return iceberg.Table{
		Location:  o.lake.Location + "/" + viewDir(v, o.name),
		UUID:      uuid.NewSHA1(uuid.NameSpaceURL, fmt.Appendf(nil, "%s/cold/%s", t.UUID(), v)).String(),
		Namespace: v, Version: version, Cold: &iceberg.Cold{Tag: c.Tag},
	}
}

// advance writes the view's files at s, and returns the cold table that has s
// for its current snapshot. before may be nil.
func (o *Owner) advance(
	ctx context.Context, t *table.Table, lease *table.Lease, s *table.Snapshot, v table.Namespace, before *cold,
) (*cold, error) {
	h := *s.Header
	h.Parent, h.FirstRow, h.Millis = 0, 0, o.lake.Now().UnixMilli()
	c := &cold{Format: o.settings.Format, Retired: map[string]int64{}, Copies: map[string]*chunk.Chunk{}}
	c.Tag = fmt.Sprintf("%s%08x-", ownPrefix(t), crc32.ChecksumIEEE([]byte(o.lake.Location+string(c.Format))))
	if before == nil {
		before = &cold{}
	} else if last := before.current(); last.ID == s.ID {
		return before, nil
	} else {
		h.Parent, h.FirstRow, h.Millis = last.ID, last.NextRow, max(h.Millis, last.Millis+1)
	}

	list, keys, err := o.parts(ctx, t, lease, s, v, before, c)
	if err != nil {
		return nil, err
	}
	var parent []iceberg.Listed
	if h.Parent != 0 {
		parent, err = o.readListed(ctx, t, v, before)
		if errors.Is(err, fs.ErrNotExist) {
			h.Parent, err = 0, nil // the table is whole again with this snapshot, which adds every file
		}
		if err != nil {
			return nil, err
		}
	}
	shown := &table.Snapshot{Header: &h}
	shown.Lists[v] = list
	rendered, dir := o.iceberg(t, v, c), viewDir(v, o.name)
	rendered.Cold.DataURL = func(p table.Part) string { return o.lake.Location + "/" + keys[p.ID] }
	deleteKeys, err := o.putDeleteFiles(ctx, dir, rendered, shown)
	if err != nil {
		return nil, err
	}
	size := func(f iceberg.File) (int64, error) { return o.held[dir+"/"+rendered.Path(f)], nil }
	snapshot, err := rendered.RenderCold(shown, parent, size)
	if err != nil {
		return nil, err
	}
	manifestKeys, err := o.putManifests(ctx, dir, snapshot)
	if err != nil {
		return nil, err
	}
	h.Totals[v] = snapshot.Totals
	c.Files = slices.Concat(slices.Sorted(maps.Values(keys)), deleteKeys, manifestKeys)
	c.follow(before, coldSnapshot{&h, s.Schema.ForReaders(), before.Version + 1})
	return c, nil
}

// putDeleteFiles writes those of the snapshot's delete files that the lake lacks, and returns the keys of all.
func (o *Owner) putDeleteFiles(
	ctx context.Context, dir string, rendered iceberg.Table, s *table.Snapshot,
) (keys []string, err error) {
	for _, f := range rendered.DeleteFiles(s) {
		key := dir + "/" + rendered.Path(f)
		keys = append(keys, key)
		if _, held := o.held[key]; held {
			continue
		}
		contents, err := rendered.Render(s, f, nil)
		if err == nil {
			err = o.put(ctx, key, bytes.NewReader(contents), int64(len(contents)))
		}
		if err != nil {
			return nil, err
		}
	}
	return keys, nil
}

// follow gives c, whose files are those of one snapshot, the history of the table before it.
func (c *cold) follow(before *cold, current coldSnapshot) {
	c.Version = before.Version
	// What was stored under another mask may hold what this one hides, so it goes at once.
	// So does what was stored before a rename brought a column under a mask.
	if len(before.Snapshots) > 0 && before.current().Decoding.Mask == current.Header.Decoding.Mask &&
		before.Snapshots[len(before.Snapshots)-1].Schema.Purges() >= current.Schema.Purges() {
		maps.Copy(c.Retired, before.Retired)
		for _, key := range before.Files {
			c.Retired[key] = current.Header.Millis
		}
		for _, key := range c.Files {
			delete(c.Retired, key)
		}
		if c.Tag == before.Tag {
			c.Snapshots = slices.Clone(before.Snapshots[max(len(before.Snapshots)-maxListed+1, 0):])
		}
	}
	c.Snapshots = append(c.Snapshots, current)
}

// parts returns the view's list as the cold table has it, and the key of each part.
func (o *Owner) parts(
	ctx context.Context, t *table.Table, lease *table.Lease, s *table.Snapshot, v table.Namespace, before, c *cold,
) (table.List, map[uint64]string, error) {
	list, keys := s.Lists[v], map[uint64]string{}
	for _, p := range list.Parts {
		keys[p.ID] = chunkKey(t, p.Chunk)
	}
	if c.Format != Compacted {
		return list, keys, nil
	}
	list = table.List{Changed: [table.Classes]uint64{s.ID, s.ID}}
	for _, p := range s.Lists[v].Parts {
		if p.SupersededRows() == p.Rows {
			delete(keys, p.ID)
			continue
		}
		if p.SupersededRows() > 0 {
			key := fmt.Sprintf("%s/data/%s%d-alive-at-%d.parquet", viewDir(v, o.name), ownPrefix(t), p.ID, max(p.Older.At, p.Recent.At))
			alive := before.Copies[key]
			if alive == nil || o.held[key] != alive.Bytes {
				var err error
				if alive, err = o.putAlive(ctx, lease, p, key); err != nil {
					return list, nil, err
				}
				alive.ID, alive.Added, alive.Seqs = p.ID, s.ID, chunk.Seqs{}
			}
			keys[p.ID], c.Copies[key], p = key, alive, table.Part{Chunk: alive}
		}
		list.Parts = append(list.Parts, p)
	}
	return list, keys, nil
}

// putAlive writes the rows of a part that are not dead.
func (o *Owner) putAlive(
	ctx context.Context, lease *table.Lease, p table.Part, key string,
) (alive *chunk.Chunk, err error) {
	from, to := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		var err error
		alive, err = lease.WriteAlive(ctx, to, p)
		to.CloseWithError(err)
	}()
	err = o.put(ctx, key, from, 0)
	from.CloseWithError(err)
	if <-written; err == nil {
		o.held[key] = alive.Bytes
	}
	return alive, err
}

// expire drops from next what stopped being current more than history ago, and reports whether there was any.
func (o *Owner) expire(next *state, now time.Time) (expired bool) {
	limit := now.Add(-o.settings.History).UnixMilli()
	for v, before := range next.Cold {
		if before == nil || now.Before(o.keepUntil) {
			continue
		}
		c := *before
		for len(c.Snapshots) > 1 && c.Snapshots[1].Header.Millis <= limit {
			c.Snapshots, c.Metadata = c.Snapshots[1:], nil
		}
		c.Retired = maps.Clone(c.Retired)
		maps.DeleteFunc(c.Retired, func(_ string, millis int64) bool { return millis <= limit })
		if c.Metadata == nil || len(c.Retired) < len(before.Retired) {
			next.Cold[v], expired = &c, true
		}
	}
	return expired
}

// renderMetadata gives each cold table that has changed its next metadata file.
func (o *Owner) renderMetadata(t *table.Table, next *state) {
	for v, c := range next.Cold {
		if c == nil || c.Metadata != nil {
			continue
		}
		var listed []*table.Header
		for _, s := range c.Snapshots {
			h := *s.Header
			h.Schema = s.Schema
			listed = append(listed, &h)
		}
		c.Version++
		c.Metadata = o.iceberg(t, table.Namespace(v), c).AppendMetadata(nil, iceberg.NewState(listed, false))
	}
}
