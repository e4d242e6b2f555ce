package table

import (
	"context"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// compactor replaces a table's chunks with copies of their rows. Its caller holds Table.replacing.
type compactor struct {
	table      *Reader
	log        *commitLog
	cacheBytes int64
	// lastShortage is from the last rewrite, if that filled the disk.
	lastShortage shortage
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
	merged, err := c.copyRows(ctx, j.parts, head.Schema, nil)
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
// under s. It returns nil if there are none. convert may be nil.
func (c *compactor) copyRows(
	ctx context.Context, parts []Part, s *schema.Schema, convert column.Conversion,
) (*chunk.Chunk, error) {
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
	out, err := c.log.writeChunk(alive[0].Op, s, func(yield func(column.Rows, error) bool) {
		for rows, err := range scanParts(ctx, c.table.chunks, alive, nil) {
			if err == nil && convert != nil {
				rows, err = rows.CastWith(s, convert)
			}
			if !yield(rows, err) {
				return
			}
		}
	})
	if err != nil {
		return nil, err
	}
	out.OldestMillis, out.NewestMillis = alive[0].OldestMillis, alive[len(alive)-1].NewestMillis
	return out, nil
}

// rewrittenNamespaces are those with the table's own columns.
var rewrittenNamespaces = []Namespace{Live, Deleted, Log}

// rewrite replaces every upsert and delete chunk with a copy under next, in one
// commit. Even chunks without the changed column are replaced, so that the commit
// adds the whole log, and a stream that starts at it misses nothing. With purge,
// that commit expires all earlier snapshots.
func (c *compactor) rewrite(
	ctx context.Context, next *schema.Schema, convert column.Conversion, purge bool,
) (err error) {
	head := c.table.Head()
	freeBytes, err := c.log.dir.freeBytes()
	if err != nil {
		return err
	}
	needed := bytesToRewrite(head, next, c.table.chunks.Local, c.cacheBytes)
	if err := c.lastShortage.checkRoom(needed, freeBytes, c.table.now()); err != nil {
		return err
	}
	var change commit
	defer func() {
		if err != nil {
			c.log.abandon(change.chunks())
		}
		c.lastShortage = shortage{}
		if disk.IsFull(err) {
			c.lastShortage = shortage{freeBytes, c.table.now()}
		}
	}()
	copies := map[uint64]*chunk.Chunk{}
	for _, ns := range rewrittenNamespaces {
		for _, p := range head.Lists[ns].Parts {
			if copies[p.ID] == nil {
				copies[p.ID], err = c.copyRows(ctx, []Part{{Chunk: p.Chunk}}, next, convert)
				if err != nil {
					return err
				}
			}
			change.removed[ns] = append(change.removed[ns], p.ID)
			change.added[ns] = append(change.added[ns], copies[p.ID])
		}
	}
	return c.log.commit(Rewrite, &change, func(h *Header) {
		h.Schema = next
		if purge {
			h.expireAllEarlier()
		}
	})
}
