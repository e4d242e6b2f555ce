package api

import (
	"errors"
	"fmt"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

func TestEachErrorHasItsStatus(t *testing.T) {
	for _, c := range []struct {
		err    error
		status int
	}{
		{errors.New("a bug"), 500},
		{kafka.ErrUnreachable, 500},
		{failure.New(failure.Invalid, "a mistake"), 400},
		{query.ErrTooLong, 400},
		{failure.New(failure.Refused, "no gap"), 409},
		{auth.ErrExpired, 401},
		{auth.ErrSignedOut, 401},
		{auth.Caller{}.Check(auth.Read, "t"), 403},
		{table.ErrNoTable, 404},
		{fmt.Errorf("%w: %w", table.ErrNoTable, kafka.ErrDenied), 404},
		{fmt.Errorf("%w: %w", table.ErrNotReady, table.ErrNoTable), 404},
		{table.ErrNoSnapshot, 410},
		{fmt.Errorf("%w: %w", table.ErrNotReady, table.ErrNoSnapshot), 410},
		{table.ErrNotReady, 503},
		{table.ErrNotOwner, 503},
		{fmt.Errorf("%w: %w", table.ErrNotReady, kafka.ErrNoTopic), 503},
		{fmt.Errorf("%w: %w", table.ErrNotReady, kafka.ErrDenied), 503},
		{memory.ErrExhausted, 503},
		{worker.ErrCrowded, 503},
		{auth.ErrNotStored, 503},
	} {
		w := httptest.NewRecorder()
		Fail(w, c.err)
		require.Equal(t, c.status, w.Code, c.err)
		require.Equal(t, c.status == 503, w.Header().Get("Retry-After") == "1", c.err)
		require.Equal(t, c.status == 401, w.Header().Get("WWW-Authenticate") != "", c.err)
	}
}
