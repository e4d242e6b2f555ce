package gate

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"net"
	"net/netip"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/system/clock"
)

// The protocols that are not HTTP use the gate through the functions in this file.

const (
	// SignInTime is how long a connection may take to say who it is.
	SignInTime = 10 * time.Second
	// StallTime is how long a client may go without reading any of a stream.
	StallTime = 10 * time.Minute
)

// Serve runs handle for each connection, until the context ends or the listener
// closes. full is set for those over the limit, which it should refuse.
func (g *Gate) Serve(
	ctx context.Context, listener net.Listener, limit int, handle func(ctx context.Context, conn net.Conn, full bool),
) {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = listener.Close() })
	slots := make(chan struct{}, 2*limit) // a refusal takes a handshake too
	for {
		conn, err := listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			clock.Sleep(ctx, 100*time.Millisecond) // until a file descriptor is free
			continue
		}
		if len(slots) == cap(slots) {
			_ = conn.Close()
			continue
		}
		slots <- struct{}{}
		full := len(slots) > limit
		running.Go(func() {
			ctx, end := context.WithCancel(ctx)
			c := &connection{close: end, unbind: func() {}}
			ctx = context.WithValue(ctx, connectionKey{}, c)
			stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
			defer func() {
				c.unbind()
				stop()
				end()
				_ = conn.Close()
				<-slots
			}()
			defer g.Survive()
			handle(ctx, conn, full)
		})
	}
}

// Survive, when deferred, keeps a bug that one client meets from ending the process.
func (g *Gate) Survive() {
	if recover() != nil {
		g.log.Error("internal error: please report it", "stack", string(debug.Stack()))
	}
}

// SignIn returns the client with the id and secret. With no user, or one called
// token or default, the password is a bearer token. If ctx belongs to a connection
// from Serve, the connection closes when the caller is signed out or revoked.
func (g *Gate) SignIn(ctx context.Context, from net.Addr, user, password string) (caller auth.Caller, err error) {
	peer, _ := netip.ParseAddrPort(from.String())
	switch {
	case g.authority == nil:
		return auth.Anyone(), nil
	case (user == "" || user == "token" || user == "default") && !g.authority.Knows(user):
		caller, err = g.authority.Bearer(ctx, strings.TrimSpace(password))
	default:
		caller, err = g.authority.Login(ctx, peer.Addr(), user, password)
	}
	if err != nil {
		g.Refused(from, caller, "sign in", err)
	} else if c, ok := ctx.Value(connectionKey{}).(*connection); ok {
		c.bind(caller)
	}
	return caller, err
}

// Admit checks that the caller may read a table, and records the event or the refusal.
func (g *Gate) Admit(from net.Addr, caller auth.Caller, event, table string) error {
	err := caller.Check(auth.Read, table)
	if err != nil {
		g.Refused(from, caller, event, err)
	} else {
		g.auditSeldom(from.String(), caller, event, table)
	}
	return err
}

// Refused records a refusal.
func (g *Gate) Refused(from net.Addr, caller auth.Caller, request string, why error) {
	g.audit(from.String(), slog.LevelWarn, caller, "refused",
		slog.String("request", request), slog.String("reason", why.Error()))
}

var errStopping = failure.New(failure.Unavailable, "the gateway is stopping: try again later")

// While returns the context of a long-running request. It also ends when the
// gateway stops, or the caller's token expires, or it may no longer read the table, with that as its cause.
func While(request, gateway context.Context, caller auth.Caller, table string) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(request)
	stop := context.AfterFunc(gateway, func() { cancel(errStopping) })
	timer := time.AfterFunc(math.MaxInt64, func() { cancel(auth.ErrExpired) })
	if expires := caller.Expires(); !expires.IsZero() {
		timer.Reset(time.Until(expires))
	}
	stopWatching := caller.AfterLosingAccess(cancel, table)
	return ctx, func() {
		stopWatching()
		stop()
		timer.Stop()
		cancel(nil)
	}
}
