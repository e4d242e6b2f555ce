package ingest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/frazil-io/frazil/internal/feed/verify"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

const (
	searchesAtOnce = 2
	firstHealRetry = 250 * time.Millisecond
	lastHealRetry  = time.Minute
)

var errFellBehind = errors.New("the table fell behind again")

// healOutcome is how an attempt to heal a table ended.
type healOutcome struct {
	// obstacle says why the table stays marked, or is empty if it has healed.
	obstacle string
	// riskyPasses is the follower's count as the search began.
	riskyPasses uint64
}

// keepHealing removes the rows whose deletes the table has missed, whenever it is
// marked for that. A search that leaves the mark is not repeated until the table
// may have missed more, or the gateway restarts.
func (f *follower) keepHealing(ctx context.Context) {
	var last healOutcome
	for retry := firstHealRetry; ; {
		head := f.head()
		marked := head != nil && head.Progress.MissedDeletes != "" && head.Decoding.Mode != schema.Append
		if !marked || last.obstacle != "" && last.riskyPasses == f.riskyPasses.Load() {
			select {
			case <-f.marked:
				continue
			case <-ctx.Done():
				return
			}
		}
		var outcome healOutcome
		err := f.guard(func() (err error) {
			outcome, err = f.heal(ctx)
			return err
		})
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			level := slog.LevelDebug
			if retry < lastHealRetry && 2*retry >= lastHealRetry { // once, when it has failed for half a minute
				level = slog.LevelWarn
			}
			f.log.Log(ctx, level, "the search for missed deletes failed, and will be tried again", "error", err)
			sleep(ctx, retry, nil)
			retry = min(2*retry, lastHealRetry)
			continue
		case outcome.obstacle != "" && last.obstacle == "":
			f.log.Warn("table stays incomplete. " + outcome.obstacle)
		}
		f.note(func(s *standing) { s.healing = outcome.obstacle })
		last, retry = outcome, firstHealRetry
	}
}

// heal deletes the rows that are certain to have been deleted. It clears the mark,
// or says what stands in the way of that.
func (f *follower) heal(ctx context.Context) (healOutcome, error) {
	out := healOutcome{riskyPasses: f.riskyPasses.Load()}
	s, err := f.ask(ctx)
	switch {
	case err != nil:
		return out, err
	case s.cleanup.Denied != nil || s.cleanup.Deletes || !s.cleanup.Compacts:
		out.obstacle = "It cannot heal by itself, because the topic's cleanup.policy is not known to be compact alone"
		return out, nil
	case f.head().Decoding.Key != "":
		out.obstacle = "It cannot heal by itself, because the setting key gives it other keys than those that Kafka compacts by"
		return out, nil
	case !f.head().Decoding.UsesRecordKeys():
		out.obstacle = "It cannot heal by itself, because its change events give it other keys than those that Kafka compacts by"
		return out, nil
	}
	// A table that is far behind may miss more on its way, so the search waits for that to end.
	if _, err := f.catchUp(ctx); err != nil {
		return out, err
	}
	if !takeTurn(ctx, f.service.searchTurns) {
		return out, ctx.Err()
	}
	defer func() { <-f.service.searchTurns }()
	out.riskyPasses = f.riskyPasses.Load()
	orphans, err := f.findOrphans(ctx, f.catchUp)
	if err != nil {
		return out, err
	}
	fellBehind := false
	err = f.withWriter(ctx, func() error {
		if err := f.save(); err != nil {
			return err
		}
		live := f.head().Lists[table.Live].Alive()
		deleted := orphans.Deleted.And(live)
		if err := f.writer.Delete(ctx, deleted); err != nil {
			return err
		}
		out.obstacle = f.obstacle(orphans.Unsure.And(live).Len())
		fellBehind = f.riskyPasses.Load() != out.riskyPasses
		healed := out.obstacle == "" && !fellBehind
		if healed {
			f.writer.Progress.MissedDeletes = ""
		}
		f.log.Info("searched the topic for missed deletes", "deleted", deleted.Len(), "healed", healed)
		return f.save()
	})
	if err == nil && fellBehind {
		err = errFellBehind
	}
	return out, err
}

// obstacle says why a table stays marked after a search that was unsure of so many rows.
func (f *follower) obstacle(unsureRows int64) string {
	switch {
	case unsureRows > 0:
		return fmt.Sprintf("It has removed the rows that were certainly deleted, but the topic cannot tell of %d of its rows, "+
			"which `frazil verify %s` names", unsureRows, f.name)
	case f.settings.TableOptions().Rule == keyindex.Arrival:
		return "It has removed the rows that were certainly deleted, but under its merge rule " +
			"a key that was deleted and written again may still hold earlier values"
	default:
		return ""
	}
}

// findOrphans searches the topic for the rows that the table has now. It returns
// once the table has read all that the search has, so a row that is still live
// then was not replaced meanwhile. catchUp is how it waits for the table.
func (f *follower) findOrphans(
	ctx context.Context, catchUp func(context.Context) (*table.Snapshot, error),
) (verify.Orphans, error) {
	head, err := catchUp(ctx)
	if err != nil {
		return verify.Orphans{}, err
	}
	s, err := f.ask(ctx)
	if err != nil {
		return verify.Orphans{}, err
	}
	decoder, err := f.replayDecoder(s)
	if err != nil {
		return verify.Orphans{}, err
	}
	orphans, err := verify.Search{
		Table: f.table.Load(), Header: head.Header, Decoder: decoder, Arena: f.service.Memory.Index,
		IndexWait: time.Duration(f.settings.MaxWait), Starts: s.starts, Records: f.recordsToEnd(ctx, head.Progress, s),
	}.Run(ctx)
	if err == nil {
		_, err = catchUp(ctx)
	}
	return orphans, err
}
