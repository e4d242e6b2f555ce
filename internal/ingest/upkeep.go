package ingest

import (
	"context"
	"time"
)

const (
	upkeepRetry = 2 * time.Second
	// A round of upkeep takes up to so many steps. Then it rests for a multiple of
	// their time, so that frequent loads do not wait behind it.
	stepsPerRound = 8
	restPerWork   = 8
	longestRest   = 500 * time.Millisecond
	// catchingUpLag is the lag above which ingest matters more than a tidy table.
	catchingUpLag = 100_000
)

// keepUp runs the table's upkeep beside its ingest, also while that is paused:
// expiry is what frees a full disk.
func (f *follower) keepUp(ctx context.Context) {
	for every := f.settings.TableOptions().MaintainEvery(); ; {
		start := time.Now()
		f.tidy(ctx)
		if !sleep(ctx, min(restPerWork*time.Since(start), longestRest, every), nil) || !sleep(ctx, every, f.committed) {
			return
		}
	}
}

// tidy is one round of upkeep.
func (f *follower) tidy(ctx context.Context) {
	for more, steps := f.table.Load() != nil, 0; more && ctx.Err() == nil; steps++ {
		if steps == stepsPerRound {
			signal(f.committed)
			return
		}
		if !takeTurn(ctx, f.service.upkeepTurns) {
			return
		}
		err := f.guard(func() (err error) {
			more, err = f.table.Load().Maintain(ctx, f.catchingUp())
			return err
		})
		<-f.service.upkeepTurns
		if ctx.Err() != nil {
			return
		}
		if f.noteUpkeep(err); err != nil {
			more = sleep(ctx, upkeepRetry, nil)
		}
	}
}

func (f *follower) catchingUp() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fault == nil && f.backlog.lag() > catchingUpLag
}

func (f *follower) noteUpkeep(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil && f.upkeepErr == nil {
		f.log.Warn("upkeep failed, and will be tried again", "error", err)
	}
	f.upkeepErr = err
}
