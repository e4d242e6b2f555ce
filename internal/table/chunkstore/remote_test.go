package chunkstore

import (
	"context"
	"io"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/table/chunk"
)

func TestARemoteThatHangsUpIsUnavailable(t *testing.T) {
	store := New(Config{Remote: func(context.Context, TableID, *chunk.Chunk, int64, int64) (io.ReadCloser, error) {
		return nil, &url.Error{Op: "Get", Err: io.EOF}
	}})
	remote := (&file{store: store}).openRemote(t.Context())
	_, err := remote.Read(make([]byte, 1))
	require.ErrorIs(t, err, ErrRemoteUnavailable)
	_, err = remote.ReadAt(make([]byte, 1), 0)
	require.ErrorIs(t, err, ErrRemoteUnavailable)
}
