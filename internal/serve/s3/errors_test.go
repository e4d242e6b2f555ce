package s3

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/auth/sigv4"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/serve/objects"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

func TestEachRefusalHasItsCode(t *testing.T) {
	for _, c := range []struct {
		err    error
		status int
		code   string
	}{
		{sigv4.ErrUnsigned, 403, "AccessDenied"},
		{failure.Errorf(failure.Unauthenticated, "%w", sigv4.ErrExpired), 403, "AccessDenied"},
		{auth.ErrSignedOut, 403, "AccessDenied"},
		{auth.Caller{}.Check(auth.Read, "t"), 403, "AccessDenied"},
		{gate.ErrReadOnly, 403, "AccessDenied"},
		{failure.Errorf(failure.Unauthenticated, "%w", sigv4.ErrSkewed), 403, "RequestTimeTooSkewed"},
		{sigv4.ErrMalformed, 400, "AuthorizationHeaderMalformed"},
		{failure.New(failure.Unauthenticated, "wrong secret"), 403, "SignatureDoesNotMatch"},
		{auth.ErrExpired, 400, "ExpiredToken"},
		{gate.ErrTooLarge, 400, "EntityTooLarge"},
		{table.ErrNotOwner, 503, "SlowDown"},
		{memory.ErrExhausted, 503, "SlowDown"},
	} {
		w := httptest.NewRecorder()
		refuse(w, httptest.NewRequest("GET", "/", nil), c.err)
		require.Equal(t, c.status, w.Code, c.err)
		require.Contains(t, w.Body.String(), "<Code>"+c.code+"</Code>", c.err)
	}
}

func TestEachFailedOpenHasItsCode(t *testing.T) {
	for _, c := range []struct {
		err    error
		status int
		code   string
	}{
		{errors.New("a bug"), 500, "InternalError"},
		{objects.ErrNoObject, 404, "NoSuchKey"},
		{fmt.Errorf("%w: %w", objects.ErrNoObject, table.ErrNotReady), 404, "NoSuchKey"},
		{table.ErrNotReady, 503, "SlowDown"},
		{fmt.Errorf("%w: %w", table.ErrNotReady, table.ErrNoTable), 503, "SlowDown"},
	} {
		w := httptest.NewRecorder()
		failOpen(w, httptest.NewRequest("GET", "/", nil), c.err)
		require.Equal(t, c.status, w.Code, c.err)
		require.Contains(t, w.Body.String(), "<Code>"+c.code+"</Code>", c.err)
	}
}
