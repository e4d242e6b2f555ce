package catalog

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/table"
)

func TestEachFailedLoadHasItsException(t *testing.T) {
	for _, c := range []struct {
		err       error
		status    int
		exception string
	}{
		{errors.New("a bug"), 500, "InternalServerError"},
		{table.ErrNoTable, 404, "NoSuchTableException"},
		{fmt.Errorf("%w: %w", table.ErrNoTable, kafka.ErrDenied), 404, "NoSuchTableException"},
		{fmt.Errorf("%w: %w", table.ErrNotReady, table.ErrNoTable), 404, "NoSuchTableException"},
		{table.ErrNoSnapshot, 503, "ServiceUnavailableException"},
		{table.ErrNotReady, 503, "ServiceUnavailableException"},
		{table.ErrNotOwner, 503, "ServiceUnavailableException"},
		{fmt.Errorf("%w: %w", table.ErrNotReady, kafka.ErrNoTopic), 503, "ServiceUnavailableException"},
		{fmt.Errorf("%w: %w", table.ErrNotReady, kafka.ErrDenied), 503, "ServiceUnavailableException"},
	} {
		w := httptest.NewRecorder()
		failLoad(w, "live.t", c.err)
		require.Equal(t, c.status, w.Code, c.err)
		require.Contains(t, w.Body.String(), `"type":"`+c.exception+`"`, c.err)
		require.Equal(t, c.status == 503, w.Header().Get("Retry-After") == "1", c.err)
	}
}

func TestEachRefusalHasItsException(t *testing.T) {
	for _, c := range []struct {
		err              error
		status           int
		exception, oauth string
	}{
		{errors.New("a bug"), 400, "BadRequestException", "invalid_request"},
		{errGrantType, 400, "BadRequestException", "unsupported_grant_type"},
		{errNoSecret, 401, "NotAuthorizedException", "invalid_client"},
		{auth.ErrExpired, 401, "NotAuthorizedException", "invalid_client"},
		{auth.Caller{}.Check(auth.Read, "t"), 403, "ForbiddenException", "invalid_request"},
		{table.ErrNotOwner, 503, "ServiceUnavailableException", "temporarily_unavailable"},
	} {
		w := httptest.NewRecorder()
		refuse(w, nil, c.err)
		require.Equal(t, c.status, w.Code, c.err)
		require.Contains(t, w.Body.String(), `"type":"`+c.exception+`"`, c.err)

		w = httptest.NewRecorder()
		refuseToken(w, nil, c.err)
		require.Equal(t, c.status, w.Code, c.err)
		require.Contains(t, w.Body.String(), `"error":"`+c.oauth+`"`, c.err)
	}
}
