package auth

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/frazil-io/frazil/internal/failure"
)

// Provider is an OIDC provider whose signed tokens are taken as bearer tokens.
type Provider struct {
	Issuer, Audience string
	// GroupsClaim is the claim that lists a user's groups, or a path to it with
	// dots, as in realm_access.roles.
	GroupsClaim string
	Groups      map[string]Grant
	TLS         *tls.Config
	// Log is told why the provider cannot be used, which clients are not told.
	Log *slog.Logger
}

const (
	providerTimeout = 5 * time.Second
	providerEvery   = 250 * time.Millisecond
	providerBurst   = 4
)

var errProviderDown = failure.New(failure.Unavailable, "the OIDC provider does not answer: try again later")

// verifier finds the provider's keys when a token first needs them, and again
// when one is signed by a key that it does not know. Known keys keep working
// while the provider is down.
type verifier struct {
	issuer, audience string
	log              *slog.Logger
	now              func() time.Time
	transport        *providerTransport
	discovery        singleflight.Group
	tokens           atomic.Pointer[oidc.IDTokenVerifier]
}

func newVerifier(p *Provider, now func() time.Time) *verifier {
	transport := &providerTransport{pace: rate.NewLimiter(rate.Every(providerEvery), providerBurst)}
	transport.trust(p.TLS)
	return &verifier{issuer: p.Issuer, audience: p.Audience, log: p.Log, now: now, transport: transport}
}

// verify returns the claims of a token, with those of its groups that p has a grant for.
func (v *verifier) verify(ctx context.Context, raw string, p *Provider) (claims, error) {
	if isJWT := strings.Count(raw, ".") == 2; !isJWT {
		return claims{}, errBadToken
	}
	tokens, err := v.discover()
	if err != nil {
		return claims{}, errProviderDown
	}
	failures := v.transport.failures.Load()
	token, err := tokens.Verify(ctx, raw)
	switch _, expired := errors.AsType[*oidc.TokenExpiredError](err); {
	case expired:
		return claims{}, ErrExpired
	case err != nil && v.transport.failures.Load() != failures:
		v.log.Warn("cannot fetch the OIDC provider's keys", "issuer", v.issuer, "error", err)
		return claims{}, errProviderDown
	case err != nil || token.Subject == "":
		return claims{}, failure.Errorf(failure.Unauthenticated,
			"not authenticated: the token is not one that %s signed for the audience %s", v.issuer, v.audience)
	}
	var payload json.RawMessage
	_ = token.Claims(&payload) // Verify has parsed it
	groups := slices.DeleteFunc(claimValues(payload, p.GroupsClaim), func(group string) bool {
		_, granted := p.Groups[group]
		return !granted
	})
	return claims{
		Subject: token.Subject, Groups: groups, Session: providerSessionNumber(payload), Expires: token.Expiry.Unix(),
	}, nil
}

func (v *verifier) discover() (*oidc.IDTokenVerifier, error) {
	if tokens := v.tokens.Load(); tokens != nil {
		return tokens, nil
	}
	_, err, _ := v.discovery.Do("", func() (any, error) {
		ctx := oidc.ClientContext(context.Background(), &http.Client{Transport: v.transport, Timeout: providerTimeout})
		provider, err := oidc.NewProvider(ctx, v.issuer)
		if err != nil {
			v.log.Warn("cannot use the OIDC provider", "issuer", v.issuer, "error", err)
			return nil, err
		}
		v.tokens.Store(provider.Verifier(&oidc.Config{ClientID: v.audience, Now: v.now}))
		return nil, nil
	})
	return v.tokens.Load(), err
}

// claimValues returns the name, or the list of names, in a claim. A claim's own
// name may have dots too, as a URL does.
func claimValues(object json.RawMessage, path string) []string {
	var fields map[string]json.RawMessage
	if json.Unmarshal(object, &fields) != nil {
		return nil
	}
	value, found := fields[path]
	if outer, rest, nested := strings.Cut(path, "."); !found && nested {
		return claimValues(fields[outer], rest)
	}
	var name string
	if json.Unmarshal(value, &name) == nil {
		return []string{name}
	}
	var names []string
	if json.Unmarshal(value, &names) != nil {
		return nil
	}
	return names
}

// providerTransport carries requests to the provider. Anyone can cause one, with a
// token that names an unknown key, so they are rate-limited.
type providerTransport struct {
	next     atomic.Pointer[http.Transport]
	pace     *rate.Limiter
	failures atomic.Int64
}

// trust gives later requests these TLS settings.
func (t *providerTransport) trust(secure *tls.Config) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.TLSClientConfig = secure
	if last := t.next.Swap(transport); last != nil {
		last.CloseIdleConnections()
	}
}

func (t *providerTransport) RoundTrip(r *http.Request) (response *http.Response, err error) {
	if err = t.pace.Wait(r.Context()); err == nil {
		response, err = t.next.Load().RoundTrip(r)
	}
	if err != nil || response.StatusCode >= http.StatusBadRequest {
		t.failures.Add(1)
	}
	return response, err
}
