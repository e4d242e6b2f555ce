package redis

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

func TestEachErrorHasItsCode(t *testing.T) {
	for _, c := range []struct {
		err  error
		code string
	}{
		{errors.New("a bug"), "ERR"},
		{failure.New(failure.Invalid, "a mistake"), "ERR"},
		{table.ErrNoTable, "ERR"},
		{fmt.Errorf("%w: %w", table.ErrNoTable, kafka.ErrDenied), "ERR"},
		{auth.Caller{}.Check(auth.Read, "t"), "NOPERM"},
		{table.ErrNotReady, "LOADING"},
		{table.ErrNotOwner, "LOADING"},
		{fmt.Errorf("%w: %w", table.ErrNotReady, kafka.ErrDenied), "LOADING"},
		{fmt.Errorf("%w: %w", table.ErrNotReady, table.ErrNoTable), "LOADING"},
		{memory.ErrExhausted, "LOADING"},
	} {
		require.Equal(t, c.code, errorCode(c.err), c.err)
	}
}
