package ingest

import (
	"context"
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	// Without a load to ask for one, a commit is cut by age or by size.
	commitEvery = 5 * time.Second
	commitBytes = 32 << 20
	// When all tables together hold more than their share, they commit sooner.
	crowdedCommitBytes = 128 << 10
	// maxCells bounds the memory of one batch of a very wide table.
	maxCells = 1 << 20
)

// decoding is a run that is being decoded ahead of its turn.
type decoding struct {
	run     *kafka.Run
	release func() // gives the run's memory back to the budget
	from    decode.State
	done    chan struct{}
	result  decode.Result
	err     error
}

// follow is the hot path: runs are decoded in parallel, and accepted in order.
func (f *follower) follow(ctx context.Context, s survey, decoder *decode.Decoder) error {
	stream := f.service.Kafka.Stream(s.topic, offsets(f.writer.Progress))
	defer stream.Close()
	age := time.NewTicker(commitEvery)
	defer age.Stop()
	var (
		ahead     []*decoding
		streamErr error
		budget    = f.service.runs
	)
	decodingCtx, stopDecoding := context.WithCancel(ctx)
	defer func() {
		stopDecoding()
		for _, d := range ahead {
			<-d.done
			d.release()
		}
	}()

	f.checkBeginning(&f.writer.Progress, decoder.Keyed(f.writer.Decoding()))
	for moved, old := false, false; ; {
		if err := f.settle(ctx, s, moved, old); err != nil {
			return err
		}
		moved, old = false, false
		var fetched, decoded <-chan struct{}
		if len(ahead) > 0 {
			decoded = ahead[0].done
		} else if streamErr != nil {
			return kafkaFault(streamErr)
		}
		if streamErr == nil && (len(ahead) == 0 || budget.allowsAhead(len(ahead))) {
			fetched = stream.Ready()
		}
		select {
		case <-fetched:
			d := &decoding{from: f.state(), done: make(chan struct{})}
			if len(ahead) == 0 {
				d.run, d.release, streamErr = budget.nextFirst(ctx, stream)
			} else {
				d.run, d.release, streamErr = budget.next(stream)
			}
			if d.run == nil {
				continue
			}
			ahead = append(ahead, d)
			go f.decodeAhead(decodingCtx, decoder, d)
			if changed, err := f.cleanupChanged(ctx, s); changed || err != nil {
				return err
			}
		case <-decoded:
			if err := f.accept(ctx, s, decoder, ahead[0]); err != nil {
				return err
			}
			ahead[0].release()
			ahead[0], ahead, moved = nil, ahead[1:], true
		case <-age.C:
			old = true
			f.writer.DropExpiredDeletes()
		case task := <-f.tasks:
			if err := task(); err != nil {
				return err
			}
		case <-f.wake:
			if f.outdated() {
				return nil
			}
		case <-ctx.Done():
			return nil
		}
	}
}

// withWriter runs a task on the hot path, which owns the writer, and waits for it.
// It waits for as long as the table does not follow its topic.
func (f *follower) withWriter(ctx context.Context, task func() error) error {
	done := make(chan error, 1)
	run := func() error {
		err := errPanic
		defer func() { done <- err }()
		err = task()
		return err
	}
	select {
	case f.tasks <- run:
		return <-done
	case <-ctx.Done():
		return ctx.Err()
	}
}

// cleanupChanged reports whether a topic was made compacted, or the reverse,
// while its table's mode was still open.
func (f *follower) cleanupChanged(ctx context.Context, s survey) (bool, error) {
	if f.writer.Decoding().Mode != schema.Undecided {
		return false, nil
	}
	cleanup, err := f.service.Kafka.Cleanup(ctx, f.topic)
	if err != nil {
		return false, kafkaFault(err)
	}
	return cleanup.Compacts != s.cleanup.Compacts, nil
}

// checkMode keeps a table from becoming an append table on a guess. Only a
// record without a key shows by itself that its topic is not compacted.
func (f *follower) checkMode(s survey, next schema.DecodeSettings, records []column.Record) error {
	if s.cleanup.Denied == nil || f.settings.Mode != "" || next.Mode != schema.Append || f.writer.Decoding().Mode == schema.Append ||
		slices.ContainsFunc(records, func(r column.Record) bool { return r.Key == nil }) {
		return nil
	}
	return faultf(status.Denied, "cannot tell whether topic %s is compacted: %v, or set the table's mode", f.topic, s.cleanup.Denied)
}

func (f *follower) state() decode.State {
	return decode.State{Schema: f.writer.Schema(), Decoding: f.writer.Decoding()}
}

// batchOf returns as many of the records as one batch may hold.
func batchOf(records []column.Record, s decode.State) []column.Record {
	return records[:min(len(records), max(maxCells/s.Schema.Type().Columns(), 1))]
}

func (f *follower) decodeAhead(ctx context.Context, decoder *decode.Decoder, d *decoding) {
	defer close(d.done)
	d.err = f.guard(func() (err error) {
		d.result, err = decoder.Decode(ctx, d.from, batchOf(d.run.Records, d.from), nil)
		return err
	})
}

// accept gives the run to the writer. What was decoded ahead serves if the
// state has not changed since, and the rest is decoded now.
func (f *follower) accept(ctx context.Context, s survey, decoder *decode.Decoder, d *decoding) error {
	w, records := f.writer, d.run.Records
	if d.run.Compacted && decoder.Keyed(w.Decoding()) {
		if err := f.checkEmptiedOffsets(ctx); err != nil {
			return err
		}
	}
	for early := d.from == f.state(); len(records) > 0; early = false {
		result, err := d.result, d.err
		if !early {
			result, err = decoder.Decode(ctx, f.state(), batchOf(records, f.state()), w.Previous)
		}
		if err == nil {
			err = f.checkMode(s, result.State.Decoding, records)
		}
		if err == nil {
			err = result.WarnOfCollisions(w.Previous)
		}
		if err != nil {
			return err
		}
		f.checkBeginning(&w.Progress, decoder.Keyed(result.State.Decoding))
		last := result.State.Decoding
		if result.Truncate != nil {
			result.State.Decoding = result.Truncate.Pending
		}
		if n := result.Records; n > 0 {
			if err := f.appendBatch(ctx, result, &records[0]); err != nil {
				return err
			}
			w.Progress.Unavailable += int64(result.Unavailable)
			records = f.advance(records, n)
		}
		if r := result.Truncate; r != nil {
			if err := f.truncate(ctx, r, decode.State{Schema: result.State.Schema, Decoding: last}); err != nil {
				return err
			}
			records = f.advance(records, 1)
		}
		// A few bytes can decode to many, so one run may fill the buffer many times.
		if len(records) > 0 && f.bufferFull() {
			if err := f.save(); err != nil {
				return err
			}
		}
	}
	for _, r := range d.run.Reached {
		at := &w.Progress.Positions[r.Partition]
		at.Offset, at.LeaderEpoch = r.Position.Offset, r.Position.LeaderEpoch
	}
	f.sawRun(d.run)
	d.run.Release()
	return nil
}

// advance moves the progress past the first n records, and returns the rest.
func (f *follower) advance(records []column.Record, n int) []column.Record {
	positions, needsLandmarks := f.writer.Progress.Positions, f.writer.Progress.SourceID == ""
	for i := range records[:n] {
		r := &records[i]
		at := table.Position{Offset: r.Offset + 1, LeaderEpoch: -1}
		if needsLandmarks {
			at.LastOffset, at.LastMillis = r.Offset, r.TimestampMillis
		}
		positions[r.Partition] = at
	}
	return records[n:]
}

// settle publishes where the follower stands, and commits if that is due.
func (f *follower) settle(ctx context.Context, s survey, moved, due bool) error {
	w := f.writer
	wanted := f.stand(moved)
	if !w.Progress.CaughtUp && (wanted || covers(w.Progress, s.ends)) {
		w.Progress.CaughtUp, due = true, true
	}
	f.logUnusedSettings()
	if err := f.checkBacklog(ctx); err != nil {
		return err
	}
	w.Progress.CaughtUpMillis = f.safeAt().UnixMilli()
	markChanged := w.Progress.Incomplete() != f.head().Progress.Incomplete()
	if f.bufferFull() || due || wanted || markChanged {
		return f.save()
	}
	return nil
}

// bufferFull reports whether the uncommitted rows hold more memory than they may.
func (f *follower) bufferFull() bool {
	bytes := f.writer.BufferBytes()
	crowded := f.account(bytes) > f.service.Memory.Uncommitted
	return bytes >= commitBytes || crowded && bytes >= crowdedCommitBytes
}
