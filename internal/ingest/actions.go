package ingest

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// act stops the table's follower, surveys its topic, calls do, and starts the
// follower again.
func (s *Service) act(ctx context.Context, name string, do func(*follower, survey) error) error {
	f, err := s.find(ctx, name)
	if err != nil {
		return err
	}
	f.acting.Lock()
	defer f.acting.Unlock()
	if f.leaving.Load() {
		return fmt.Errorf("table %s is %w", f.name, table.ErrNotOwner)
	}
	f.stop()
	f.begin()
	defer s.resume(f)

	topic, err := f.survey(ctx)
	if err != nil {
		return failure.New(failure.Refused, err.Error())
	}
	if err := do(f, topic); err != nil {
		return err
	}
	f.note(func(s *standing) { s.fault, s.logged, s.following, s.healing = nil, "", false, "" })
	return nil
}

// startOver forgets how far behind the table was.
func (f *follower) startOver() {
	f.note(func(s *standing) { s.backlog = backlog{caughtUpAt: time.Now()} })
}

// compare commits what the table has accepted, and then reconciles it with its topic.
func (f *follower) compare(ctx context.Context) (table.Progress, *loss, error) {
	if err := f.save(); err != nil {
		return table.Progress{}, nil, err
	}
	topic, err := f.survey(ctx) // again, since the save may have moved the offsets
	if err != nil {
		return table.Progress{}, nil, failure.New(failure.Refused, err.Error())
	}
	progress, l := f.reconcile(topic)
	return progress, l, nil
}

// AcceptGap lets a table go on past the records that it lost, or may have lost.
// It stays marked incomplete until it is rebuilt, or marked complete.
func (s *Service) AcceptGap(ctx context.Context, name string) error {
	return s.act(ctx, name, func(f *follower, _ survey) error {
		progress, l, err := f.compare(ctx)
		if err != nil {
			return err
		}
		var gaps []string
		if l != nil {
			gaps = l.what
		}
		if progress.MissedDeletes != "" {
			gaps, progress.MissedDeletes = append(gaps, progress.MissedDeletes), ""
		}
		if len(gaps) == 0 && progress.Incomplete() {
			return failure.New(failure.Refused, fmt.Sprintf("table %s has no gap to accept: it already goes on, marked incomplete. "+
				"Once it has the right rows, run `frazil mark-complete %[1]s`", f.name))
		}
		if len(gaps) == 0 {
			return failure.New(failure.Refused, fmt.Sprintf("table %s has no gap to accept", f.name))
		}
		if err := f.openWriter(ctx); err != nil {
			return err
		}
		// Every commit repeats the list, so it keeps only the latest.
		const maxGaps = 16
		progress.Gaps = append(progress.Gaps, gaps...)
		progress.Gaps = progress.Gaps[max(len(progress.Gaps)-maxGaps, 0):]
		progress.GapSeq, progress.CaughtUpMillis = f.head().NextSeq, time.Now().UnixMilli()
		f.writer.Progress = progress
		f.startOver()
		f.log.Warn("gap accepted: the table is incomplete", "gaps", gaps)
		return f.save()
	})
}

// MarkComplete clears the mark incomplete, on its user's word that the table has the right rows.
func (s *Service) MarkComplete(ctx context.Context, name string) error {
	return s.act(ctx, name, func(f *follower, _ survey) error {
		progress, l, err := f.compare(ctx)
		switch {
		case err != nil:
			return err
		case l != nil:
			return failure.New(failure.Refused, fmt.Sprintf("table %s is paused, because %s. First %s", f.name, l, f.waysOut()))
		case !progress.Incomplete():
			return failure.New(failure.Refused, fmt.Sprintf("table %s is not marked incomplete", f.name))
		}
		if err := f.openWriter(ctx); err != nil {
			return err
		}
		progress.GapSeq = min(progress.FirstSeqAfterGaps(), f.head().NextSeq)
		progress.Gaps, progress.DroppedOffsets, progress.MissedDeletes = nil, 0, ""
		f.writer.Progress = progress
		f.log.Info("table is marked complete")
		return f.save()
	})
}

// Rebuild empties a table and reads its topic again. Unless forced, it refuses
// to drop rows that Kafka no longer has.
func (s *Service) Rebuild(ctx context.Context, name string, force bool) error {
	return s.act(ctx, name, func(f *follower, topic survey) error {
		if !force {
			if err := f.checkReplaceable(ctx, topic); err != nil {
				return err
			}
			if err := f.checkRoomToRebuild(); err != nil {
				return err
			}
		}
		epoch := table.Epoch(f.head().ID) + 1
		if f.lake != nil {
			var err error
			if epoch, err = f.lake.NextEpoch(ctx, f.table.Load()); err != nil {
				return failure.New(failure.Refused, fmt.Sprintf("a rebuild of %s must claim an epoch in the lake, and cannot: %v", f.name, err))
			}
		}
		f.closeWriter()
		start := f.firstProgress(topic, f.head().Decoding.HoldsEvents())
		if err := f.table.Load().Restart(start, epoch, f.mask); err != nil {
			return err
		}
		f.startOver()
		f.log.Info("rebuilding", "epoch", table.Epoch(f.head().ID))
		return nil
	})
}

// checkRoomToRebuild refuses a rebuild that would stop half way, with the table not served.
// With a lake the disk is only a cache, and rolls make room.
func (f *follower) checkRoomToRebuild() error {
	err := f.table.Load().CheckRoomToRestart()
	if _, noRoom := errors.AsType[*table.NoRoomError](err); !noRoom {
		return err
	}
	if f.lake != nil || f.checkMask() != nil { // a change of masks removes the old files at once
		return nil
	}
	return failure.New(failure.Refused, fmt.Sprintf("there is no room to rebuild %s: %v. Its old files stay for history (%s), and it is not served "+
		"until it has caught up. Make room, or run `frazil rebuild %[1]s --force` to begin anyway", f.name, err, f.settings.TableOptions().History))
}

// checkReplaceable refuses if any live row's record is gone from Kafka.
func (f *follower) checkReplaceable(ctx context.Context, s survey) error {
	head := f.head()
	rows := head.Totals[table.Live].Rows - head.Totals[table.Live].Superseded
	refuse := func(how string) error {
		where := ""
		if f.lake != nil {
			where = ", from the lake too"
		}
		return failure.New(failure.Refused, fmt.Sprintf("a rebuild of %s would drop %s that Kafka no longer has. "+
			"Run `frazil rebuild %[1]s --force` to drop them%[3]s", f.name, how, where))
	}
	switch {
	case rows == 0:
		return nil
	case !sameTopic(head.Progress, s.topic):
		return refuse(fmt.Sprintf("all %d rows, from a topic", rows))
	case head.Progress.FirstSeqAfterGaps() > 0:
		return refuse("any rows from before its gap") // their offsets may have been used again since
	}
	switch gone, err := countGone(ctx, f.table.Load(), head, s); {
	case errors.Is(err, chunk.ErrDamaged):
		if slices.Max(s.starts) > 0 || !slices.Equal(s.agreed, offsets(head.Progress)) {
			return refuse("any rows")
		}
		return nil
	case err == nil && gone > 0:
		return refuse(fmt.Sprintf("%d of its %d rows", gone, rows))
	default:
		return err
	}
}

func countGone(ctx context.Context, t *table.Table, head *table.Snapshot, s survey) (gone int64, err error) {
	pick := func(f schema.Field) bool { return f.ID == schema.PartitionID || f.ID == schema.OffsetID }
	for rows, err := range t.Scan(head.Lists[table.Live].Parts, pick) {
		if err = errors.Join(err, ctx.Err()); err != nil {
			return 0, err
		}
		offsets := rows.System(schema.OffsetID).(*array.Int64).Int64Values()
		for i, p := range rows.System(schema.PartitionID).(*array.Int32).Int32Values() {
			if int(p) >= len(s.starts) || offsets[i] < s.starts[p] || offsets[i] >= s.agreed[p] {
				gone++
			}
		}
	}
	return gone, nil
}
