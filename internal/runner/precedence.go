package runner

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/tasks"
)

const (
	// turnEvery is how often one of the tables that give way may take a batch, so that none stands still for good.
	turnEvery = 250 * time.Millisecond
	// askPaceEvery is how often a table on hold asks whether it still has to give way.
	askPaceEvery = 200 * time.Millisecond
)

// precedence lets the tables that readers wait for go first in ingest. While any read claims that, the other
// tables that are being filled give way: they take one batch at a time, in turn. Live tables never give way.
// All runners share one, and it is safe for concurrent use.
type precedence struct {
	// claims counts the reads whose tables go first.
	claims atomic.Int64

	mu         sync.Mutex
	lastTurnAt time.Time
}

// nextTurn returns the time of a turn that comes after all that were given out before.
func (p *precedence) nextTurn(now time.Time) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.lastTurnAt.Before(now) {
		p.lastTurnAt = now
	}
	p.lastTurnAt = p.lastTurnAt.Add(turnEvery)
	return p.lastTurnAt
}

// ingestPacer decides how fast one table is filled.
type ingestPacer struct {
	precedence *precedence
	clock      clock.Clock
	group      *tasks.Group
	wakeFeed   tasks.Signal
	// readers counts the reads that wait for this table.
	readers atomic.Int64
	// willWake is set while a task is waiting to wake the feed.
	willWake atomic.Bool

	// turnAt is when the table may take its next batch, or zero if it has no turn. It belongs to the feed's goroutine.
	turnAt time.Time
}

// givesWay reports whether another table goes before this one.
func (p *ingestPacer) givesWay(isBeingFilled bool) bool {
	return isBeingFilled && p.precedence.claims.Load() > 0 && p.readers.Load() == 0
}

// pace returns the table's pace. After feed.Hold, the feed is woken when it should ask again.
func (p *ingestPacer) pace(isBeingFilled bool) feed.Pace {
	if !p.givesWay(isBeingFilled) {
		p.endTurn()
		return feed.FullSpeed
	}
	now := p.clock.Now()
	if p.turnAt.IsZero() {
		p.turnAt = p.precedence.nextTurn(now)
	}
	if !now.Before(p.turnAt) {
		return feed.OneBatch
	}
	if p.willWake.CompareAndSwap(false, true) {
		wait := min(p.turnAt.Sub(now), askPaceEvery)
		p.group.Go(func(ctx context.Context) {
			clock.Wait(ctx, p.clock, wait, nil)
			p.willWake.Store(false)
			p.wakeFeed.Send()
		})
	}
	return feed.Hold
}

// recordMove ends the table's turn, if that has begun. A batch that was under way before it does not count.
func (p *ingestPacer) recordMove() {
	if !p.clock.Now().Before(p.turnAt) {
		p.endTurn()
	}
}

func (p *ingestPacer) endTurn() { p.turnAt = time.Time{} }
