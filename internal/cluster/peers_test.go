package cluster

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

func TestEachErrorHasItsWireNumber(t *testing.T) {
	for _, c := range []struct {
		err       error
		number    int
		arrivesAs error
	}{
		{failure.New(failure.Invalid, "a mistake"), -1, failure.Invalid},
		{errors.New("a bug"), 0, nil},
		{failure.New(failure.Refused, "no gap"), 0, nil},
		{table.ErrNotOwner, 1, table.ErrNotOwner},
		{errPeerUnreachable, 1, table.ErrNotOwner},
		{table.ErrNotReady, 2, table.ErrNotReady},
		{fmt.Errorf("%w: %w", table.ErrNotReady, table.ErrNoTable), 2, table.ErrNotReady},
		{fmt.Errorf("%w: %w", table.ErrNotReady, memory.ErrExhausted), 2, table.ErrNotReady},
		{table.ErrNoTable, 3, table.ErrNoTable},
		{table.ErrNoSnapshot, 4, table.ErrNoSnapshot},
		{memory.ErrExhausted, 5, memory.ErrExhausted},
	} {
		f := lastFrame[string](c.err)
		require.Equal(t, c.number, f.Kind, c.err)
		require.EqualError(t, f.err(), c.err.Error())
		require.Equal(t, c.arrivesAs, errors.Unwrap(f.err()), c.err)
	}
	success, ofLaterRelease := lastFrame[string](nil), frame[string]{End: true, Kind: 99, Error: "new"}
	require.NoError(t, success.err())
	require.Equal(t, failure.Internal, failure.KindOf(ofLaterRelease.err()))
}
