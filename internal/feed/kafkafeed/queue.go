package kafkafeed

import (
	"cmp"
	"context"
	"log/slog"
	"slices"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/kafka"
)

// decodeQueue takes runs from a stream, and unpacks and decodes each in a goroutine of its own while the
// earlier ones are being accepted. The budget bounds its length. It belongs to one goroutine.
type decodeQueue struct {
	ctx     context.Context
	cancel  context.CancelFunc
	budget  *runBudget
	stream  *kafka.Stream
	decoder *decode.Decoder
	log     *slog.Logger

	pace      feed.Pace
	runs      []*decodedRun
	streamErr error
}

// decodedRun is a run, and once done is closed, what its first batch decodes to.
type decodedRun struct {
	run *kafka.Run
	// packed has the batches that the decoding goroutine unpacks into run, and then any that did not fit.
	// It is nil if the stream gave the run unpacked.
	packed  *kafka.Packed
	release func()       // gives the run's memory back to the budget
	from    decode.State // the table's state when the decoding began
	done    chan struct{}
	result  decode.Result
	err     error
}

func newDecodeQueue(
	ctx context.Context, budget *runBudget, stream *kafka.Stream, decoder *decode.Decoder, log *slog.Logger,
) *decodeQueue {
	q := &decodeQueue{budget: budget, stream: stream, decoder: decoder, log: log}
	q.ctx, q.cancel = context.WithCancel(ctx)
	return q
}

// streamPaces has what a stream fetches at each pace of its table.
var streamPaces = [...]kafka.Pace{feed.FullSpeed: kafka.ReadAhead, feed.Hold: kafka.Hold, feed.OneBatch: kafka.Trickle}

// setPace slows the queue and its stream down while the table gives way to another, or lets them go on.
func (q *decodeQueue) setPace(pace feed.Pace) {
	q.pace = pace
	q.stream.SetPace(streamPaces[pace])
}

// fetched receives when push has something to take. It is nil while the queue may not grow.
func (q *decodeQueue) fetched() <-chan struct{} {
	mayRunAhead := q.pace == feed.FullSpeed && q.budget.allowsAhead(len(q.runs))
	if q.streamErr != nil || q.pace == feed.Hold || len(q.runs) > 0 && !mayRunAhead {
		return nil
	}
	return q.stream.Ready()
}

// push takes the stream's next run and starts to decode it. It reports whether there was one.
func (q *decodeQueue) push(from decode.State) bool {
	d := &decodedRun{}
	q.whenThereIsRoom(func() {
		d.packed = q.stream.NextPacked()
		if d.packed != nil {
			d.release = q.budget.hold(d.packed.Bytes())
		} else {
			d.run, d.release, q.streamErr = q.budget.unpack(q.stream.Next)
		}
	})
	if d.release == nil {
		return false
	}
	q.runs = append(q.runs, d)
	q.startDecoding(d, from)
	return true
}

// whenThereIsRoom calls take, unless the context ends first. It waits for the budget only if the queue is empty.
func (q *decodeQueue) whenThereIsRoom(take func()) {
	if len(q.runs) == 0 {
		q.budget.waitForRoom(q.ctx, take)
	} else {
		take()
	}
}

func (q *decodeQueue) startDecoding(d *decodedRun, from decode.State) {
	d.from, d.done = from, make(chan struct{})
	go func() {
		defer close(d.done)
		d.err = feed.Recover(q.log, func() (err error) {
			if d.run == nil {
				d.run = d.packed.Unpack()
			}
			d.result, err = q.decoder.Decode(q.ctx, from, FirstBatch(d.run.Records, from), nil)
			return err
		})
	}()
}

// decoded is closed when the first run is ready. It is nil while the queue is empty.
func (q *decodeQueue) decoded() <-chan struct{} {
	if len(q.runs) == 0 {
		return nil
	}
	return q.runs[0].done
}

func (q *decodeQueue) first() *decodedRun { return q.runs[0] }

// pop removes the first run. If its batches had more than it could hold, a run of the rest takes its place.
func (q *decodeQueue) pop(from decode.State) {
	accepted := q.runs[0]
	accepted.release()
	q.runs = slices.Delete(q.runs, 0, 1)
	if accepted.packed == nil || accepted.packed.Finished() {
		return
	}
	d := &decodedRun{packed: accepted.packed}
	var err error
	q.whenThereIsRoom(func() { d.run, d.release, err = q.budget.unpack(d.packed.Next) })
	if d.run == nil {
		q.streamErr = cmp.Or(err, q.ctx.Err())
		q.close() // The later runs would leave a gap.
		return
	}
	q.runs = slices.Insert(q.runs, 0, d)
	q.startDecoding(d, from)
}

// failure returns the stream's error, once every run before it has been taken.
func (q *decodeQueue) failure() error {
	if len(q.runs) > 0 {
		return nil
	}
	return q.streamErr
}

// close waits for the goroutines, and gives their memory back.
func (q *decodeQueue) close() {
	q.cancel()
	for _, d := range q.runs {
		<-d.done
		d.release()
	}
	q.runs = nil
}
