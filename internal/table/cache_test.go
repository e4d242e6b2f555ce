package table

import (
	"context"
	"io"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/table/chunk"
)

func TestAStoreThatHangsUpIsAway(t *testing.T) {
	file := remoteFile{ctx: t.Context(), table: &Table{}}
	file.table.remote = func(context.Context, *Table, *chunk.Chunk, int64, int64) (io.ReadCloser, error) {
		return nil, &url.Error{Op: "Get", Err: io.EOF}
	}
	_, err := file.Read(make([]byte, 1))
	require.ErrorIs(t, err, ErrRemoteUnavailable)
	_, err = file.ReadAt(make([]byte, 1), 0)
	require.ErrorIs(t, err, ErrRemoteUnavailable)
}
