package table

import (
	"time"

	"github.com/frazil-io/frazil/internal/table/chunk"
)

// expire lets go of the snapshots that stopped being current more than history
// ago. It reports whether there were any.
func (t *Table) expire() (bool, error) {
	head := t.Head()
	folded, oldest := t.horizons(head)
	due := folded > head.Checkpoint || oldest > head.Oldest
	if due {
		err := t.commit(ExpireSnapshots, &commit{}, func(h *Header) {
			h.Checkpoint, h.Oldest, h.LogOldest = folded, oldest, max(h.LogOldest, folded)
		})
		if err != nil {
			return false, err
		}
		t.sweep()
	}
	return due, t.fold()
}

// horizons returns the numbers of the commit to fold into the base, and of the
// oldest that must keep its files.
//
// A stream of the log rests on the last commit that gave it rows, and fails if
// that one is no longer listed. So a quiet table keeps that commit, however old,
// and keeps its files too until rows pass their retention and have to go.
// A deadline for erasure overrides that.
func (t *Table) horizons(head *Snapshot) (folded, oldest uint64) {
	// Folding writes the whole base again, so wait until it is worth doing.
	limit := t.now().Add(-t.options.History).UnixMilli()
	overdue := limit - max(t.options.History/10, 100*time.Millisecond).Milliseconds()

	t.mu.RLock()
	defer t.mu.RUnlock()
	folded, oldest = head.Checkpoint, head.Oldest
	latest, worthwhile := folded, false
	for _, c := range t.history.since(folded) {
		h, n := c.header, number(c.header.ID)
		if max(h.Millis, c.shownMillis) > limit {
			break
		}
		if h.Cause != ExpireSnapshots {
			latest = n
			worthwhile = worthwhile || h.Millis <= overdue
		}
		if h.StartsLog() || h.Cause == Ingest && h.Totals[Log].AddedRows > 0 {
			folded = n
		} else if h.Cause == ExpireRows {
			oldest = max(oldest, n)
		}
	}
	if !worthwhile {
		return head.Checkpoint, head.Oldest
	}
	if unlisted := folded < head.LogOldest; unlisted || t.options.eraseWithin > 0 {
		folded = latest
	}
	return folded, max(oldest, folded)
}

// sweep removes the chunks that no readable snapshot has.
func (t *Table) sweep() {
	oldest, _ := t.numbered(t.Head().Oldest) // it is never past the head
	used := map[uint64]bool{}
	for _, list := range oldest.Lists {
		for _, p := range list.Parts {
			used[p.ID] = true
		}
	}
	t.dropFiles(func(c *chunk.Chunk) bool { return c.Added <= oldest.ID && !used[c.ID] })
}

// fold brings the base up to the commit that the head asks for.
func (t *Table) fold() error {
	base, err := t.numbered(t.Head().Checkpoint)
	if err != nil {
		return err
	}
	t.mu.RLock()
	before := number(t.history.base.ID)
	if before == number(base.ID) {
		t.mu.RUnlock()
		return nil
	}
	next := t.history.rebased(base)
	t.mu.RUnlock()

	if err := t.writeBase(next); err != nil {
		return err
	}
	t.mu.Lock()
	t.history = t.history.rebased(base) // again, for the commits made meanwhile
	t.mu.Unlock()

	var paths []string
	for n := before + 1; n <= number(base.ID); n++ {
		paths = append(paths, t.commitPath(n))
	}
	t.remove(paths)
	return nil
}
