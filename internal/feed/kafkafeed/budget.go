package kafkafeed

import (
	"context"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/system/tasks"
)

const (
	// unpackingAtOnce bounds the runs whose size is not known yet. Any may hold one very large record.
	unpackingAtOnce = 4
	// A run that has been held for stuckAfter belongs to a table that is blocked. It stops counting
	// against the others, as long as all such runs together are within stuckBudgets times the budget.
	stuckAfter   = 2 * time.Second
	stuckBudgets = 4
)

// runBudget bounds the memory of the runs that all tables have unpacked and not yet accepted. The size of a run that
// holds a large record is known only once it is unpacked, so that run may overdraw the budget. A table that has
// no run then waits until that is repaid.
type runBudget struct {
	size int64
	// aheadBytes is how much may be in use for a table to unpack more than one run.
	// It leaves at least half of the budget to tables that have no run under way.
	aheadBytes  int64
	used, stuck atomic.Int64
	unpacking   tasks.Turns
	freed       tasks.Signal
}

func newRunBudget(bytes int64) *runBudget {
	return &runBudget{
		size: bytes, aheadBytes: min(int64(2*runtime.GOMAXPROCS(0))*kafka.RunBytes, bytes/2),
		unpacking: tasks.NewTurns(unpackingAtOnce), freed: tasks.NewSignal(),
	}
}

// allowsAhead reports whether a table that has so many runs under way may unpack another.
func (b *runBudget) allowsAhead(runs int) bool {
	return max(b.used.Load(), int64(runs)*kafka.RunBytes) < b.aheadBytes
}

// waitForRoom calls take once there is room for a run, unless the context ends first. A table must
// not wait for room while it holds any run, since all tables might, and none would free any.
func (b *runBudget) waitForRoom(ctx context.Context, take func()) {
	if !b.unpacking.Take(ctx) {
		return
	}
	defer b.unpacking.Release()
	for b.used.Load() >= b.size {
		select {
		case <-b.freed:
		case <-ctx.Done():
			return
		}
	}
	defer b.freed.Send() // there may be room for the next in line too
	take()
}

// unpack calls next for a run, if there is one. Its holder must call release once.
func (b *runBudget) unpack(next func() (*kafka.Run, error)) (run *kafka.Run, release func(), err error) {
	b.used.Add(kafka.RunBytes)
	defer b.give(kafka.RunBytes)
	run, err = next()
	if run == nil {
		return nil, nil, err
	}
	return run, b.hold(run.Bytes()), err
}

// hold counts a run of so many bytes, until release is called.
func (b *runBudget) hold(runBytes int) (release func()) {
	bytes := max(int64(runBytes), kafka.RunBytes) // a small run's buffers are as large as a full one's
	b.used.Add(bytes)

	setAside := make(chan bool, 1)
	timer := time.AfterFunc(stuckAfter, func() {
		fits := b.stuck.Add(bytes) <= stuckBudgets*b.size
		if fits {
			b.give(bytes)
		} else {
			b.stuck.Add(-bytes)
		}
		setAside <- fits
	})
	return func() {
		if !timer.Stop() && <-setAside {
			b.stuck.Add(-bytes)
		} else {
			b.give(bytes)
		}
	}
}

func (b *runBudget) give(bytes int64) {
	b.used.Add(-bytes)
	b.freed.Send()
}
