package gate

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
)

// graceTime is how long a request has, after its caller has lost access, to tell its client so.
const graceTime = time.Second

// whileAllowed serves a request until its caller is signed out or revoked, or loses the right to read the table
// that the request is about. After graceTime its writes fail. Its context ends at once, or after that time if
// the request is forwarded.
func whileAllowed(
	w http.ResponseWriter, r *http.Request, caller auth.Caller, table string, forwarded bool, serve func(*http.Request),
) {
	if caller.Name() == "" {
		serve(r)
		return
	}
	var reading []string
	if table != "" && caller.May(auth.Read, table) {
		reading = []string{table}
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	var (
		mu     sync.Mutex
		served bool        // the connection may then have another request
		cutOff *time.Timer // nil unless the caller has lost access
	)
	defer func() {
		mu.Lock()
		defer mu.Unlock()
		served = true
		if cutOff != nil {
			cutOff.Stop()
		}
	}()
	stop := caller.AfterLosingAccess(func(why error) {
		if !forwarded {
			cancel(why)
		}
		cutOff = time.AfterFunc(graceTime, func() {
			cancel(why)
			mu.Lock()
			defer mu.Unlock()
			if !served {
				_ = http.NewResponseController(w).SetWriteDeadline(time.Now())
			}
		})
	}, reading...)
	defer stop()
	serve(r.WithContext(ctx))
}

// connection is what the gate knows of a connection that Serve accepted. It is in that connection's context.
type connection struct {
	close context.CancelFunc
	// unbind undoes the last bind.
	unbind func()
}

type connectionKey struct{}

// bind closes the connection when the caller is signed out or revoked, unless another signs in on it first.
func (c *connection) bind(caller auth.Caller) {
	c.unbind()
	c.unbind = caller.AfterLosingAccess(func(error) { c.close() })
}
