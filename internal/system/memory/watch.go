package memory

import (
	"sync"
	"sync/atomic"
	"time"
)

// Watch says that from now on the loan waits for a client. Once that has lasted
// HoldTime, disconnect is called as soon as another request lacks the memory.
// It is called from another goroutine, and must make the holder release the loan.
func (l *Loan) Watch(disconnect func()) {
	if !l.Holds() || l.watch != nil {
		return
	}
	w := &watch{disconnect: disconnect}
	w.tier.Store(l.tier)
	w.mu.Lock()
	defer w.mu.Unlock()
	l.watch = w
	w.timer = time.AfterFunc(HoldTime, w.check)
}

// StopWatching undoes Watch. After it, disconnect is not called.
func (l *Loan) StopWatching() {
	if l == nil || l.watch == nil {
		return
	}
	w := l.watch
	w.mu.Lock()
	defer w.mu.Unlock()
	w.timer.Stop()
	l.watch = nil
	w.disconnect = nil
}

// watch is the part of a loan that its timer sees.
type watch struct {
	tier atomic.Pointer[tier]

	mu         sync.Mutex
	timer      *time.Timer
	disconnect func() // nil once it is stopped
}

func (w *watch) check() {
	const checkEvery = 250 * time.Millisecond
	w.mu.Lock()
	defer w.mu.Unlock()
	switch t := w.tier.Load(); {
	case w.disconnect == nil:
	case t != nil && t.isWanted():
		w.disconnect()
	default:
		w.timer.Reset(checkEvery)
	}
}
