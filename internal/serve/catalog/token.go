package catalog

import (
	"errors"
	"net/http"
	"strings"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/serve/gate"
)

const (
	clientCredentials = "client_credentials"
	tokenExchange     = "urn:ietf:params:oauth:grant-type:token-exchange"
	accessTokenType   = "urn:ietf:params:oauth:token-type:access_token"
)

var oauth = gate.Protocol{Refuse: refuseToken, MaxBodyBytes: 64 << 10}

var (
	errNoAuth = errors.New("this Frazil has no authentication: " +
		"connect without a credential (in DuckDB, AUTHORIZATION_TYPE 'none')")
	errBadForm   = errors.New("the request is not a URL-encoded form")
	errGrantType = errors.New("grant_type must be " + clientCredentials + " or " + tokenExchange)
	errNoSecret  = failure.New(failure.Unauthenticated,
		"not authenticated: give client_id and client_secret, in the form or as Basic")
)

// issueToken ignores scope, which engines fill with defaults of their own.
func (s *server) issueToken(w http.ResponseWriter, r *http.Request, _ auth.Caller) error {
	authority := s.gate.Authority()
	if authority == nil {
		return errNoAuth
	}
	if r.ParseForm() != nil { // its error quotes the form
		return errBadForm
	}
	caller, err := identifyApplicant(authority, r)
	if err != nil {
		return err
	}
	token, lifetime, err := authority.Token(caller)
	if err != nil {
		return err
	}
	s.gate.Audit(r, caller, "token")
	reply(w, http.StatusOK, object{
		"access_token": token, "token_type": "bearer",
		"expires_in": int64(lifetime.Seconds()), "issued_token_type": accessTokenType,
	})
	return nil
}

// identifyApplicant returns the caller who asks for a token. The form may be in the query too.
// A secret comes before a token: Java sends one beside a token that has expired.
func identifyApplicant(authority *auth.Authority, r *http.Request) (auth.Caller, error) {
	_, _, basic := r.BasicAuth()
	switch grant, secret := r.Form.Get("grant_type"), r.Form.Get("client_secret"); {
	case grant != clientCredentials && grant != tokenExchange:
		return auth.Caller{}, errGrantType
	case secret != "":
		// A + that a client did not escape arrives as a space.
		withPluses := strings.ReplaceAll(secret, " ", "+")
		return authority.Login(r.Context(), gate.Peer(r), r.Form.Get("client_id"), secret, withPluses)
	case basic:
		return gate.BearerOrBasic(authority, r)
	case grant == tokenExchange:
		return authority.Bearer(r.Context(), r.Form.Get("subject_token"))
	default:
		return auth.Caller{}, errNoSecret
	}
}

// refuseToken answers in OAuth's own form of an error.
func refuseToken(w http.ResponseWriter, _ *http.Request, why error) {
	status, code := gate.Challenge(w, why), "invalid_request"
	switch {
	case status == http.StatusUnauthorized:
		code = "invalid_client"
	case status == http.StatusServiceUnavailable:
		code = "temporarily_unavailable"
	case errors.Is(why, errGrantType):
		code = "unsupported_grant_type"
	}
	reply(w, status, object{"error": code, "error_description": why.Error()})
}
