//go:build cgo

package duck

import (
	"encoding/gob"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"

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
	guard := &memoryGuard{limit: settings.MemoryBytes, wake: make(chan struct{}, 1)}
	go guard.run()
	go exitWithGateway()

	db, err := open(settings)
	var reply worker.Reply
	for {
		if err != nil {
			reply = worker.Reply{Error: err.Error()}
		}
		var request worker.Request
		if out.Encode(reply) != nil || in.Decode(&request) != nil {
			return 0 // the gateway has gone
		}
		guard.watch()
		reply, err = db.answer(request)
		if !reply.More { // or else DuckDB's threads work on ahead
			guard.rest()
		}
	}
}

// exitWithGateway ends the process once the gateway has closed its input, even in the middle of a query.
// It leaves the reading to the goroutine that answers, which saves each request a switch of threads.
func exitWithGateway() {
	input := []unix.PollFd{{Fd: int32(syscall.Stdin), Events: unix.POLLHUP}}
	for {
		if _, err := unix.Poll(input, -1); !errors.Is(err, unix.EINTR) {
			os.Exit(0)
		}
	}
}
