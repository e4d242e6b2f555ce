package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	firstRollRetry = time.Second
	lastRollRetry  = 30 * time.Second
)

// keepRolling rolls the table on its schedule, which a restart does not put off.
// The lake is never in the way of ingest: they share nothing but snapshots.
func (f *follower) keepRolling(ctx context.Context) {
	for f.table.Load() == nil {
		if !sleep(ctx, lookAgain, nil) {
			return
		}
	}
	every := f.settings.RollInterval()
	step, checked := f.lake.Check, false
	for retry := firstRollRetry; ; {
		began := time.Now()
		err := f.withLake(ctx, step)
		wait := every - time.Since(began)
		if err != nil {
			wait, retry = min(retry, every), min(2*retry, lastRollRetry)
			f.askRetention(ctx)
		} else if retry = firstRollRetry; !checked {
			step, checked, wait = f.lake.Roll, true, every-time.Since(f.lake.RollStatus().CaughtUpAt)
		}
		if !sleep(ctx, wait, nil) {
			return
		}
	}
}

// withLake runs a step of the lake, and logs when those begin to fail or stop failing.
func (f *follower) withLake(ctx context.Context, step func(context.Context, *table.Table) error) error {
	before := f.lake.RollStatus().Err
	err := f.checkMask() // rows that the settings hide stay out of the lake
	if err == nil {
		err = f.guard(func() error { return step(ctx, f.table.Load()) })
	}
	switch {
	case ctx.Err() != nil:
	case err != nil && f.checkMask() == nil && (before == nil || stopped(err) != stopped(before)):
		f.log.Warn("cannot roll to the lake", "error", err)
	case err == nil && before != nil:
		f.log.Info("rolls go on")
	}
	if errors.Is(err, lake.ErrTaken) {
		f.fenced.Store(true)
	}
	return err
}

func stopped(err error) bool { return errors.Is(err, lake.ErrTaken) || errors.Is(err, lake.ErrForeign) }

// Roll passes the barrier and then rolls the table. A stale table is rolled as it stands.
func (s *Service) Roll(ctx context.Context, name string) error {
	f, err := s.find(ctx, name)
	switch {
	case err != nil:
		return err
	case f.lake == nil:
		return failure.New(failure.Refused, "there is no lake to roll to: start the gateway with --lake")
	}
	if _, stale := f.barrier(ctx); f.head() == nil {
		return fmt.Errorf("table %s is %w: %w", f.name, table.ErrNotReady, stale)
	}
	switch err := f.withLake(ctx, f.lake.Roll); {
	case stopped(err):
		return failure.New(failure.Refused, fmt.Sprintf("table %s is no longer rolled, because %v", f.name, err))
	case err != nil:
		return fmt.Errorf("the lake is %w for table %s: %w", table.ErrNotReady, f.name, err)
	}
	return nil
}

// askRetention finds how far Kafka's retention has come.
func (f *follower) askRetention(ctx context.Context) {
	topic, err := f.service.Kafka.Topic(ctx, f.topic)
	if err != nil {
		return // the follower reports that
	}
	if starts, err := f.service.Kafka.Offsets(ctx, topic, kafka.Start); err == nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		f.starts = starts
	}
}

// describeLakeLocked adds how far the lake is behind head.
func (f *follower) describeLakeLocked(out *status.Table, head *table.Snapshot) {
	standing := f.lake.RollStatus()
	l := &status.Lake{RolledAt: standing.RolledAt, Stopped: stopped(standing.Err)}
	if standing.Header != nil {
		l.Snapshot, l.Offsets = standing.Header.ID, offsets(standing.Header.Progress)
	}
	passed := false
	for p, at := range offsets(head.Progress) {
		var rolled int64
		if p < len(l.Offsets) {
			rolled = l.Offsets[p]
		}
		l.BehindOffsets += max(at-rolled, 0)
		passed = passed || standing.Header != nil && f.cleanup.Deletes && p < len(f.starts) && f.starts[p] > rolled
	}
	unrolled := time.Since(standing.CaughtUpAt)
	if lake.Behind(standing.Header, head.Header) {
		l.BehindSeconds = unrolled.Round(time.Millisecond).Seconds()
	}
	if standing.Err != nil {
		l.Error = standing.Err.Error()
		out.Warnings = append(out.Warnings, "the table is not being rolled to the lake: "+l.Error)
	}
	switch life := f.cleanup.Life(); {
	case passed:
		l.AtRisk = true
		out.Warnings = append(out.Warnings, "Kafka has dropped records that the lake lacks, so this disk has their only copy")
	case l.BehindOffsets > 0 && unrolled > life/2:
		l.AtRisk = true
		why := "its retention"
		if f.cleanup.Compacts && life == f.cleanup.TombstoneLife {
			why = "compaction then removes tombstones"
		}
		out.Warnings = append(out.Warnings, fmt.Sprintf("the lake is %s behind, and Kafka keeps records for only %s (%s)",
			unrolled.Round(time.Second), life, why))
	}
	if within := time.Duration(f.settings.EraseWithin); within > 0 && standing.Err != nil && time.Since(standing.FailingSince) > within/16 && !out.EraseOverdue {
		out.EraseOverdue, out.Warnings = true, append(out.Warnings, overdueMessage)
	}
	out.Lake = l
}
