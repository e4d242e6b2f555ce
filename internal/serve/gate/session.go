package gate

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
)

// signOutGraceTime is how long a request has, after its session is signed out, to tell its client so.
const signOutGraceTime = time.Second

// withinSession serves a request until its caller signs out. After signOutGraceTime
// its writes fail. Its context ends at once, or after that time if the request is forwarded.
func withinSession(
	w http.ResponseWriter, r *http.Request, caller auth.Caller, forwarded bool, serve func(*http.Request),
) {
	if !caller.HasSession() {
		serve(r)
		return
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	var (
		mu     sync.Mutex
		served bool        // the connection may then have another request
		cutOff *time.Timer // nil unless the caller has signed out
	)
	defer func() {
		mu.Lock()
		defer mu.Unlock()
		served = true
		if cutOff != nil {
			cutOff.Stop()
		}
	}()
	stop := caller.AfterSignOut(func() {
		if !forwarded {
			cancel(auth.ErrSignedOut)
		}
		cutOff = time.AfterFunc(signOutGraceTime, func() {
			cancel(auth.ErrSignedOut)
			mu.Lock()
			defer mu.Unlock()
			if !served {
				_ = http.NewResponseController(w).SetWriteDeadline(time.Now())
			}
		})
	})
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

// bind closes the connection when the caller signs out, unless another signs in on it first.
func (c *connection) bind(caller auth.Caller) {
	c.unbind()
	c.unbind = caller.AfterSignOut(c.close)
}
