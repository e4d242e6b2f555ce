package table

import (
	"context"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// expirer removes a table's snapshots that are past their history, and its rows that
// are past their retention. Its caller holds Table.replacing, except for eraseOverdue.
type expirer struct {
	table       *Reader
	log         *commitLog
	checkpoints *checkpointer
	// cleanedUpTo is the oldest snapshot's number when expired chunks were last removed.
	cleanedUpTo uint64
	// expiredDeleteSeq is the highest seq of a delete that has passed its retention. The writer reads it.
	expiredDeleteSeq atomic.Uint64
}

// expireSnapshots moves the horizons on if that is due, and reports whether it was.
func (e *expirer) expireSnapshots(ctx context.Context) (bool, error) {
	from := e.table.Head().horizons()
	to, err := from.advance(e.table.timeline(), e.table.Options(), e.table.now())
	if err != nil {
		return false, err
	}
	due := to.checkpoint > from.checkpoint || to.oldest > from.oldest
	if due {
		err := e.log.commit(ExpireSnapshots, &commit{}, func(h *Header) { h.setHorizons(to) })
		if err != nil {
			return false, err
		}
	}
	// The files may be behind even if nothing was due, after an error or a crash.
	return due, e.removeExpired(ctx)
}

// purge removes every trace of the expired snapshots at once, whatever leases there are on them.
func (e *expirer) purge() error {
	e.table.leases.revokeBefore(e.table.Head().ID)
	e.table.rows.followGeneration()
	e.table.values.follow()
	e.checkpoints.mustFlush = true
	return e.removeExpired(context.Background())
}

func (e *expirer) removeExpired(ctx context.Context) error {
	if err := e.removeExpiredChunks(); err != nil {
		return err
	}
	return e.checkpoints.removeExpiredCommits(ctx)
}

// removeExpiredChunks removes the chunks that no retained snapshot has. A lease's chunks go when it ends.
func (e *expirer) removeExpiredChunks() error {
	t := e.table
	n := t.Head().Oldest
	if n == e.cleanedUpTo {
		return nil
	}
	oldest, err := t.AtOrAfter(n)
	if err != nil {
		return err
	}
	t.leases.holdExpired(t.History)
	t.leases.revokeForErasure(t.Options(), t.now())

	inOldest := map[uint64]bool{}
	for c := range oldest.chunks() {
		inOldest[c.ID] = true
	}
	t.chunks.Expire(func(c *chunk.Chunk) bool { return c.Added <= oldest.ID && !inOldest[c.ID] })
	e.cleanedUpTo = n
	return nil
}

// expireRows drops the chunks whose newest row has passed its retention, and reports whether there were any.
func (e *expirer) expireRows() (bool, error) {
	var (
		c          commit
		due        bool
		lastDelete uint64
		// forgottenUpTo counts the log's deletes too, of which some have lost their keys to later rows.
		forgottenUpTo uint64
	)
	head := e.table.Head()
	for ns := range Namespace(Namespaces) {
		retention := e.table.Options().retention(head, ns)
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
			if p.Op == schema.Delete {
				forgottenUpTo = max(forgottenUpTo, p.Seqs.Max())
			}
		}
	}
	if !due {
		return false, nil
	}
	err := e.log.commit(ExpireRows, &c, func(h *Header) { h.forgetDeletesUpTo(forgottenUpTo) })
	if err == nil && lastDelete > 0 {
		e.expiredDeleteSeq.Store(lastDelete)
	}
	return true, err
}

// eraseOverdue reports whether a file may hold a row past its deadline. Every file is the base's,
// a later commit's or a lease's, or else is one that could not be removed or trimmed.
func (e *expirer) eraseOverdue() bool {
	t := e.table
	within := t.Options().eraseWithin
	if within == 0 {
		return false
	}
	limit := t.now().Add(-within).UnixMilli()
	line := t.timeline()
	firstChange := line.firstChangeMillis()
	return t.Options().hasErasableBefore(line.base, limit) || firstChange != 0 && firstChange < limit ||
		t.leases.holdsErasableBefore(t.Options(), limit) ||
		t.rows.eraseOverdue(limit) ||
		max(e.log.remover.StuckFor(), e.checkpoints.staleFor()) > within/8
}
