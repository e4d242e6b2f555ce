package cluster

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/table"
)

func TestATransferGoesOnWithAnyOwner(t *testing.T) {
	var got bytes.Buffer
	rest := &transfer{chunkRange{table: "t", id: 1, offset: 2, length: 6}, &got}
	receive := func(node string, status int, body string) error {
		return rest.receive(&http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body))}, node)
	}

	err := receive("a", http.StatusPartialContent, "23")
	require.ErrorIs(t, err, table.ErrNotOwner, "so that the owner is looked for again")
	require.NotErrorIs(t, err, io.EOF)
	require.Contains(t, rest.path(), "offset=4&length=4")

	// An owner of an earlier release knows no ranges, and says 404 for any error.
	require.ErrorContains(t, receive("b", http.StatusNotFound, "404 page not found"), "node b")
	require.NoError(t, receive("b", http.StatusOK, "0123456789"))
	require.Equal(t, "234567", got.String())
}

func TestAChunkThatTheOwnerLacksIsAReasonToTryAgain(t *testing.T) {
	header := http.Header{errorField: {`"no such chunk"`}, errorKindField: {"expired"}}
	err := retryIfGone(errorIn(header, "b", nil))
	require.ErrorIs(t, err, table.ErrNotReady)
	require.NotErrorIs(t, err, table.ErrNoChunk)
}
