package cluster

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/frazil-io/frazil/internal/table"
)

// A read that waits for a table to be filled does so at the table's owner, but its client's hooks are at the node
// that was asked. So the owner sends a frame when the wait begins, and one with each report. Any other frame ends it.

// hearsWaitsHeader says that the caller knows such frames. A node of an earlier release would take one for an answer.
const hearsWaitsHeader = "Frazil-Hears-Waits"

// refusedWaitTime is how long a call goes on waiting while this node has too many waiting reads.
// It lets a small table that has just been created answer all the same.
const refusedWaitTime = 5 * time.Second

var errTooManyWaits = fmt.Errorf("the table is %w, and too many reads are already waiting for tables to be filled: "+
	"try again later", table.ErrNotReady)

// sendingWaits returns the context of a call that is being answered, whose waits are reported to the caller.
func sendingWaits[A any](r *http.Request, to reply[A]) context.Context {
	if r.Header.Get(hearsWaitsHeader) == "" {
		return r.Context()
	}
	send := func(line string) {
		_ = to.sendFrame(frame[A]{Waiting: true, Progress: line}) // if the caller has gone, the context ends
	}
	begin := func() bool {
		send("")
		return true
	}
	return table.WithWaitHooks(r.Context(), table.WaitHooks{Begin: begin, Progress: send})
}

// remoteWait passes an owner's reports of a wait to the hooks of the calling read.
type remoteWait struct {
	wait *table.Wait
	// beganAt is zero while the owner is not waiting.
	beganAt time.Time
}

// report returns an error if the read may not go on waiting.
func (w *remoteWait) report(ctx context.Context, line string) error {
	if w.beganAt.IsZero() {
		w.beganAt = time.Now()
	}
	if w.wait == nil {
		w.wait = table.BeginWait(ctx)
	}
	if w.wait == nil && time.Since(w.beganAt) > refusedWaitTime {
		return errTooManyWaits
	}
	if line != "" {
		w.wait.Report(line)
	}
	return nil
}

func (w *remoteWait) end() {
	w.wait.End()
	*w = remoteWait{}
}
