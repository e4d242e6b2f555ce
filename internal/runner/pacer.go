package runner

import (
	"context"
	"time"

	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/tasks"
)

const (
	startsAtOnce = 32
	// longestStart is when a table that has not caught up stops counting, so that slow tables hold up no others.
	longestStart = time.Second
)

// startPacer limits how many tables are starting at once. Thousands together would queue so many requests
// that a broker seemed to be down, and would each hold a thread and buffers while they wait for the disk.
type startPacer struct {
	clock clock.Clock
	turns tasks.Turns
}

func newStartPacer(c clock.Clock) startPacer { return startPacer{c, tasks.NewTurns(startsAtOnce)} }

// wait returns once the table may start, which is at once if isWanted receives, because a read is
// waiting. A task of the group then holds the table's turn until hasCaughtUp receives.
func (p startPacer) wait(ctx context.Context, group *tasks.Group, isWanted, hasCaughtUp <-chan struct{}) {
	select {
	case p.turns <- struct{}{}:
	case <-isWanted:
		return
	case <-ctx.Done():
		return
	}
	isHeld := group.Go(func(ctx context.Context) {
		defer p.turns.Release()
		clock.Wait(ctx, p.clock, longestStart, hasCaughtUp)
	})
	if !isHeld {
		p.turns.Release()
	}
}
