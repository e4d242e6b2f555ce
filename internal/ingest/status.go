package ingest

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// Statuses describes every table, and then every topic that a clash keeps from
// being one. It asks Kafka nothing.
func (s *Service) Statuses() []status.Table {
	out := []status.Table{}
	for _, f := range s.all() {
		out = append(out, f.status())
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, topic := range slices.Sorted(maps.Keys(s.clashes)) {
		out = append(out, status.Table{
			Name: topic, Topic: topic, State: status.Paused, Stale: true,
			Cause: status.NameClash, Message: clashMessage(topic, s.clashes[topic]),
		})
	}
	return out
}

// Status describes one table. Its error wraps table.ErrNoTable.
func (s *Service) Status(ctx context.Context, name string) (status.Table, error) {
	f, err := s.find(ctx, name)
	if err != nil {
		return status.Table{}, err
	}
	return f.status(), nil
}

func (f *follower) status() status.Table {
	out := status.Table{Name: f.name, Topic: f.topic, StaleSeconds: time.Since(f.levelAt()).Round(time.Millisecond).Seconds()}
	if share := f.service.Share; share != nil {
		out.Node = share.Address()
	}
	caughtUp := false
	if t := f.table.Load(); t != nil {
		head := t.Head()
		caughtUp = head.Progress.CaughtUp
		describe(&out, head)
		if len(head.Schema.Fields) > 0 {
			out.Warnings = append(out.Warnings, f.settings.UnusedFields(head.Schema.Type())...)
		}
		if out.EraseOverdue = f.eraseOverdue(t); out.EraseOverdue {
			out.Warnings = append(out.Warnings, overdueMessage)
		}
		for _, err := range t.Damage() {
			out.DamagedChunks++
			out.Warnings = append(out.Warnings, err.Error())
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	out.Lag, out.IndexKeys, out.IndexBytes = f.lagLocked(), f.index.Keys, f.index.Bytes
	if f.index.FileBytes > 0 {
		out.Warnings = append(out.Warnings, fmt.Sprintf("%s of the index is in a file, which is slower: raise memory_limit",
			humanize.IBytes(uint64(f.index.FileBytes))))
	}
	if head := f.head(); f.lake != nil && head != nil {
		f.describeLakeLocked(&out, head)
	}
	if f.upkeepErr != nil {
		out.Warnings = append(out.Warnings, "upkeep failed: "+f.upkeepErr.Error())
	}
	switch {
	case f.fault != nil:
		out.State, out.Cause, out.Message = f.fault.state(), f.fault.cause, f.fault.message
	case f.service.down.Load():
		out.State, out.Cause, out.Message = status.Waiting, status.Kafka, kafka.ErrUnreachable.Error()
	case !f.following:
		out.State = status.Starting
	case !caughtUp:
		out.State = status.Backfilling
	default:
		out.State = status.Live
	}
	out.Stale = out.Cause != "" || out.Lag > 0 && out.StaleSeconds > time.Duration(f.settings.MaxWait).Seconds()
	return out
}

const overdueMessage = "erase_within has passed, and rows that were superseded or deleted may still be in the table's files"

// eraseOverdue also counts the deletes that may be waiting in a topic unread.
func (f *follower) eraseOverdue(t *table.Table) bool {
	within := time.Duration(f.settings.EraseWithin)
	return within > 0 && (t.EraseOverdue() || t.Head().Progress.CaughtUp && time.Since(f.levelAt()) > within)
}

func describe(out *status.Table, s *table.Snapshot) {
	out.Snapshot, out.Epoch, out.Offsets = s.ID, table.Epoch(s.ID), offsets(s.Progress)
	out.Mode, out.Why, out.Format = string(s.Choice.Mode), s.Choice.Why, s.Choice.Format
	for _, f := range s.Schema.Fields {
		if f.Key {
			out.Key = append(out.Key, f.Name)
		}
	}
	out.Incomplete, out.Gaps, out.Unavailable = len(s.Progress.Gaps) > 0, s.Progress.Gaps, s.Progress.Unavailable
	if s.Progress.Warning != "" {
		out.Warnings = append(out.Warnings, s.Progress.Warning)
	}
	rows := func(v table.View) int64 { return s.Totals[v].Rows - s.Totals[v].Dead }
	out.Rows, out.LogRows, out.Deleted, out.Rejects = rows(table.Live), rows(table.Log), rows(table.Deleted), rows(table.Rejected)
	live := s.Totals[table.Live]
	out.Files, out.Bytes, out.DeadShare = live.Chunks, live.Bytes, float64(live.Dead)/float64(max(live.Rows, 1))
}
