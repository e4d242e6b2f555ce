package worker

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

const (
	maxWaiting = 256
	// idleTime is how long a worker keeps its memory for the next query.
	idleTime = time.Minute
)

// ErrCrowded means that too many queries wait for a worker.
var ErrCrowded = errors.New("too many queries are waiting")

// Pool lends a bounded number of workers, which it starts as they are needed.
type Pool struct {
	dir      string
	settings Settings
	turns    chan struct{}
	waiting  atomic.Int32

	mu   sync.Mutex
	idle []*Worker // the last is the warmest
}

// NewPool returns a pool that owns dir, and empties it of what a crash left.
func NewPool(dir string, size int, settings Settings) (*Pool, error) {
	return &Pool{dir: dir, settings: settings, turns: make(chan struct{}, size)}, os.RemoveAll(dir)
}

// Take waits for a worker, which the caller must give back.
func (p *Pool) Take(ctx context.Context) (*Worker, error) {
	defer p.waiting.Add(-1)
	if p.waiting.Add(1) > maxWaiting {
		return nil, ErrCrowded
	}
	select {
	case p.turns <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	for w := p.warmest(); w != nil; w = p.warmest() {
		// It may have been killed while it was idle.
		if w.reset(); !w.ended {
			return w, nil
		}
	}
	w, err := start(ctx, p.dir, p.settings)
	if err != nil {
		<-p.turns
	}
	return w, err
}

func (p *Pool) warmest() (w *Worker) {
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
	defer func() { <-p.turns }()
	if w.reset(); w.ended {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.idle, w.idle = append(p.idle, w), time.AfterFunc(idleTime, func() { p.retire(w) })
}

func (p *Pool) retire(w *Worker) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if at := slices.Index(p.idle, w); at >= 0 {
		p.idle = slices.Delete(p.idle, at, at+1)
		w.stop()
	}
}

// Close waits for the workers to be given back, and ends them.
func (p *Pool) Close() {
	for range cap(p.turns) {
		p.turns <- struct{}{}
	}
	for w := p.warmest(); w != nil; w = p.warmest() {
		w.stop()
	}
	_ = os.Remove(p.dir)
}
