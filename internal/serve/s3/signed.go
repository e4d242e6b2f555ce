package s3

import (
	"errors"
	"net/http"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/auth/sigv4"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/serve/gate"
)

func identify(a *auth.Authority, r *http.Request) (auth.Caller, error) {
	signature, err := sigv4.Parse(r)
	if err != nil {
		return auth.Caller{}, err
	}
	return a.Signed(r.Context(), gate.Peer(r), signature)
}

// refuse answers as S3 does, because SDKs choose by the code whether to renew
// their keys, correct their clock or try again.
func refuse(w http.ResponseWriter, r *http.Request, why error) {
	status, code := http.StatusForbidden, "AccessDenied"
	switch {
	case errors.Is(why, sigv4.ErrExpired), errors.Is(why, auth.ErrSignedOut):
	case errors.Is(why, sigv4.ErrSkewed):
		code = "RequestTimeTooSkewed"
	case errors.Is(why, sigv4.ErrMalformed):
		status, code = http.StatusBadRequest, "AuthorizationHeaderMalformed"
	case errors.Is(why, auth.ErrExpired):
		status, code = http.StatusBadRequest, "ExpiredToken"
	case errors.Is(why, failure.Unauthenticated):
		code = "SignatureDoesNotMatch"
	case errors.Is(why, failure.Unavailable):
		status, code = http.StatusServiceUnavailable, "SlowDown"
	case errors.Is(why, gate.ErrTooLarge):
		status, code = http.StatusBadRequest, "EntityTooLarge"
	}
	fail(w, r, status, code, why.Error())
}
