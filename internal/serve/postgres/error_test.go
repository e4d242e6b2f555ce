package postgres

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
)

func TestEachErrorHasItsSQLState(t *testing.T) {
	for _, c := range []struct {
		err   error
		state string
	}{
		{errors.New("a bug"), "XX000"},
		{failure.New(failure.Refused, "with no code"), "XX000"},
		{failure.New(failure.Invalid, "with no code"), "XX000"},
		{query.WithCode(query.DuplicateTable, failure.New(failure.Refused, "it exists")), "42P07"},
		{query.ErrTooLong, "54000"},
		{errNewColumns, "0A000"},
		{failure.New(failure.Unauthenticated, "wrong secret"), "28P01"},
		{auth.ErrExpired, "28P01"},
		{auth.Caller{}.Check(auth.Read, "t"), "42501"},
		{table.ErrNoTable, "42P01"},
		{fmt.Errorf("%w: %w", table.ErrNoTable, kafka.ErrDenied), "42P01"},
		{fmt.Errorf("%w: %w", table.ErrNotReady, table.ErrNoTable), "42P01"},
		{table.ErrNoSnapshot, "72000"},
		{fmt.Errorf("%w: %w", table.ErrNotReady, table.ErrNoSnapshot), "72000"},
		{table.ErrNotReady, "57P03"},
		{fmt.Errorf("%w: %w", table.ErrNotReady, kafka.ErrDenied), "57P03"},
		{worker.ErrCrowded, "57P03"},
	} {
		response := errorResponse("ERROR", c.err)
		require.Equal(t, c.state, response.Code, c.err)
		require.Equal(t, errors.Is(c.err, errNewColumns), response.Routine == "RevalidateCachedQuery", c.err)
	}
}
