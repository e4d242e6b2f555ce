package gate_test

import (
	"bytes"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/serve/gate"
)

// A forwarder reads the body to wait for a table's owner, which may turn out to be this node.
func TestARequestThatIsNotForwardedAfterAllKeepsItsBody(t *testing.T) {
	authority := auth.New(auth.Options{
		Key: []byte("key"), Lifetime: time.Hour, Now: time.Now,
		Clients: []auth.Client{{ID: "ana", Secret: "secret", Grant: auth.Grant{Read: []string{"t"}}}},
	})
	caller, err := authority.Login(t.Context(), netip.Addr{}, "ana", "secret")
	require.NoError(t, err)
	token, _, err := authority.Token(caller)
	require.NoError(t, err)

	g := gate.New(authority, gate.Hosts{}, slog.New(slog.DiscardHandler))
	g.Forward(func(_ http.ResponseWriter, r *http.Request, _ string) (bool, error) {
		body, err := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		return false, err
	})
	protocol := gate.Protocol{
		Identify: gate.BearerOrBasic,
		Refuse:   func(_ http.ResponseWriter, _ *http.Request, why error) { t.Error(why) },
	}
	g.Handle("POST /{table}", protocol, func(w http.ResponseWriter, r *http.Request, _ auth.Caller) error {
		_, err := io.Copy(w, r.Body)
		return err
	})
	r, w := httptest.NewRequest("POST", "/t", strings.NewReader("keys")), httptest.NewRecorder()
	r.Header.Set("Authorization", "Bearer "+token)
	g.ServeHTTP(w, r)
	require.Equal(t, "keys", w.Body.String())
}
