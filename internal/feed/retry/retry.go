// Package retry decodes a table's rejects again, and puts the rows of those that now decode in their place.
//
// Such a row arrives long after its neighbours, so it must not undo what they have done. It takes its key only
// from an earlier row (order.go). Where the table can no longer tell what came later, the reject stays (rejects.go).
package retry

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// The report counts at most maxReasons reasons apart, and lists the shownReasons commonest.
const (
	maxReasons   = 1000
	shownReasons = 10
)

// Job is one table whose rejects are to be tried again.
type Job struct {
	Table *table.Reader
	Sink  feed.Sink
	// Records decodes the rejects that hold a record, and Rows those that hold a row.
	Records, Rows *decode.Decoder
	// Widen moves the writer to the schema of a result, whose first record is given, and accepts none of its rows.
	Widen func(decoded decode.Result, first *column.Record) error
}

type run struct {
	Job
	writer  *table.Writer
	report  status.Retry
	reasons map[string]int64
}

// Run tries each reject that the table has when it is called. Rows are committed together with the
// removal of their rejects, so after an error or a crash it can simply be called again.
func Run(ctx context.Context, job Job) (status.Retry, error) {
	r := &run{Job: job, writer: job.Sink.Writer(), reasons: map[string]int64{}}
	r.report.Table = job.Table.Name()
	lease := job.Table.LeaseHead()
	defer lease.Release()
	defer job.Sink.ShowTask(nil)
	rejected := lease.Snapshot.Lists[table.Rejected]
	total := rejected.Alive().Len()
	for _, p := range rejected.Parts {
		limits := newLimits(lease.Snapshot, job.Table.Options(), p)
		for rows, err := range lease.Scan(ctx, []table.Part{p}, nil) {
			if err == nil {
				err = r.tryAll(ctx, r.withinLimits(readRejects(rows), limits))
			}
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return r.report, err
			}
			job.Sink.ShowTask(&status.Task{
				Kind: status.Retrying, DoneRows: r.report.Accepted + r.report.Rejected, TotalRows: total,
			})
		}
	}
	r.listReasons()
	return r.report, job.Sink.Commit()
}

func (r *run) withinLimits(all []reject, l limits) []reject {
	return slices.DeleteFunc(all, func(candidate reject) bool {
		why := l.whyNot(&candidate)
		if why != "" {
			r.keep(why)
		}
		return why != ""
	})
}

// keep counts a reject that stays.
func (r *run) keep(reason string) {
	r.report.Rejected++
	if len(r.reasons) < maxReasons || r.reasons[reason] > 0 {
		r.reasons[reason]++
	}
}

func (r *run) listReasons() {
	commonest := slices.SortedFunc(maps.Keys(r.reasons), func(a, b string) int {
		return cmp.Or(cmp.Compare(r.reasons[b], r.reasons[a]), cmp.Compare(a, b))
	})
	for _, reason := range commonest[:min(len(commonest), shownReasons)] {
		r.report.Reasons = append(r.report.Reasons, status.RetryReason{Reason: reason, Rejects: r.reasons[reason]})
	}
}

func (r *run) tryAll(ctx context.Context, rejects []reject) error {
	for len(rejects) > 0 {
		tried, err := r.trySome(ctx, rejects[:oneBatch(rejects, r.writer.Schema())])
		if err != nil {
			return err
		}
		rejects = rejects[tried:]
	}
	return nil
}

// trySome tries the first of the rejects, and returns how many that was.
func (r *run) trySome(ctx context.Context, rejects []reject) (tried int, err error) {
	decoded, err := r.decode(ctx, rejects)
	if unfit, ok := errors.AsType[*decode.SettingsError](err); ok {
		r.keep(unfit.Reason)
		return 1, nil
	}
	switch {
	case err != nil:
		return 0, err
	case decoded.Truncate != nil && decoded.Records > 0:
		return r.trySome(ctx, rejects[:decoded.Records])
	case decoded.Truncate != nil:
		r.keep("it is a truncate, which would clear later rows too")
		return 1, nil
	}
	rejects = rejects[:decoded.Records]
	if err := r.Widen(decoded, &rejects[0].Record); err != nil {
		return 0, err
	}
	rows := listRows(decoded.Batch, rejects, r.Table.Options().OrderBy)
	if decoded.State.Decoding.Mode == schema.Keyed {
		if err := r.decide(ctx, rows); err != nil {
			return 0, err
		}
	}
	return len(rejects), r.settle(ctx, decoded, rejects, rows)
}

// settle accepts the rows. If some must stay, or only some are late, it decodes the rejects again in groups:
// the decoder takes each row for its key's latest, and completes others from it.
func (r *run) settle(ctx context.Context, decoded decode.Result, rejects []reject, rows []row) error {
	isLate, whyNot := make([]bool, len(rejects)), make([]string, len(rejects))
	for _, row := range rows {
		isLate[row.reject] = isLate[row.reject] || row.isLate
		whyNot[row.reject] = cmp.Or(whyNot[row.reject], row.whyNot)
	}
	var late, others []reject
	for i, candidate := range rejects {
		switch {
		case whyNot[i] != "":
			r.keep(whyNot[i])
		case isLate[i]:
			late = append(late, candidate)
		default:
			others = append(others, candidate)
		}
	}
	if len(late) == len(rejects) || len(others) == len(rejects) {
		return r.accept(ctx, decoded, rejects, rows)
	}
	if err := r.tryAll(ctx, late); err != nil {
		return err
	}
	return r.tryAll(ctx, others)
}

func (r *run) decode(ctx context.Context, rejects []reject) (decode.Result, error) {
	state := decode.State{Schema: r.writer.Schema(), Decoding: r.writer.Decoding()}
	if rejects[0].holdsRow() {
		rows := make([]decode.Row, len(rejects))
		for i := range rejects {
			rows[i] = rejects[i].row(state.Schema, r.writer.Progress.Corrected.KeysFrom)
		}
		return r.Rows.DecodeRows(ctx, state, rows)
	}
	records := make([]column.Record, len(rejects))
	for i := range rejects {
		records[i] = rejects[i].Record
	}
	return r.Records.Decode(ctx, state, records, r.writer.PreviousIn(ctx))
}

// accept gives the writer the rows. A record that fails again keeps the reject that it has.
func (r *run) accept(ctx context.Context, decoded decode.Result, rejects []reject, rows []row) error {
	batch := column.Batch{Schema: decoded.Batch.Schema, Rows: decoded.Batch.Rows}
	batch.Rows[schema.Reject] = column.Rows{Schema: schema.Rejects}
	failsAgain := make([]bool, len(rejects))
	var wins []bool
	for _, row := range rows {
		if row.op == schema.Reject {
			failsAgain[row.reject] = true
			r.keep(row.reason)
			continue
		}
		batch.Ops, wins = append(batch.Ops, row.op), append(wins, !row.loses)
		if row.loses {
			r.report.Superseded++
		}
	}
	var replaced []uint64
	for i, candidate := range rejects {
		if !failsAgain[i] {
			replaced = append(replaced, candidate.seq)
		}
	}
	if len(replaced) == 0 {
		return nil
	}
	if err := r.writer.AppendRetried(ctx, batch, decoded.State.Decoding, wins, replaced); err != nil {
		return err
	}
	r.writer.Progress.Unavailable += int64(decoded.Unavailable)
	r.report.Accepted += int64(len(replaced))
	return r.Sink.CommitIfFull()
}
