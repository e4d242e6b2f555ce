package auth

import (
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
)

// A session is one sign-in: the token that a client's secret got, every token
// that was renewed from it, and the S3 keys that were vended for any of them.
// All have the same number in their claims. For a provider's user, it is one token and its keys.
//
// A client's number is the time of the sign-in, in nanoseconds whose last nine
// digits are random. The first release has the time there too, in seconds, and
// refuses claims that it does not know. So each release takes the other's tokens.

// ErrSignedOut refuses a credential whose session has been signed out.
var ErrSignedOut = failure.New(failure.Unauthenticated, "not authenticated: the session was signed out: sign in again")

func newSessionNumber(now time.Time) int64 {
	return now.Truncate(time.Second).UnixNano() + rand.Int64N(int64(time.Second))
}

// signedInAt returns when the claims' client showed its secret.
func (c claims) signedInAt() time.Time {
	const mostSeconds = 1 << 40
	if c.Session < mostSeconds {
		return time.Unix(c.Session, 0)
	}
	return time.Unix(0, c.Session)
}

// providerSessionNumber hashes only a token's payload, since the rest can be encoded in other ways
// and still verify.
func providerSessionNumber(payload []byte) int64 {
	sum := sha256.Sum256(payload)
	return int64(binary.BigEndian.Uint64(sum[:]) >> 1)
}

// session identifies a session. It holds no secret, and no name.
type session struct {
	// holder is a hash of the caller's name.
	holder uint64
	number int64
}

func (c Caller) session() session {
	sum := sha256.Sum256([]byte(c.Name()))
	return session{binary.BigEndian.Uint64(sum[:]), c.claims.Session}
}

// HasSession reports whether the caller presented something that a sign-out can end.
// A sign-out cannot end a client's secret, or a key that the first release vended.
func (c Caller) HasSession() bool { return c.claims.Expires != 0 && c.claims.Session != 0 }

// AfterSignOut calls do once the caller's session is signed out, or now if it has
// been. do must return quickly, and must not sign anyone in or out. Once stop has
// returned, do is not running and will not be called.
func (c Caller) AfterSignOut(do func()) (stop func()) {
	if !c.HasSession() {
		return func() {}
	}
	return c.authority.signOuts.watch(c.session(), do)
}

// SignOut ends the caller's session on this gateway. If it returns an error that
// wraps ErrNotStored, the session has ended all the same.
func (a *Authority) SignOut(caller Caller) (SignOut, error) {
	last, lifetime := caller.Expires(), time.Duration(a.longestLifetime.Load())
	if c := caller.claims; c.Client != "" {
		// A node that has not heard of the sign-out can renew the token until then.
		if renewed := c.signedInAt().Add(maxRenewalTime + lifetime); renewed.After(last) {
			last = renewed
		}
	}
	out := SignOut{caller.session(), last.Add(lifetime).Unix() + 1} // keys outlast the token that got them
	return out, a.signOuts.addOwn(out)
}

// SignOuts returns the sessions that have been signed out.
func (a *Authority) SignOuts() *SignOuts { return a.signOuts }
