// Package gate stands between the network and every HTTP route. A route is
// registered here or not at all, so none can miss the checks: who is calling,
// from what web page, and with how large a request. It writes the audit log.
package gate

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
)

var (
	// ErrTooLarge refuses a request whose body is over its protocol's limit.
	ErrTooLarge = failure.New(failure.Invalid, "the request's body is too large")
	// ErrReadOnly refuses a write.
	ErrReadOnly = failure.New(failure.Forbidden,
		"not allowed: Frazil is read-only: to change a table, write to its Kafka topic")
)

// Handler serves a request. If it returns an error it has written nothing, and
// the gate records that as a refusal and sends it.
type Handler func(http.ResponseWriter, *http.Request, auth.Caller) error

// Protocol is how a family of routes takes credentials and formats a refusal.
type Protocol struct {
	// Identify is called only if there is an authority.
	Identify func(*auth.Authority, *http.Request) (auth.Caller, error)
	Refuse   func(http.ResponseWriter, *http.Request, error)
	// TableOf returns the table that a request is about. By default that is its path's {table}.
	TableOf func(*http.Request) string
	// MaxBodyBytes is DefaultMaxBodyBytes if it is zero.
	MaxBodyBytes int64
	// OutlastsSession is for the routes that can end their own caller's access. Any other request ends with that.
	OutlastsSession bool
}

func (p Protocol) tableOf(r *http.Request) string {
	if p.TableOf != nil {
		return p.TableOf(r)
	}
	return r.PathValue("table")
}

// DefaultMaxBodyBytes is ample for an engine's scan report.
const DefaultMaxBodyBytes = 1 << 20

// Gate is a set of routes, and the http.Handler that serves them.
type Gate struct {
	authority *auth.Authority
	hosts     Hosts
	log       *slog.Logger
	mux       *http.ServeMux
	patterns  []string
	subdomain string
	forward   Forwarder // nil outside a cluster
	forwarded *Slots
	audited   *lru.Cache[[3]string, time.Time]
}

// New returns a gate with no routes. If authority is nil there is no
// authentication, and it answers only requests that are addressed to the hosts.
func New(authority *auth.Authority, hosts Hosts, log *slog.Logger) *Gate {
	audited, _ := lru.New[[3]string, time.Time](4096) // fails only for a size below 1
	return &Gate{authority: authority, hosts: hosts, log: log, mux: http.NewServeMux(), audited: audited}
}

// Authority returns the gate's authority, or nil if there is no authentication.
func (g *Gate) Authority() *auth.Authority { return g.authority }

// Patterns returns the pattern of every route.
func (g *Gate) Patterns() []string { return slices.Clone(g.patterns) }

// Subdomain makes every request to the host <name>.<any host> one for the routes
// under /<name>, as S3's virtual-hosted addressing does.
func (g *Gate) Subdomain(name string) { g.subdomain = name }

// host returns the request's host without the subdomain, and whether it had that.
func (g *Gate) host(r *http.Request) (string, bool) {
	if label, rest, ok := strings.Cut(r.Host, "."); ok && label != "" && strings.EqualFold(label, g.subdomain) {
		return rest, true
	}
	return r.Host, false
}

func (g *Gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if _, virtual := g.host(r); virtual {
		inner := *r
		target := *r.URL
		target.Path = "/" + g.subdomain + r.URL.Path
		target.RawPath = "/" + g.subdomain + r.URL.EscapedPath()
		inner.URL = &target
		r = &inner
	}
	g.mux.ServeHTTP(w, r)
}

// Handle adds a route for authenticated callers. It is for the handler to ask
// the caller about any table, before it looks for that table.
func (g *Gate) Handle(pattern string, p Protocol, handle Handler) {
	g.add(pattern, p, handle, func(r *http.Request) (auth.Caller, error) {
		if g.authority == nil {
			return auth.Anyone(), nil
		}
		return p.Identify(g.authority, r)
	})
}

// HandleOpen adds a route that needs no credential. Its caller has no rights.
func (g *Gate) HandleOpen(pattern string, p Protocol, handle Handler) {
	g.add(pattern, p, handle, func(*http.Request) (auth.Caller, error) { return auth.Caller{}, nil })
}

func (g *Gate) add(pattern string, p Protocol, handle Handler, identify func(*http.Request) (auth.Caller, error)) {
	if p.MaxBodyBytes == 0 {
		p.MaxBodyBytes = DefaultMaxBodyBytes
	}
	g.patterns = append(g.patterns, pattern)
	g.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Content-Type-Options", "nosniff")
		var caller auth.Caller
		err := g.screen(r, p.MaxBodyBytes)
		if err == nil {
			// The server looks at the first request's body to decide what to do
			// about the part of it that was not read, so that one stays as it is.
			r = r.WithContext(r.Context())
			r.Body = http.MaxBytesReader(w, r.Body, p.MaxBodyBytes)
			caller, err = identify(r)
		}
		if err == nil {
			err = g.answer(w, r, p, caller, handle)
		}
		if err != nil {
			g.auditRefusal(r, caller, err)
			if errors.Is(err, failure.Unavailable) {
				w.Header().Set("Retry-After", "1")
			}
			p.Refuse(w, r, err)
		}
	})
}

// screen refuses the requests that are wrong no matter who sends them.
func (g *Gate) screen(r *http.Request, maxBodyBytes int64) error {
	switch host, _ := g.host(r); {
	case g.authority == nil && !g.hosts.has(host):
		return failure.Errorf(failure.Forbidden, "not allowed: this gateway has no authentication, "+
			"and does not know itself as %.255q: add that name to --hosts", host)
	case isCrossSite(r):
		return failure.New(failure.Forbidden, "not allowed: the request came from another site's web page")
	case r.ContentLength > maxBodyBytes:
		return fmt.Errorf("%w: the limit is %d bytes", ErrTooLarge, maxBodyBytes)
	}
	return nil
}

// Status returns the HTTP status for a refusal.
func Status(err error) int {
	switch {
	case errors.Is(err, failure.Unauthenticated):
		return http.StatusUnauthorized
	case errors.Is(err, failure.Forbidden):
		return http.StatusForbidden
	case errors.Is(err, failure.Unavailable):
		return http.StatusServiceUnavailable
	case errors.Is(err, ErrTooLarge):
		return http.StatusRequestEntityTooLarge
	default:
		return http.StatusBadRequest
	}
}

// Peer returns the address at the other end of the request's connection.
// Headers such as X-Forwarded-For are not believed, because anyone can send them.
func Peer(r *http.Request) netip.Addr {
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr()
}
