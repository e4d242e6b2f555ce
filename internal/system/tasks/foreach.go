package tasks

import (
	"fmt"
	"runtime/debug"
	"sync"
	"sync/atomic"
)

// ForEach calls do for each number below n, starting them in rising order, and returns when all have ended.
// It uses up to so many goroutines, of which the caller's is one. A panic in any of them reaches the caller.
func ForEach(n, workers int, do func(i int)) {
	if min(n, workers) <= 1 {
		for i := range n {
			do(i)
		}
		return
	}
	var (
		next     atomic.Int64
		panicked atomic.Value
		others   sync.WaitGroup
	)
	work := func() {
		defer func() {
			if cause := recover(); cause != nil {
				panicked.Store(fmt.Sprintf("%v\n%s", cause, debug.Stack()))
			}
		}()
		for i := int(next.Add(1)) - 1; i < n; i = int(next.Add(1)) - 1 {
			do(i)
		}
	}
	for range min(n, workers) - 1 {
		others.Go(work)
	}
	work()
	others.Wait()
	if cause := panicked.Load(); cause != nil {
		panic(cause)
	}
}
