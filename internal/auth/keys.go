package auth

import (
	"context"
	"encoding/base32"
	"encoding/hex"
	"net/netip"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/auth/sigv4"
	"github.com/frazil-io/frazil/internal/failure"
)

// Keys are temporary S3 credentials that read one table.
type Keys struct {
	ID, Secret, SessionToken string
	Expires                  time.Time
}

// Vend issues keys for a table that the caller may read. The session token
// holds the claims, and the other two are derived from it.
func (a *Authority) Vend(caller Caller, table string) Keys {
	c := caller.claims
	c.Table = strings.ToLower(table)
	c.Expires = a.now().Add(a.policy.Load().lifetime).Unix()
	token := a.seal(caller.admittedBy, forSession, c)
	id, secret := a.derive(token)
	return Keys{ID: id, Secret: secret, SessionToken: token, Expires: time.Unix(c.Expires, 0)}
}

// derive gives keys of the same lengths as AWS's, which some clients check.
func (a *Authority) derive(sessionToken string) (id, secret string) {
	return "FRZL" + base32.StdEncoding.EncodeToString(a.mac(forKeyID, sessionToken))[:16],
		hex.EncodeToString(a.mac(forSecretKey, sessionToken))[:40]
}

// Signed returns who signed a request. With a session token that is the holder
// of vended keys. Without one it is a client, whose id and secret are its static keys.
// The error for a signature's time wraps one of sigv4's.
func (a *Authority) Signed(ctx context.Context, from netip.Addr, s sigv4.Signature) (Caller, error) {
	if err := s.CheckTime(a.now()); err != nil {
		return Caller{}, failure.Errorf(failure.Unauthenticated, "not authenticated: %w", err)
	}
	if s.SessionToken == "" {
		return a.checkSecret(ctx, from, s.KeyID, s.MadeWith)
	}
	if id, secret := a.derive(s.SessionToken); s.KeyID != id || !s.MadeWith(secret) {
		return Caller{}, failure.New(failure.Unauthenticated,
			"not authenticated: the signature does not match the vended keys")
	}
	return a.unseal(forSession, s.SessionToken)
}
