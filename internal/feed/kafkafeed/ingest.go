package kafkafeed

import (
	"context"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// ingest is the hot path, from fetched records to the table's writer. Runs of records
// are decoded in parallel, and accepted in order. It lasts for one call of Plan.Run.
type ingest struct {
	*binding
	state   TopicState
	decoder *decode.Decoder
	sink    feed.Sink
	writer  *table.Writer
	deletes *deleteGuard
	healer  *healer
	retype  *retypeLog
}

func (in *ingest) run(ctx context.Context) error {
	if err := in.ApplyRename(ctx, in.sink, in.decoder); err != nil {
		return err
	}
	stream := in.topics.Kafka.Stream(in.state.Topic, feed.Offsets(in.writer.Progress))
	defer stream.Close()
	queue := newDecodeQueue(ctx, in.topics.runs, stream, in.decoder, in.log)
	defer queue.close()

	in.checkBeginning(in.writer.Decoding())
	moved := false
	for {
		if err := in.report(ctx, moved); err != nil {
			return err
		}
		moved = false
		if err := queue.failure(); err != nil && ctx.Err() == nil {
			return kafkaFault(err)
		}
		queue.setPace(in.sink.Pace())
		select {
		case <-queue.fetched():
			if !queue.push(in.decodeState()) {
				continue
			}
			if changed, err := in.hasCleanupChanged(ctx); changed || err != nil {
				return err
			}
		case <-queue.decoded():
			if err := in.accept(ctx, queue.first()); err != nil {
				return err
			}
			queue.pop(in.decodeState())
			moved = true
		case task := <-in.healer.writerTasks:
			if err := task(in.sink); err != nil {
				return err
			}
		case <-in.sink.Wake():
		case <-ctx.Done():
			return nil
		}
	}
}

// report publishes the writer's progress, and commits if that is due.
func (in *ingest) report(ctx context.Context, moved bool) error {
	in.sink.Report(moved)
	if err := in.deletes.checkBacklog(ctx); err != nil {
		return err
	}
	if err := in.sink.CommitIfDue(); err != nil {
		return err
	}
	if in.writer.Progress.MissedDeletes != "" {
		in.healer.marked.Send()
	}
	return nil
}

// hasCleanupChanged reports whether the topic was made compacted, or the reverse,
// before the table's mode was decided. The decoder must then be made again.
func (in *ingest) hasCleanupChanged(ctx context.Context) (bool, error) {
	if in.writer.Decoding().Mode != schema.Undecided {
		return false, nil
	}
	cleanup, err := in.topics.Kafka.Cleanup(ctx, in.topic)
	if err != nil {
		return false, kafkaFault(err)
	}
	return cleanup.Compacts != in.state.Cleanup.Compacts, nil
}

func (in *ingest) decodeState() decode.State {
	return decode.State{Schema: in.writer.Schema(), Decoding: in.writer.Decoding()}
}

// FirstBatch returns as many of the records as one batch may hold.
func FirstBatch(records []column.Record, s decode.State) []column.Record {
	return records[:min(len(records), column.MaxBatchRows(s.Schema))]
}

// accept gives a run to the writer. What was decoded ahead is used if the
// table's state has not changed since, and the rest is decoded now.
func (in *ingest) accept(ctx context.Context, d *decodedRun) error {
	if d.run == nil { // Unpacking it has panicked.
		return d.err
	}
	if d.run.Compacted && in.decoder.Keyed(in.writer.Decoding()) {
		if err := in.deletes.checkEmptiedOffsets(ctx); err != nil {
			return err
		}
	}
	records := d.run.Records
	isDecoded := d.from == in.decodeState()
	for len(records) > 0 {
		result, err := d.result, d.err
		if !isDecoded {
			state := in.decodeState()
			result, err = in.decoder.Decode(ctx, state, FirstBatch(records, state), in.writer.PreviousIn(ctx))
		}
		isDecoded = false
		if err != nil {
			return err
		}
		if records, err = in.write(ctx, result, records); err != nil {
			return err
		}
		// A few bytes can decode to many, so one run may fill the buffer many times.
		if len(records) > 0 {
			if err := in.sink.CommitIfFull(); err != nil {
				return err
			}
		}
	}
	in.finishRun(d.run)
	return nil
}

// write gives the writer what the first of the records decoded to, and returns the other records.
func (in *ingest) write(ctx context.Context, result decode.Result, records []column.Record) ([]column.Record, error) {
	if err := in.checkMode(result.State.Decoding, records); err != nil {
		return nil, err
	}
	if err := result.WarnOfCollisions(in.writer.PreviousIn(ctx)); err != nil {
		return nil, err
	}
	after := result.State
	in.checkBeginning(after.Decoding)
	if result.Truncate != nil {
		result.State.Decoding = result.Truncate.Pending
	}
	if result.Records > 0 {
		if err := in.appendBatch(ctx, result, &records[0]); err != nil {
			return nil, err
		}
		in.writer.Progress.Unavailable += int64(result.Unavailable)
		records = in.advance(records, result.Records)
	}
	if result.Truncate != nil {
		if err := truncate(ctx, in.writer, result.Truncate, after); err != nil {
			return nil, err
		}
		records = in.advance(records, 1)
	}
	return records, nil
}

// checkMode keeps a table from becoming an append table on a guess, when Kafka will not say whether
// the topic is compacted. Only a record without a key shows by itself that its topic is not.
func (in *ingest) checkMode(next schema.DecodeSettings, records []column.Record) error {
	denied := in.state.Cleanup.Denied
	becomesAppend := next.Mode == schema.Append && in.writer.Decoding().Mode != schema.Append
	hasNoKey := func(r column.Record) bool { return r.Key == nil }
	if denied == nil || in.settings.Decode.Mode != "" || !becomesAppend || slices.ContainsFunc(records, hasNoKey) {
		return nil
	}
	return feed.Faultf(status.Denied, "cannot tell whether topic %s is compacted: %v, or set the table's mode",
		in.topic, denied)
}

// checkBeginning marks the table once it is known to be keyed, if its topic had lost its beginning.
func (in *ingest) checkBeginning(decoding schema.DecodeSettings) {
	progress := &in.writer.Progress
	if in.decoder.Keyed(decoding) && markLostBeginning(progress, in.table.Name()) {
		in.log.Warn("table is incomplete: " + progress.Gaps[0])
	}
}

// advance moves the progress past the first n records, and returns the rest.
func (in *ingest) advance(records []column.Record, n int) []column.Record {
	positions := in.writer.Progress.Positions
	needsLandmarks := in.writer.Progress.SourceID == "" // see wasRecreated
	for i := range records[:n] {
		r := &records[i]
		if i+1 < n && records[i+1].Partition == r.Partition {
			continue
		}
		at := table.Position{Offset: r.Offset + 1, LeaderEpoch: -1}
		if needsLandmarks {
			at.LastOffset, at.LastMillis = r.Offset, r.TimestampMillis
		}
		positions[r.Partition] = at
	}
	return records[n:]
}

// finishRun moves the progress to the end of the run, which may lie past its last
// record: after aborted transactions, and offsets that log compaction has emptied.
func (in *ingest) finishRun(run *kafka.Run) {
	for _, reached := range run.Reached {
		at := &in.writer.Progress.Positions[reached.Partition]
		at.Offset, at.LeaderEpoch = reached.Position.Offset, reached.Position.LeaderEpoch
		in.sink.RecordEndOffset(int(reached.Partition), reached.StableEnd)
	}
	run.Release()
}
