package flight

import (
	"errors"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

func TestEachErrorHasItsCode(t *testing.T) {
	for _, c := range []struct {
		err  error
		code codes.Code
	}{
		{nil, codes.OK},
		{errors.New("a bug"), codes.Internal},
		{failure.New(failure.Refused, "no gap"), codes.Internal},
		{failure.New(failure.Invalid, "a mistake"), codes.InvalidArgument},
		{failure.New(failure.Unauthenticated, "wrong secret"), codes.Unauthenticated},
		{auth.ErrExpired, codes.Unauthenticated},
		{auth.ErrSignedOut, codes.Unauthenticated},
		{auth.Caller{}.Check(auth.Read, "t"), codes.PermissionDenied},
		{table.ErrNoTable, codes.NotFound},
		{fmt.Errorf("%w: %w", table.ErrNoTable, kafka.ErrDenied), codes.NotFound},
		{fmt.Errorf("%w: %w", table.ErrNotReady, table.ErrNoTable), codes.NotFound},
		{table.ErrNoSnapshot, codes.OutOfRange},
		{fmt.Errorf("%w: %w", table.ErrNotReady, table.ErrNoSnapshot), codes.OutOfRange},
		{table.ErrNotReady, codes.Unavailable},
		{fmt.Errorf("%w: %w", table.ErrNotReady, kafka.ErrDenied), codes.Unavailable},
		{memory.ErrExhausted, codes.Unavailable},
		{errNewColumns, codes.Unavailable},
	} {
		require.Equal(t, c.code, grpcstatus.Code(toStatus(c.err)), c.err)
	}
}
