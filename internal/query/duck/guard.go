//go:build cgo

package duck

import (
	"os"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/query/worker"
)

// memoryGuard ends the process once it holds well over DuckDB's limit, which leaves out the strings
// and lists that functions make. It needs Linux. It costs an idle worker nothing.
type memoryGuard struct {
	limit      int64
	isWatching atomic.Bool
	wake       chan struct{}
}

func (g *memoryGuard) watch() {
	g.isWatching.Store(true)
	select {
	case g.wake <- struct{}{}:
	default:
	}
}

func (g *memoryGuard) rest() { g.isWatching.Store(false) }

func (g *memoryGuard) run() {
	const (
		programBytes = 128 << 20
		every        = 10 * time.Millisecond
	)
	// If the machine runs out first, the kernel should take this process and not the gateway.
	_ = os.WriteFile("/proc/self/oom_score_adj", []byte("1000"), 0)
	statm, err := os.Open("/proc/self/statm")
	if err != nil {
		return
	}
	line := make([]byte, 128)
	for range g.wake {
		for isDue := true; isDue; isDue = g.isWatching.Load() {
			time.Sleep(every)
			n, _ := statm.ReadAt(line, 0)
			if worker.PrivateBytes(line[:n]) > g.limit+g.limit/2+programBytes {
				os.Exit(worker.ExitMemory)
			}
		}
	}
}
