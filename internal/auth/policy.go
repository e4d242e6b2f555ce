package auth

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
)

// ErrRevoked ends what a caller has open, once the secret or the provider that admitted it is no longer valid.
var ErrRevoked = failure.New(failure.Unauthenticated,
	"not authenticated: the client was removed, or its secret or provider has changed: sign in again")

// policy is one version of the settings of an authority. It never changes.
type policy struct {
	clients  map[string]Client
	lifetime time.Duration
	// provider and verifier are nil if no provider is trusted.
	provider *Provider
	verifier *verifier
}

// basis returns what the claims rest on: the client's secret, or the provider's
// settings. It is part of their seal, so a change to it ends them.
func (p *policy) basis(c claims) (string, bool) {
	if c.Subject == "" {
		client, ok := p.clients[c.Client]
		return client.Secret, ok
	}
	if p.provider == nil {
		return "", false
	}
	return strings.Join([]string{p.provider.Issuer, p.provider.Audience, p.provider.GroupsClaim}, "\x00"), true
}

// anyGrant reports whether one of the grants that the policy has for the claims passes the test.
func (p *policy) anyGrant(c claims, test func(Grant) bool) bool {
	if c.Subject == "" {
		return test(p.clients[c.Client].Grant)
	}
	return slices.ContainsFunc(c.Groups, func(group string) bool { return test(p.provider.Groups[group]) })
}

// Reconfigure replaces the clients, the provider and the lifetime of new tokens. It ignores the key and the clock.
// Every Caller has its new rights at once, and those that lose access are told before it returns.
// Calls of it must not overlap.
func (a *Authority) Reconfigure(o Options) {
	next := &policy{clients: map[string]Client{}, lifetime: o.Lifetime, provider: o.Provider}
	for _, c := range o.Clients {
		next.clients[c.ID] = c
	}
	if o.Provider != nil {
		next.verifier = a.verifierFor(o.Provider)
	}
	// Credentials that were issued under an earlier lifetime keep it, and a sign-out has to outlast them.
	a.longestLifetime.Store(max(a.longestLifetime.Load(), int64(o.Lifetime)))
	a.policy.Store(next)
	a.watchers.checkAll()
}

// verifierFor keeps the provider's keys if it can, since the provider may be down.
func (a *Authority) verifierFor(p *Provider) *verifier {
	if last := a.policy.Load(); last != nil && last.verifier != nil {
		if v := last.verifier; v.issuer == p.Issuer && v.audience == p.Audience {
			v.transport.trust(p.TLS)
			return v
		}
	}
	return newVerifier(p, a.now)
}

// currentPolicy returns the policy that gives the caller its rights now, or nil if it has been revoked.
func (c Caller) currentPolicy() *policy {
	if c.authority == nil {
		return nil
	}
	current := c.authority.policy.Load()
	if current == c.admittedBy {
		return current
	}
	was, _ := c.admittedBy.basis(c.claims)
	if is, known := current.basis(c.claims); !known || is != was {
		return nil
	}
	return current
}

func (c Caller) isRevoked() bool { return c.authority != nil && c.currentPolicy() == nil }

// AfterLosingAccess calls do once the caller is signed out or revoked, or may not read one of the tables.
// That may be now. do is called at most once. It must return quickly, and must not use the authority.
// Once stop has returned, do is not running and will not be called.
func (c Caller) AfterLosingAccess(do func(why error), tables ...string) (stop func()) {
	if c.authority == nil {
		return func() {}
	}
	var once sync.Once
	lose := func(why error) { once.Do(func() { do(why) }) }
	stopForSignOut := c.AfterSignOut(func() { lose(ErrSignedOut) })
	stopForPolicy := c.authority.watchers.add(func() {
		if c.isRevoked() {
			lose(ErrRevoked)
		}
		for _, table := range tables {
			if err := c.Check(Read, table); err != nil {
				lose(err)
			}
		}
	})
	return func() {
		stopForSignOut()
		stopForPolicy()
	}
}

// policyWatchers holds a check for each open request and connection, to run whenever the policy changes.
type policyWatchers struct {
	mu     sync.Mutex
	checks map[*func()]bool
}

// add also runs the check now, since the policy may have changed after its caller was admitted.
func (w *policyWatchers) add(check func()) (remove func()) {
	w.mu.Lock()
	w.checks[&check] = true
	w.mu.Unlock()
	check()
	return func() {
		w.mu.Lock()
		defer w.mu.Unlock()
		delete(w.checks, &check)
	}
}

func (w *policyWatchers) checkAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for check := range w.checks {
		(*check)()
	}
}
