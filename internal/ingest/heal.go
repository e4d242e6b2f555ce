package ingest

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/frazil-io/frazil/internal/keyindex"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/verify"
)

const (
	searchesAtOnce = 2
	firstHealRetry = 250 * time.Millisecond
	lastHealRetry  = time.Minute
)

var errFellBehind = errors.New("the table fell behind again")

// keepHealing removes the rows whose deletes the table has missed, whenever it is
// marked for that. A search that leaves the mark is not repeated until the table
// may have missed more, or the gateway restarts.
func (f *follower) keepHealing(ctx context.Context) {
	gaveUp, gaveUpAt := false, uint64(0)
	for retry := firstHealRetry; ; {
		head, riskyRuns := f.head(), f.riskyRuns.Load()
		if head == nil || head.Progress.MissedDeletes == "" || gaveUp && gaveUpAt == riskyRuns {
			select {
			case <-f.marked:
				continue
			case <-ctx.Done():
				return
			}
		}
		var obstacle string
		err := f.guard(func() (err error) {
			obstacle, err = f.heal(ctx)
			return err
		})
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			f.log.Debug("the search for missed deletes will be tried again", "error", err)
			sleep(ctx, retry, nil)
			retry = min(2*retry, lastHealRetry)
			continue
		case obstacle != "" && !gaveUp:
			f.log.Warn("table stays incomplete. " + obstacle)
		}
		f.note(func(s *standing) { s.healing = obstacle })
		gaveUp, gaveUpAt, retry = obstacle != "", riskyRuns, firstHealRetry
	}
}

// heal deletes the rows that are certain to have been deleted. It clears the mark,
// or returns what stands in the way of that.
func (f *follower) heal(ctx context.Context) (obstacle string, err error) {
	s, err := f.ask(ctx)
	switch {
	case err != nil:
		return "", err
	case s.cleanup.Denied != nil || s.cleanup.Deletes || !s.cleanup.Compacts:
		return "It cannot heal by itself, because the topic's cleanup.policy is not known to be compact alone", nil
	case f.head().Choice.Key != "":
		return "It cannot heal by itself, because the setting key gives it other keys than those that Kafka compacts by", nil
	}
	// A table that is far behind may miss more on its way, so the search waits for that to end.
	if _, err := f.catchUp(ctx); err != nil {
		return "", err
	}
	if !takeTurn(ctx, f.service.searchTurns) {
		return "", ctx.Err()
	}
	defer func() { <-f.service.searchTurns }()
	riskyRuns := f.riskyRuns.Load()
	orphans, err := f.findOrphans(ctx)
	if err != nil {
		return "", err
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
		obstacle = f.obstacle(orphans.Unsure.And(live).Len())
		fellBehind = f.riskyRuns.Load() != riskyRuns
		healed := obstacle == "" && !fellBehind
		if healed {
			f.writer.Progress.MissedDeletes = ""
		}
		f.log.Info("searched the topic for missed deletes", "deleted", deleted.Len(), "healed", healed)
		return f.save()
	})
	if err == nil && fellBehind {
		err = errFellBehind
	}
	return obstacle, err
}

// obstacle says why a table stays marked after a search that was unsure of so many rows.
func (f *follower) obstacle(unsureRows int64) string {
	switch {
	case unsureRows > 0:
		return fmt.Sprintf("It has removed the rows that were certainly deleted, but the topic cannot tell of %d of its rows, "+
			"which `frazil verify %s` names", unsureRows, f.name)
	case f.settings.Storing().Rule == keyindex.Arrival:
		return "It has removed the rows that were certainly deleted, but under its merge rule " +
			"a key that was deleted and written again may still hold earlier values"
	default:
		return ""
	}
}

// findOrphans searches the topic for the rows that the table has now. It returns
// once the table has read all that the search has, so a row that is still live
// then was not replaced meanwhile.
func (f *follower) findOrphans(ctx context.Context) (verify.Orphans, error) {
	head, err := f.catchUp(ctx)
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
		Table: f.table.Load(), Header: head.Header, Decoder: decoder, Arena: f.service.Config.Memory.Index,
		Starts: s.starts, Records: f.recordsToEnd(ctx, head.Progress, s),
	}.Run(ctx)
	if err == nil {
		_, err = f.catchUp(ctx)
	}
	return orphans, err
}
