package ingest

import (
	"context"
	"sync"
)

// shared lets concurrent callers share one call, but never one that began
// before they arrived: its answer could be older than their question.
type shared[T any] struct {
	call func() (T, error)

	mu      sync.Mutex
	running bool
	next    *outcome[T] // of the call that begins when the running one ends
}

type outcome[T any] struct {
	done  chan struct{}
	value T
	err   error
}

func (s *shared[T]) get(ctx context.Context) (T, error) {
	s.mu.Lock()
	if s.next == nil {
		s.next = &outcome[T]{done: make(chan struct{})}
	}
	o := s.next
	if !s.running {
		s.running = true
		go s.run()
	}
	s.mu.Unlock()

	select {
	case <-o.done:
		return o.value, o.err
	case <-ctx.Done():
		var zero T
		return zero, context.Cause(ctx)
	}
}

func (s *shared[T]) run() {
	for {
		s.mu.Lock()
		o := s.next
		s.next, s.running = nil, o != nil
		s.mu.Unlock()
		if o == nil {
			return
		}
		o.value, o.err = s.call()
		close(o.done)
	}
}
