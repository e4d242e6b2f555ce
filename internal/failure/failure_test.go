package failure_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/failure"
)

func TestKindOfPrefersAnyKindToUnavailable(t *testing.T) {
	missing, busy := failure.New(failure.NotFound, "missing"), failure.New(failure.Unavailable, "busy")
	for _, c := range []struct {
		err  error
		kind failure.Kind
	}{
		{nil, failure.Internal},
		{errors.New("a bug"), failure.Internal},
		{fmt.Errorf("wrapped: %w", busy), failure.Unavailable},
		{fmt.Errorf("%w: %w", busy, missing), failure.NotFound},
		{fmt.Errorf("%w: %w", missing, busy), failure.NotFound},
		{failure.Errorf(failure.Refused, "%w", missing), failure.Refused},
	} {
		require.Equal(t, c.kind, failure.KindOf(c.err), c.err)
	}
}

func TestErrorsOfOneKindAreNotEachOther(t *testing.T) {
	first, second := failure.New(failure.Unavailable, "busy"), failure.New(failure.Unavailable, "busy")
	require.ErrorIs(t, first, failure.Unavailable)
	require.NotErrorIs(t, first, failure.NotFound)
	require.NotErrorIs(t, first, second)
}
