package ingest

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/frazil-io/frazil/internal/decode"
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
	out := status.Table{Name: f.name, Topic: f.topic}
	if share := f.service.Share; share != nil {
		out.Node = share.Address()
	}
	t, head := f.table.Load(), f.head()
	if t != nil {
		describe(&out, head)
		out.Warnings = slices.Concat(f.settings.UnusedFields(head.Schema, &head.Decoding), f.unusedSettings(head.Decoding.Mode),
			f.textWarnings(head), truncateWarnings(head))
		if decoder := f.decoder.Load(); decoder != nil {
			state := decode.State{Schema: head.Schema, Decoding: head.Decoding}
			out.Warnings = slices.Concat(out.Warnings, decoder.Warnings(state), decoder.KeyWarnings(state, t.HasRow))
		}
		if out.Rejects > 0 && len(head.Schema.Fields) == 0 {
			out.Warnings = append(out.Warnings, onlyRejectsMessage)
		}
		out.EraseOverdue = t.EraseOverdue()
		for _, err := range t.Damage() {
			out.DamagedChunks++
			out.Warnings = append(out.Warnings, err.Error())
		}
	}

	f.mu.Lock()
	defer f.mu.Unlock()
	now := time.Now()
	staleness := f.stalenessLocked(now)
	out.Lag, out.StaleSeconds = f.backlog.lag(), staleness.Round(time.Millisecond).Seconds()
	out.IndexKeys, out.IndexBytes = f.index.Keys, f.index.Bytes
	if t != nil {
		f.describeMarksLocked(&out, head, staleness)
	}
	if f.index.FileBytes > 0 {
		out.Warnings = append(out.Warnings, fmt.Sprintf("%s of the index is in a file, which is slower: raise memory_limit",
			humanize.IBytes(uint64(f.index.FileBytes))))
	}
	if f.lake != nil && t != nil {
		f.describeLakeLocked(&out, head)
	}
	if f.upkeepErr != nil {
		out.Warnings = append(out.Warnings, "upkeep failed: "+f.upkeepErr.Error())
	}
	switch why := cmp.Or(f.fault, f.blockedLocked(now, staleness)); {
	case f.fault == nil && f.service.down.Load():
		out.State, out.Cause, out.Message = status.Waiting, status.Kafka, kafka.ErrUnreachable.Error()
	case why != nil:
		out.State, out.Cause, out.Message = why.state(), why.cause, why.message
	case !f.following:
		out.State = status.Starting
	case t == nil || !head.Progress.CaughtUp:
		out.State = status.Backfilling
	default:
		out.State = status.Live
	}
	if out.Cause != "" && t != nil { // what it has accepted is not about to be committed
		out.Lag = max(out.Lag, f.backlog.lagOf(out.Offsets))
	}
	behind := out.Lag > 0 || !f.committingSince.IsZero()
	out.Stale = out.Cause != "" || behind && staleness > time.Duration(f.settings.MaxWait)
	return out
}

// shortestBlock is the least time that ingest must stand still to count as blocked, however short max_wait is.
const shortestBlock = 5 * time.Second

// blockedLocked returns the fault of a table whose ingest has work to do, and
// neither moves nor fails. It returns nil for any other.
func (f *follower) blockedLocked(now time.Time, staleness time.Duration) *fault {
	still := min(staleness, now.Sub(f.movedAt))
	switch {
	case !f.following || still <= max(time.Duration(f.settings.MaxWait), shortestBlock):
		return nil
	case f.rewriting != "":
		return faultf(status.Blocked, "ingest waits while the table is rewritten, because %s", f.rewriting)
	case !f.committingSince.IsZero():
		return faultf(status.Blocked, "a commit has been waiting for the disk for %s", still.Round(time.Second))
	default:
		return faultf(status.Blocked, "ingest has not moved for %s, though records are waiting. "+
			"Something that it needs is slow to answer: the disk, the lake, the registry or a broker", still.Round(time.Second))
	}
}

const onlyRejectsMessage = "no record has given a row so far, and the rejects say why. A change of the settings " +
	"applies only to later records: run `frazil rebuild` to read the earlier ones again"

const overdueMessage = "erase_within has passed, and rows that were superseded or deleted may still be in the table's files"

// describeMarksLocked adds why the table is incomplete, or overdue with its erasure.
func (f *follower) describeMarksLocked(out *status.Table, head *table.Snapshot, staleness time.Duration) {
	out.Incomplete, out.Gaps = head.Progress.Incomplete(), slices.Clone(head.Progress.Gaps)
	missed := f.missedDeletesLocked(head.Progress)
	if missed != "" {
		out.Gaps, out.Warnings = append(out.Gaps, missed), append(out.Warnings, missed)
	}
	// A delete that waits in the topic, or was missed, is not erased either.
	within := time.Duration(f.settings.EraseWithin)
	out.EraseOverdue = out.EraseOverdue || within > 0 && (missed != "" || head.Progress.CaughtUp && staleness > within)
	if out.EraseOverdue {
		out.Warnings = append(out.Warnings, overdueMessage)
	}
}

func describe(out *status.Table, s *table.Snapshot) {
	out.Snapshot, out.Epoch, out.Offsets = s.ID, table.Epoch(s.ID), offsets(s.Progress)
	out.Mode, out.Why, out.Format = string(s.Decoding.Mode), s.Decoding.Why, s.Decoding.Format
	out.Envelope = s.Decoding.EnvelopeName()
	for _, f := range s.Schema.Fields {
		if f.Key {
			out.Key = append(out.Key, f.Name)
		}
	}
	out.Unavailable = s.Progress.Unavailable
	rows := func(v table.Namespace) int64 { return s.Totals[v].Rows - s.Totals[v].Superseded }
	out.Rows, out.LogRows, out.Deleted, out.Rejects = rows(table.Live), rows(table.Log), rows(table.Deleted), rows(table.Rejected)
	live := s.Totals[table.Live]
	out.Files, out.Bytes, out.DeadShare = live.Chunks, live.Bytes, float64(live.Superseded)/float64(max(live.Rows, 1))
}
