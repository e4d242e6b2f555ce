package auth

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
)

// claims is what a token or a vended key says. Its holder can read it.
// Exactly one of Client and Subject is set.
type claims struct {
	Client string `json:"c,omitzero"`
	// Session is the number of the sign-in that this descends from.
	Session int64 `json:"p,omitzero"`
	// Subject is a user of the provider, and Groups are the user's groups that have a grant.
	Subject string   `json:"s,omitzero"`
	Groups  []string `json:"g,omitzero"`
	// Table is the only table that a vended key reads.
	Table   string `json:"t,omitzero"`
	Expires int64  `json:"e"`
}

// purpose goes into every seal, so that what was made for one use fails in another.
type purpose string

const (
	forBearer    purpose = "bearer"
	forSession   purpose = "s3 session"
	forSecretKey purpose = "s3 secret key"
	forKeyID     purpose = "s3 key id"
)

// sealedPrefix gives the format a version, and tells it from a provider's JWT.
const sealedPrefix = "frazil1_"

var encoding = base64.RawURLEncoding

func isSealed(token string) bool { return strings.HasPrefix(token, sealedPrefix) }

func (a *Authority) mac(use purpose, parts ...string) []byte {
	h := hmac.New(sha256.New, a.key)
	for _, part := range append(parts, string(use)) {
		fmt.Fprintf(h, "%d:%s", len(part), part)
	}
	return h.Sum(nil)
}

// seal takes the policy that admitted the claims' holder. With a later one, an old secret could earn a new token.
func (a *Authority) seal(p *policy, use purpose, c claims) string {
	text, _ := json.Marshal(c) // strings and numbers always encode
	basis, _ := p.basis(c)
	return sealedPrefix + encoding.EncodeToString(text) + "." + encoding.EncodeToString(a.mac(use, basis, string(text)))
}

var errBadToken = failure.New(failure.Unauthenticated,
	"not authenticated: the token is not this gateway's, or its client has changed")

// unseal accepts only the exact text that seal gives.
func (a *Authority) unseal(use purpose, token string) (Caller, error) {
	body, _, _ := strings.Cut(strings.TrimPrefix(token, sealedPrefix), ".")
	text, err := encoding.DecodeString(body)
	var c claims
	if err != nil || json.Unmarshal(text, &c) != nil {
		return Caller{}, errBadToken
	}
	p := a.policy.Load()
	if _, known := p.basis(c); !known || !hmac.Equal([]byte(token), []byte(a.seal(p, use, c))) {
		return Caller{}, errBadToken
	}
	if a.now().Unix() >= c.Expires {
		return Caller{}, ErrExpired
	}
	return a.admit(p, c)
}

// maxRenewalTime is how long tokens may be exchanged for newer ones before the secret
// is needed again. Without a bound, a stolen token would be as good as the secret.
const maxRenewalTime = 24 * time.Hour

// Token returns a new bearer token for a client, and how long it is good for.
func (a *Authority) Token(caller Caller) (string, time.Duration, error) {
	c := caller.claims
	switch {
	case c.Client == "":
		return "", 0, failure.New(failure.Unauthenticated, "not authenticated: a provider's token is renewed at the provider")
	case a.now().Sub(c.signedInAt()) > maxRenewalTime:
		return "", 0, fmt.Errorf("%w: give the client's secret again", ErrExpired)
	}
	lifetime := a.policy.Load().lifetime
	c.Expires = a.now().Add(lifetime).Unix()
	return a.seal(caller.admittedBy, forBearer, c), lifetime, nil
}

// Files is where a gateway keeps its key and its sign-outs: a table.Store.
type Files interface {
	ReadFile(name string) ([]byte, error)
	WriteFile(name string, contents []byte) error
}

const (
	keyFile  = "auth.key"
	keyBytes = 32
)

// LoadKey returns the key for Options, and makes it if there is none.
func LoadKey(files Files) ([]byte, error) {
	text, err := files.ReadFile(keyFile)
	if errors.Is(err, fs.ErrNotExist) {
		key := make([]byte, keyBytes)
		rand.Read(key)
		text = hex.AppendEncode(nil, key)
		err = files.WriteFile(keyFile, text)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", keyFile, err)
	}
	key, err := hex.DecodeString(strings.TrimSpace(string(text)))
	if err != nil || len(key) != keyBytes {
		return nil, fmt.Errorf(
			"%s in the data directory is damaged: remove it, which ends every token and vended key", keyFile)
	}
	return key, nil
}
