//go:build cgo

package duck

import (
	"encoding/gob"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/frazil-io/frazil/internal/query/worker"
)

// Linked says whether this build has DuckDB.
const Linked = true

// Work answers the gateway's requests until the gateway exits, and returns an exit code.
func Work() int {
	// A signal to every process of a service is for the gateway, which lets queries finish.
	signal.Ignore(os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	in, out := gob.NewDecoder(os.Stdin), gob.NewEncoder(os.Stdout)
	var settings worker.Settings
	if in.Decode(&settings) != nil {
		return 1
	}
	// Both goroutines live as long as this process, and either may end it.
	go guardMemory(settings.MemoryBytes)
	requests := make(chan worker.Request)
	go func() {
		for {
			var request worker.Request
			if in.Decode(&request) != nil {
				os.Exit(0) // the gateway has gone, perhaps in the middle of a query
			}
			requests <- request
		}
	}()

	db, err := open(settings)
	for reply := (worker.Reply{}); ; reply, err = db.answer(<-requests) {
		if err != nil {
			reply = worker.Reply{Error: err.Error()}
		}
		if out.Encode(reply) != nil {
			return 1
		}
	}
}

// guardMemory ends the process once it holds well over DuckDB's limit, which
// leaves out the strings and lists that functions make. It needs Linux.
func guardMemory(limit int64) {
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
	for range time.Tick(every) {
		n, _ := statm.ReadAt(line, 0)
		if worker.PrivateBytes(line[:n]) > limit+limit/2+programBytes {
			os.Exit(worker.ExitMemory)
		}
	}
}
