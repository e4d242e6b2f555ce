package table

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/frazil-io/frazil/internal/schema"
)

// NoRoomError means that a second copy of a table would fill the
// disk that all tables share.
type NoRoomError struct{ NeededBytes, FreeBytes int64 }

func (e *NoRoomError) Error() string {
	return fmt.Sprintf("a copy of the table needs about %s of disk, and %s is free",
		humanize.IBytes(uint64(e.NeededBytes)), humanize.IBytes(uint64(e.FreeBytes)))
}

// shortage is an amount of free disk that proved too little for a rewrite.
type shortage struct {
	freeBytes int64
	at        time.Time
}

const (
	// growthPerValue is about how many bytes a number gains by becoming text.
	growthPerValue = 12
	// A shortage is believed only for so long, since another program may have caused it.
	shortageLasts = time.Hour
)

// checkRoomToRewrite returns the free disk, and a *NoRoomError if that will not
// hold a copy of the snapshot under next. The old chunks stay for their history,
// and no copy can be evicted before the last is written.
func (t *Table) checkRoomToRewrite(s *Snapshot, next *schema.Schema) (freeBytes int64, err error) {
	if freeBytes, err = t.fs.FreeBytes(t.dir); err != nil {
		return 0, err
	}
	var changedColumns, copyBytes, fetchBytes, largestFetch int64
	for i, f := range s.Schema.Fields {
		if next.Fields[i].ID != f.ID || !next.Fields[i].Type.Reads(f.Type) {
			changedColumns++
		}
	}
	counted := map[uint64]bool{}
	for _, v := range rewrittenViews {
		for _, p := range s.Lists[v].Parts {
			if counted[p.ID] {
				continue
			}
			counted[p.ID] = true
			copyBytes += p.Bytes + p.Rows*changedColumns*growthPerValue
			if !t.Local(p.ID) {
				fetchBytes, largestFetch = fetchBytes+p.Bytes, max(largestFetch, p.Bytes)
			}
		}
	}
	needed := copyBytes + min(fetchBytes, t.cache.limit+largestFetch)
	if last := t.ranOutOfRoom; t.now().Sub(last.at) < shortageLasts {
		needed = max(needed, last.freeBytes)
	}
	needed += needed / 8 // for the other tables, which go on writing
	if needed > freeBytes {
		return freeBytes, &NoRoomError{needed, freeBytes}
	}
	return freeBytes, nil
}

// CheckRoomToRestart returns a *NoRoomError if the disk will not hold the live rows a second time.
func (t *Table) CheckRoomToRestart() error {
	free, err := t.fs.FreeBytes(t.dir)
	if err != nil {
		return err
	}
	live := t.Head().Totals[Live]
	if needed := int64(float64(live.Bytes) * float64(live.Rows-live.Superseded) / float64(max(live.Rows, 1))); needed > free {
		return &NoRoomError{needed, free}
	}
	return nil
}
