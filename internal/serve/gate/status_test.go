package gate

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

func TestEachRefusalHasItsStatus(t *testing.T) {
	for _, c := range []struct {
		err    error
		status int
	}{
		{errors.New("a bug"), 400},
		{failure.New(failure.Unauthenticated, "wrong secret"), 401},
		{auth.ErrExpired, 401},
		{auth.ErrSignedOut, 401},
		{errNoCredential, 401},
		{auth.Caller{}.Check(auth.Read, "t"), 403},
		{ErrReadOnly, 403},
		{ErrTooLarge, 413},
		{errStopping, 503},
		{table.ErrNotOwner, 503},
		{fmt.Errorf("%w: %w", table.ErrNotReady, table.ErrNoTable), 503},
		{memory.ErrExhausted, 503},
		{worker.ErrCrowded, 503},
	} {
		g := New(nil, Hosts{"example.com"}, slog.New(slog.DiscardHandler))
		protocol := Protocol{Refuse: func(w http.ResponseWriter, _ *http.Request, why error) { w.WriteHeader(Challenge(w, why)) }}
		g.Handle("/", protocol, func(http.ResponseWriter, *http.Request, auth.Caller) error { return c.err })
		w := httptest.NewRecorder()
		g.ServeHTTP(w, httptest.NewRequest("GET", "/", nil))
		require.Equal(t, c.status, w.Code, c.err)
		require.Equal(t, c.status == 503, w.Header().Get("Retry-After") == "1", c.err)
	}
}
