package runner

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/tasks"
)

const (
	// turnEvery is how often one of the tables that give way may take a batch, so that none stands still for good.
	turnEvery = 250 * time.Millisecond
	// askPaceEvery is how often a table on hold asks whether it still has to give way.
	askPaceEvery = 200 * time.Millisecond
	// claimFor is how long a table still goes first after it last advanced. One that is stuck must hold up no others.
	claimFor = 2 * time.Second
	// headStartEvery is how often a table may go first before it has been seen
	// to advance. Otherwise a stream of new reads would keep a stuck table first.
	headStartEvery = 30 * time.Second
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

// readProgress is how far a table has come with what one read needs.
type readProgress struct {
	// accepted counts offsets, of the total that the read waits for.
	accepted, total int64
	task            status.Task
}

// claim is one read's claim that its table goes first. It belongs to the read's goroutine.
type claim struct {
	// seen is nil until the first call of renew.
	seen  *readProgress
	until time.Time
	// isCounted is set while it is among the claims of precedence.
	isCounted bool
}

// renew makes or keeps the claim if the table has lately come closer to what the read needs, and otherwise ends it.
func (c *claim) renew(p *ingestPacer, progress readProgress) {
	now := p.clock.Now()
	hasAdvanced := c.seen != nil && progress.total == c.seen.total && progress != *c.seen
	if hasAdvanced || c.seen == nil && p.takeHeadStart(now) {
		c.until = now.Add(claimFor)
	}
	c.seen = &progress
	if !now.Before(c.until) {
		c.end(p)
	} else if !c.isCounted {
		c.isCounted = true
		p.precedence.claims.Add(1)
	}
}

func (c *claim) end(p *ingestPacer) {
	if c.isCounted {
		c.isCounted = false
		p.precedence.claims.Add(-1)
	}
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
	// headStartAt is when the table was last given a head start, or nil.
	headStartAt atomic.Pointer[time.Time]

	// turnAt is when the table may take its next batch, or zero if it has no turn. It belongs to the feed's goroutine.
	turnAt time.Time
}

// takeHeadStart reports whether the table may go first although it has not been seen to advance.
func (p *ingestPacer) takeHeadStart(now time.Time) bool {
	last := p.headStartAt.Load()
	return (last == nil || now.Sub(*last) >= headStartEvery) && p.headStartAt.CompareAndSwap(last, &now)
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
