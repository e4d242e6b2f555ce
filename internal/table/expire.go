package table

import (
	"math"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/table/chunk"
)

// expirer removes a table's snapshots that are past their history, and its rows that
// are past their retention. Its caller holds Table.replacing, except for eraseOverdue.
type expirer struct {
	table *Reader
	log   *commitLog
	// expiredDeleteSeq is the highest seq of a delete that has passed its retention. The writer reads it.
	expiredDeleteSeq atomic.Uint64
}

// expireSnapshots moves the horizons on if that is due, and reports whether it was.
func (e *expirer) expireSnapshots() (bool, error) {
	from := e.table.Head().horizons()
	to := from.advance(e.table.commitsAfter(from.checkpoint), &e.table.options, e.table.now())
	due := to.checkpoint > from.checkpoint || to.oldest > from.oldest
	if due {
		err := e.log.commit(ExpireSnapshots, &commit{}, func(h *Header) { h.setHorizons(to) })
		if err != nil {
			return false, err
		}
		e.removeExpiredChunks()
	}
	// The checkpoint may be behind even if nothing was due, after an error or a crash.
	return due, e.log.writeCheckpoint()
}

// purge removes every trace of the expired snapshots at once, whatever leases there are on them.
func (e *expirer) purge() error {
	e.table.leases.revokeBefore(e.table.Head().ID)
	e.table.rows.followGeneration()
	e.removeExpiredChunks()
	return e.log.writeCheckpoint()
}

// removeExpiredChunks removes the chunks that no retained snapshot has. A lease's chunks go when it ends.
func (e *expirer) removeExpiredChunks() {
	t := e.table
	t.leases.holdExpired(t.History)
	t.leases.revokeForErasure(&t.options, t.now())

	oldest, _ := t.AtOrAfter(t.Head().Oldest) // it is never past the head
	inOldest := map[uint64]bool{}
	for c := range oldest.chunks() {
		inOldest[c.ID] = true
	}
	t.chunks.Expire(func(c *chunk.Chunk) bool { return c.Added <= oldest.ID && !inOldest[c.ID] })
}

// expireRows drops the chunks whose newest row has passed its retention, and reports whether there were any.
func (e *expirer) expireRows() (bool, error) {
	var (
		c          commit
		due        bool
		lastDelete uint64
	)
	head := e.table.Head()
	for ns := range Namespace(Namespaces) {
		retention := e.table.options.retention(head, ns)
		limit := e.table.now().Add(-retention).UnixMilli()
		for _, p := range head.Lists[ns].Parts {
			if retention == 0 || p.NewestMillis > limit {
				continue
			}
			due = true
			c.removed[ns] = append(c.removed[ns], p.ID)
			if ns == Deleted {
				lastDelete = p.Seqs.Max()
			}
		}
	}
	if !due {
		return false, nil
	}
	err := e.log.commit(ExpireRows, &c, nil)
	if err == nil && lastDelete > 0 {
		e.expiredDeleteSeq.Store(lastDelete)
	}
	return true, err
}

// eraseOverdue reports whether a file may hold a row past its deadline. Every file is the checkpoint's,
// a later commit's or a lease's, or else is one that could not be removed.
func (e *expirer) eraseOverdue() bool {
	t := e.table
	within := t.options.eraseWithin
	if within == 0 {
		return false
	}
	limit := t.now().Add(-within).UnixMilli()
	oldest := t.checkpointed()
	return t.options.hasErasableBefore(oldest, limit) ||
		firstChangeMillis(t.commitsAfter(number(oldest.ID)), math.MaxInt64) < limit ||
		t.leases.holdsErasableBefore(&t.options, limit) ||
		t.rows.eraseOverdue(limit) ||
		e.log.remover.StuckFor() > within/8
}
