package kafkafeed

import (
	"context"
	"log/slog"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/kafka"
)

// decodeQueue takes runs from a stream, and decodes each in a goroutine of its own while the
// earlier ones are being accepted. The budget bounds its length. It belongs to one goroutine.
type decodeQueue struct {
	ctx     context.Context
	cancel  context.CancelFunc
	budget  *runBudget
	stream  *kafka.Stream
	decoder *decode.Decoder
	log     *slog.Logger

	runs      []*decodedRun
	streamErr error
}

// decodedRun is a run, and once done is closed, what its first batch decodes to.
type decodedRun struct {
	run     *kafka.Run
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

// fetched receives when push has something to take. It is nil while the queue may not grow.
func (q *decodeQueue) fetched() <-chan struct{} {
	if q.streamErr != nil || len(q.runs) > 0 && !q.budget.allowsAhead(len(q.runs)) {
		return nil
	}
	return q.stream.Ready()
}

// push takes the stream's next run and starts to decode it. It reports whether there was one.
func (q *decodeQueue) push(from decode.State) bool {
	d := &decodedRun{from: from, done: make(chan struct{})}
	if len(q.runs) == 0 {
		d.run, d.release, q.streamErr = q.budget.waitForNext(q.ctx, q.stream)
	} else {
		d.run, d.release, q.streamErr = q.budget.next(q.stream)
	}
	if d.run == nil {
		return false
	}
	q.runs = append(q.runs, d)
	go func() {
		defer close(d.done)
		d.err = feed.Recover(q.log, func() (err error) {
			d.result, err = q.decoder.Decode(q.ctx, from, FirstBatch(d.run.Records, from), nil)
			return err
		})
	}()
	return true
}

// decoded is closed when the first run is ready. It is nil while the queue is empty.
func (q *decodeQueue) decoded() <-chan struct{} {
	if len(q.runs) == 0 {
		return nil
	}
	return q.runs[0].done
}

func (q *decodeQueue) first() *decodedRun { return q.runs[0] }

func (q *decodeQueue) pop() {
	q.runs[0].release()
	q.runs[0] = nil
	q.runs = q.runs[1:]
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
}
