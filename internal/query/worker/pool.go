package worker

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
)

const (
	maxWaiting = 256
	// idleTime is how long a worker keeps its memory for the next query.
	idleTime = time.Minute
	// The last idle worker stays for longer if it is small, so that a query after a pause does not wait for a start.
	lastIdleTime  = 30 * time.Minute
	lastIdleBytes = 128 << 20
	// trustedTime is how long after its last answer a worker is taken to be alive, without asking it.
	trustedTime = 10 * time.Millisecond
)

// ErrCrowded means that too many queries wait for a worker.
var ErrCrowded = failure.New(failure.Unavailable, "too many queries are waiting: try again later")

// Pool lends a bounded number of workers, which it starts as they are needed.
//
// A worker that is lent has a turn, which is the right to run, or else is parked: it keeps its
// query, and does nothing until it gets a turn again. As many may be parked as there are turns,
// and together they have no more memory than one query may.
type Pool struct {
	dir      string
	settings Settings
	turns    chan struct{}
	waiting  atomic.Int32 // for a turn
	unparked sync.WaitGroup
	serving  sync.WaitGroup // see Worker.serving

	mu          sync.Mutex
	idle        []*Worker // the last is the most recently used
	parked      int
	parkedBytes int64
	// yielding counts the workers that are about to give up their turns.
	yielding int32
}

// NewPool returns a pool that owns dir, and empties it of what a crash left.
func NewPool(dir string, size int, settings Settings) (*Pool, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	return &Pool{dir: dir, settings: settings, turns: make(chan struct{}, size)}, os.RemoveAll(dir)
}

func (p *Pool) takeTurn(ctx context.Context) error {
	select {
	case p.turns <- struct{}{}:
		return nil
	default:
	}
	p.waiting.Add(1)
	defer p.waiting.Add(-1)
	select {
	case p.turns <- struct{}{}:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Take waits for a worker, which the caller must give back.
func (p *Pool) Take(ctx context.Context) (*Worker, error) {
	if p.waiting.Load() >= maxWaiting {
		return nil, ErrCrowded
	}
	if err := p.takeTurn(ctx); err != nil {
		return nil, err
	}
	w := p.takeIdle()
	if w != nil && time.Since(w.idleSince) < trustedTime {
		return w, nil
	}
	_ = os.MkdirAll(p.dir, 0o700) // only a query that has to spill needs it
	for ; w != nil; w = p.takeIdle() {
		// It may have been killed while it was idle.
		w.reset()
		if !w.ended {
			return w, nil
		}
	}
	w, err := start(ctx, p.dir, p.settings, &p.serving)
	if err != nil {
		<-p.turns
	}
	return w, err
}

func (p *Pool) takeIdle() (w *Worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := len(p.idle) - 1; last >= 0 {
		w, p.idle = p.idle[last], p.idle[:last]
		w.idle.Stop()
	}
	return w
}

// Give takes a worker back.
func (p *Pool) Give(w *Worker) {
	if w.hasQuery || w.loan.Load() != nil || !w.borrows {
		w.reset()
	}
	if w.parked {
		w.stop() // the pool has started another in its place
		p.unpark(w)
		return
	}
	defer func() { <-p.turns }()
	if w.ended {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle = append(p.idle, w)
	w.idleSince = time.Now()
	w.idle = time.AfterFunc(idleTime, func() { p.stopIfIdle(w) })
}

// Waiting returns how many queries are waiting for a turn.
func (p *Pool) Waiting() int { return int(p.waiting.Load()) }

// IsWanted reports whether any query is waiting for a turn.
func (p *Pool) IsWanted() bool { return p.waiting.Load() > 0 }

// YieldIfWanted frees the turn of a worker that has nothing to do for now, if more
// queries are waiting than turns are being freed. It parks the worker if there is
// room. Otherwise it calls giveBack, which should give the worker back soon.
func (p *Pool) YieldIfWanted(w *Worker, giveBack func()) {
	p.mu.Lock()
	wanted := !w.parked && p.waiting.Load() > p.yielding
	if wanted {
		p.yielding++
	}
	p.mu.Unlock()
	if !wanted {
		return
	}
	if !p.tryPark(w) {
		giveBack()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.yielding--
}

func (p *Pool) tryPark(w *Worker) bool {
	bytes, known := w.memoryBytes()
	if !known {
		bytes = p.settings.MemoryBytes
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.parked == cap(p.turns) || p.parkedBytes+bytes > p.settings.MemoryBytes {
		return false
	}
	p.parked++
	p.parkedBytes += bytes
	w.parked = true
	w.parkedBytes = bytes
	p.unparked.Add(1)
	<-p.turns
	return true
}

// Resume waits for a turn for a worker that is parked. It does nothing for any other.
func (p *Pool) Resume(ctx context.Context, w *Worker) error {
	if !w.parked {
		return nil
	}
	if err := p.takeTurn(ctx); err != nil {
		return err
	}
	if replacement := p.takeIdle(); replacement != nil {
		replacement.stop()
	}
	p.unpark(w)
	return nil
}

func (p *Pool) unpark(w *Worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.parked--
	p.parkedBytes -= w.parkedBytes
	w.parked = false
	p.unparked.Done()
}

func (p *Pool) stopIfIdle(w *Worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	at := slices.Index(p.idle, w)
	if at < 0 {
		return
	}
	bytes, isKnown := w.memoryBytes()
	if len(p.idle) == 1 && isKnown && bytes <= lastIdleBytes && time.Since(w.idleSince) < lastIdleTime {
		w.idle.Reset(idleTime)
		return
	}
	p.idle = slices.Delete(p.idle, at, at+1)
	w.stop()
}

// Close waits for the workers to be given back, and ends them.
func (p *Pool) Close() {
	for range cap(p.turns) {
		p.turns <- struct{}{}
	}
	p.unparked.Wait()
	for w := p.takeIdle(); w != nil; w = p.takeIdle() {
		w.stop()
	}
	p.serving.Wait()
	_ = os.Remove(p.dir)
}
