package table

import (
	"context"
	"slices"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// compactor replaces a table's chunks with copies of their rows. Its caller holds Table.replacing.
type compactor struct {
	table *Reader
	log   *commitLog
}

// compact does the next job of compaction, and reports whether there was one.
func (c *compactor) compact(ctx context.Context, catchingUp bool) (bool, error) {
	// The time is read first, so that every row superseded by then is superseded in this snapshot.
	began := c.table.now()
	head := c.table.Head()
	j, ok := planner{
		snapshot: head, options: c.table.Options(), now: began, catchingUp: catchingUp,
		isDamaged: func(id uint64) bool { return c.table.chunks.Damage(id) != nil },
	}.next()
	if !ok {
		return false, nil
	}
	merged, err := c.copyRows(ctx, j.parts, head.Schema)
	if err != nil {
		return true, err
	}
	var change commit
	if !slices.Contains(j.namespaces, Log) {
		change.purgedMillis = began.UnixMilli()
	}
	for _, ns := range j.namespaces {
		for _, p := range j.parts {
			change.removed[ns] = append(change.removed[ns], p.ID)
		}
		if merged != nil {
			change.added[ns] = []*chunk.Chunk{merged}
		}
	}
	if err := c.log.commit(j.cause, &change, nil); err != nil {
		c.log.abandon(change.chunks())
		return true, err
	}
	return true, nil
}

// copyRows writes the rows of the parts that are not superseded as one chunk
// under s. It returns nil if there are none.
func (c *compactor) copyRows(ctx context.Context, parts []Part, s *schema.Schema) (*chunk.Chunk, error) {
	var alive []Part
	for _, p := range parts {
		if p.SupersededRows() == p.Rows {
			continue
		}
		// A copy would give damaged bytes a good checksum.
		if err := c.table.chunks.Check(ctx, p.ID); err != nil {
			return nil, err
		}
		alive = append(alive, p)
	}
	if len(alive) == 0 {
		return nil, nil
	}
	out, err := c.log.writeChunk(alive[0].Op, s, scanParts(ctx, c.table.chunks, alive, nil))
	if err != nil {
		return nil, err
	}
	out.OldestMillis, out.NewestMillis = alive[0].OldestMillis, alive[len(alive)-1].NewestMillis
	return out, nil
}
