package cluster

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httputil"
	"net/url"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

// pollEvery is how often a request for a table that is moving looks for it again.
const pollEvery = 100 * time.Millisecond

// route calls here if this node owns the table, and otherwise calls there with the owner. While
// they fail with table.ErrNotOwner it tries again, for up to the table's max_wait.
func (n *Node) route(
	ctx context.Context, name string, here func() error, there func(context.Context, Member) error,
) error {
	return n.routeBy(ctx, n.local.Tables.Ready, name, here, there)
}

// readiness is Tables.Ready, or Tables.ReadyToChange.
type readiness func(ctx context.Context, name string) error

// readinessFor returns what decides whether this node answers a request about a table.
func (n *Node) readinessFor(r *http.Request) readiness {
	if r.Method == http.MethodPost && slices.Contains([]string{"drop", "rename", "rebuild"}, path.Base(r.Pattern)) {
		return n.local.Tables.ReadyToChange
	}
	return n.local.Tables.Ready
}

// routeBy is route with the test of whether the table is here.
func (n *Node) routeBy(
	ctx context.Context, ready readiness, name string, here func() error, there func(context.Context, Member) error,
) error {
	name = strings.ToLower(name)
	var deadline time.Time
	for {
		triedAt := time.Now()
		err := ready(ctx, name)
		if err == nil {
			err = here()
		} else if errors.Is(err, table.ErrNotOwner) {
			err = n.membership.withOwner(ctx, name, there)
		}
		if !errors.Is(err, table.ErrNotOwner) {
			return err
		}
		// A read that waits for a backfill may outlast several moves, and has max_wait for each.
		settings := n.local.Tables.Settings(name)
		if deadline.IsZero() || settings.WaitsForBackfill && time.Since(triedAt) > settings.MaxWait {
			deadline = time.Now().Add(settings.MaxWait)
		}
		_, isFinal := errors.AsType[finalError](err)
		hasLeft := n.work.Context().Err() != nil // and so will not hear of the next owner
		if isFinal || hasLeft || time.Now().After(deadline) || ctx.Err() != nil {
			return fmt.Errorf("table %s is %w", name, err)
		}
		clock.Sleep(ctx, pollEvery)
	}
}

// finalError is an error after which a request must not be made again.
type finalError struct{ error }

func (e finalError) Unwrap() error { return e.error }

// These headers tell the owner about the client's connection, which it cannot see.
const (
	clientHeader = "Frazil-Client"
	tlsHeader    = "Frazil-Client-Tls"
)

type forwardedKey struct{}

// Forward passes a request about a table to its owner, and reports whether it
// has been answered. If not, the table is here, or nowhere. Its error means that
// the table has no owner for now.
func (n *Node) Forward(w http.ResponseWriter, r *http.Request, name string) (answered bool, err error) {
	ready := n.readinessFor(r)
	if r.Context().Value(forwardedKey{}) != nil { // the node that the client asked does the waiting
		if answered = errors.Is(ready(r.Context(), name), table.ErrNotOwner); answered {
			w.WriteHeader(http.StatusMisdirectedRequest)
		}
		return answered, nil
	}
	if ready(r.Context(), strings.ToLower(name)) == nil {
		return false, nil // its handler reads the body, when it has the memory
	}
	loan := n.Memory.Relayed.Loan()
	defer loan.Release()
	body, err := gate.ReadBody(r, loan, 1)
	if err != nil {
		return false, err
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
	err = n.routeBy(r.Context(), ready, name, func() error { return nil }, func(ctx context.Context, owner Member) error {
		err := n.proxy(w, r.WithContext(ctx), body, loan, owner)
		answered = err == nil
		return err
	})
	if errors.Is(err, table.ErrNoTable) {
		return false, nil
	}
	return answered, err
}

// proxy has written nothing if it fails. It keeps the host and the path as the
// client sent them, since an S3 signature covers both, and a loadTable answer names the host.
func (n *Node) proxy(
	w http.ResponseWriter, r *http.Request, body []byte, loan *memory.Loan, owner Member,
) (proxyErr error) {
	target, err := url.ParseRequestURI(r.RequestURI)
	if err != nil {
		return err
	}
	target.Scheme = "https"
	target.Host = owner.Address
	sender := gate.NewSender(w, gate.StallTime)
	(&httputil.ReverseProxy{
		Transport: n.peers.transport,
		Rewrite: func(p *httputil.ProxyRequest) {
			p.Out.URL = target
			p.Out.ContentLength = int64(len(body))
			p.Out.Body = nil
			if len(body) > 0 {
				p.Out.Body = io.NopCloser(bytes.NewReader(body))
			}
			p.Out.Header.Set(clientHeader, r.RemoteAddr)
			if !gate.TakesInterimAnswers(r) {
				p.Out.Header.Add("Via", "1.1 frazil") // so that the owner sends none
			}
			p.Out.Header.Set(tlsHeader, strconv.FormatBool(r.TLS != nil))
		},
		ModifyResponse: func(response *http.Response) error {
			if response.StatusCode == http.StatusMisdirectedRequest {
				return table.ErrNotOwner
			}
			clear(w.Header()) // the owner has set the same
			loan.Watch(sender.Disconnect)
			return nil
		},
		ErrorHandler: func(_ http.ResponseWriter, _ *http.Request, err error) {
			proxyErr = err
			if !errors.Is(err, table.ErrNotOwner) {
				proxyErr = fmt.Errorf("%w at %s: %w", errPeerUnreachable, owner.Address, err)
			}
		},
		ErrorLog: slog.NewLogLogger(n.Log.Handler(), slog.LevelDebug),
	}).ServeHTTP(guardedWriter{w, sender}, r)
	return proxyErr
}

// guardedWriter gives up on a client that has stopped reading.
type guardedWriter struct {
	http.ResponseWriter
	sender *gate.Sender
}

func (w guardedWriter) Write(p []byte) (int, error) { return w.sender.Write(p) }
func (w guardedWriter) FlushError() error           { return w.sender.Flush() }

// Handler answers the other nodes' calls. It gives routes the clients' requests,
// and those that a node passed on, as their clients made them.
func (n *Node) Handler(routes http.Handler) http.Handler {
	calls := n.calls()
	n.addEndingCalls(calls)
	n.local.Tables.SetPeers(n)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch client := r.Header.Get(clientHeader); {
		case !fromPeer(r):
			routes.ServeHTTP(w, r)
		case client == "":
			calls.ServeHTTP(w, r)
		default:
			r = r.WithContext(context.WithValue(r.Context(), forwardedKey{}, true))
			r.RemoteAddr = client
			if r.Header.Get(tlsHeader) != "true" {
				r.TLS = nil
			}
			routes.ServeHTTP(w, r)
		}
	})
}
