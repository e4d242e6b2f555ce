package ingest

import (
	"context"
	"time"
)

const (
	upkeepRetry = 2 * time.Second
	// catchingUpLag is the lag above which ingest matters more than a tidy table.
	catchingUpLag = 100_000
)

// keepUp runs the table's upkeep beside its ingest, also while that is paused:
// expiry is what frees a full disk.
func (f *follower) keepUp(ctx context.Context) {
	signal(f.committed) // for what came due while the gateway was stopped
	for every := f.settings.Storing().UpkeepEvery(); sleep(ctx, every, f.committed); {
		for more := f.table.Load() != nil; more; {
			select {
			case f.service.upkeepTurns <- struct{}{}:
			case <-ctx.Done():
				return
			}
			err := f.guard(func() (err error) {
				more, err = f.table.Load().Upkeep(ctx, f.catchingUp())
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
}

func (f *follower) catchingUp() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.fault == nil && f.lagLocked() > catchingUpLag
}

func (f *follower) noteUpkeep(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err != nil && f.upkeepErr == nil {
		f.log.Warn("upkeep failed, and will be tried again", "error", err)
	}
	f.upkeepErr = err
}
