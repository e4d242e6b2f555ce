package gate

import (
	"net/http"
	"net/url"
	"strings"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
)

var errNoCredential = failure.New(failure.Unauthenticated,
	"not authenticated: give a bearer token, or a client id and its secret")

// BearerOrBasic identifies a caller by the Authorization header.
func BearerOrBasic(a *auth.Authority, r *http.Request) (auth.Caller, error) {
	if id, secret, ok := r.BasicAuth(); ok {
		// OAuth wants both escaped as in a form. Go's client does that, and the engines do not.
		return a.Login(r.Context(), Peer(r), unescape(id), secret, unescape(secret))
	}
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return auth.Caller{}, errNoCredential
	}
	return a.Bearer(r.Context(), strings.TrimSpace(token))
}

func unescape(text string) string {
	if plain, err := url.QueryUnescape(text); err == nil {
		return plain
	}
	return text
}

// Challenge returns the status for a refusal, and sets the header that a 401
// must have. It never offers Basic: a browser would remember the secret, and
// send it on behalf of any page.
func Challenge(w http.ResponseWriter, err error) int {
	status := Status(err)
	if status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="frazil"`)
	}
	return status
}
