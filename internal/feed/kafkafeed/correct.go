package kafkafeed

import (
	"context"
	"errors"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/correction"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/feed/correct"
	"github.com/frazil-io/frazil/internal/feed/retry"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// This file implements feed.Corrector.

// CheckCorrection implements feed.Corrector.
func (f *Feed) CheckCorrection(head *table.Snapshot) (id string, err error) {
	_, id, err = f.compareSettings(head)
	return id, err
}

func (f *Feed) compareSettings(head *table.Snapshot) (_ *correction.Plan, id string, err error) {
	decoder, err := TopicState{Topic: kafka.Topic{Name: f.topic}}.NewDecoder(f.settings.Decode)
	if err != nil {
		return nil, "", failure.New(failure.Refused, err.Error())
	}
	var textFields []string
	for _, t := range head.Progress.TextFields {
		textFields = append(textFields, t.Path)
	}
	changes, err := decoder.Correct(decode.State{Schema: head.Schema, Decoding: head.Decoding}, textFields)
	if err != nil {
		return nil, "", failure.Errorf(failure.Refused, "table %s cannot be rebuilt from its stored rows. %v. "+
			"Change that setting, or run `frazil rebuild %[1]s` to start over from what Kafka has", f.table.Name(), err)
	}
	return changes, decoder.CorrectionID(), nil
}

// PlanCorrection implements feed.Corrector.
func (f *Feed) PlanCorrection(
	ctx context.Context, at *table.Lease, show func(status.Task),
) (*table.Correction, status.Correction, error) {
	changes, id, err := f.compareSettings(at.Snapshot)
	if err != nil {
		return nil, status.Correction{}, err
	}
	return correct.Run(ctx, correct.Job{
		Lease: at, Options: f.settings.Table, Plan: changes, ID: id, Arena: f.topics.Memory.Index, Show: show,
		Now: time.Now(),
	})
}

// Retry implements feed.Corrector.
func (f *Feed) Retry(ctx context.Context, sink feed.Sink) (status.Retry, error) {
	state, err := f.stateToRetryIn(ctx, sink.Writer().Decoding())
	if err != nil {
		return status.Retry{}, err
	}
	options := f.settings.Decode
	options.PauseOnError = false
	forRecords, recordsErr := state.NewDecoder(options)
	options.RejectConflicts = true // a value that JSON has changed must not turn its column into text
	forRows, rowsErr := state.NewDecoder(options)
	in := ingest{binding: f.binding, sink: sink, writer: sink.Writer(), retype: &f.retype}
	if err = errors.Join(recordsErr, rowsErr); err == nil {
		err = forRecords.Check(in.decodeState())
	}
	if err != nil {
		return status.Retry{}, failure.Errorf(failure.Refused, "table %s is paused, because of its settings. %v. "+
			"First undo that change, or run `frazil rebuild %[1]s --from stored`", f.table.Name(), err)
	}
	if err := f.ApplyRename(ctx, sink, forRecords); err != nil {
		return status.Retry{}, refuseRetry(err)
	}
	outcome, err := retry.Run(ctx, retry.Job{
		Table: f.table.Reader(), Sink: sink, Records: forRecords, Rows: forRows,
		Widen: func(decoded decode.Result, first *column.Record) error {
			decoded.Batch = column.Batch{Schema: decoded.Batch.Schema, Convert: decoded.Batch.Convert}
			decoded.State.Decoding = in.writer.Decoding()
			return in.appendBatch(ctx, decoded, first)
		},
	})
	return outcome, refuseRetry(err)
}

// refuseRetry turns what would pause the table into a refusal. It returns any other error as it is.
func refuseRetry(err error) error {
	if fault, ok := errors.AsType[*feed.Fault](explainDecodeError(err)); ok {
		return failure.New(failure.Refused, fault.Message)
	}
	return err
}

// stateToRetryIn asks Kafka only if the table's mode may depend on whether the topic is compacted.
func (f *Feed) stateToRetryIn(ctx context.Context, decoding schema.DecodeSettings) (TopicState, error) {
	state := TopicState{Topic: kafka.Topic{Name: f.topic}}
	if decoding.Mode != schema.Undecided || f.settings.Decode.Mode != schema.Undecided {
		return state, nil
	}
	cleanup, err := f.topics.Kafka.Cleanup(ctx, f.topic)
	if err = errors.Join(err, cleanup.Denied); err != nil {
		return state, failure.Errorf(failure.Refused, "cannot tell whether topic %s is compacted: %v. Set the table's mode",
			f.topic, err)
	}
	state.Cleanup = cleanup
	return state, nil
}
