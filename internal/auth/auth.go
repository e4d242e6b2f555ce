// Package auth decides who may read what, for every protocol.
//
// A protocol turns what a client presents into a Caller, with Login, Bearer
// or Signed, and asks that Caller before it looks for a table. So a refusal
// costs no work, and is the same whether or not the table exists.
//
// Nothing is stored for a token or a key. Each names its holder and is sealed, that is,
// signed with an HMAC. It gets its rights from the settings whenever it is used. Only a
// session that was signed out is remembered, until its credentials would have expired.
//
// No error of this package holds a credential, or any part of one.
package auth

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
)

// ErrExpired asks for the credential to be renewed. S3's protocol has a code of its own for that.
var ErrExpired = failure.New(failure.Unauthenticated, "the credential has expired")

// Client is a program or a person that holds a secret.
type Client struct {
	ID, Secret string
	Grant      Grant
}

// Options are the settings of an Authority.
type Options struct {
	// Key seals tokens and keys. Gateways that share it honour each other's.
	Key     []byte
	Clients []Client
	// Provider is nil if no OIDC provider is trusted.
	Provider *Provider
	// Lifetime is how long a token or a vended key is good for.
	Lifetime time.Duration
	Now      func() time.Time
}

// Authority knows the clients and their grants. It is safe for concurrent use.
type Authority struct {
	key      []byte
	now      func() time.Time
	guesses  *pacer
	signOuts *SignOuts

	policy   atomic.Pointer[policy]
	watchers policyWatchers
	// longestLifetime is the longest that any policy has had, in nanoseconds.
	longestLifetime atomic.Int64
}

// New returns an authority that denies whatever the options do not grant.
// It does not call the provider, which may be down.
func New(o Options) *Authority {
	a := &Authority{key: o.Key, now: o.Now, guesses: newPacer(o.Now), signOuts: newSignOuts(o.Now)}
	a.watchers.checks = map[*func()]bool{}
	a.Reconfigure(o)
	return a
}

var errWrongSecret = failure.New(failure.Unauthenticated, "not authenticated: unknown client id, or wrong secret")

// Login returns the client with the id, if its secret is one of the candidates. There may be
// several, since clients differ in how they escape a secret. from is the address that the attempt came from.
func (a *Authority) Login(ctx context.Context, from netip.Addr, id string, candidates ...string) (Caller, error) {
	return a.checkSecret(ctx, from, id, func(secret string) bool {
		want := sha256.Sum256([]byte(secret))
		found := 0 // hashed, so that its length does not show
		for _, candidate := range candidates {
			got := sha256.Sum256([]byte(candidate))
			found |= subtle.ConstantTimeCompare(want[:], got[:])
		}
		return found == 1
	})
}

// Knows reports whether there is a client with the id.
func (a *Authority) Knows(id string) bool {
	_, known := a.policy.Load().clients[id]
	return known
}

// checkSecret is the only place that compares a client's secret, so that every guess is rate-limited.
func (a *Authority) checkSecret(
	ctx context.Context, from netip.Addr, id string, matches func(secret string) bool,
) (Caller, error) {
	p := a.policy.Load()
	client, known := p.clients[id]
	right := matches(client.Secret) && known
	if err := a.guesses.wait(ctx, from, client.ID, right); err != nil {
		return Caller{}, err
	}
	if !right {
		return Caller{}, errWrongSecret
	}
	return a.admit(p, claims{Client: id, Session: newSessionNumber(a.now())})
}

// Bearer returns the holder of a token, from Token or from the provider.
func (a *Authority) Bearer(ctx context.Context, token string) (Caller, error) {
	if p := a.policy.Load(); p.provider != nil && !isSealed(token) {
		c, err := p.verifier.verify(ctx, token, p.provider)
		if err != nil {
			return Caller{}, err
		}
		return a.admit(p, c)
	}
	return a.unseal(forBearer, token)
}

// admit returns the holder of claims that were checked against the policy, unless their session has ended.
func (a *Authority) admit(p *policy, c claims) (Caller, error) {
	caller := Caller{claims: c, authority: a, admittedBy: p}
	switch {
	case caller.HasSession() && a.signOuts.has(caller.session()):
		return Caller{}, ErrSignedOut
	case caller.isRevoked():
		return Caller{}, ErrRevoked
	}
	return caller, nil
}
