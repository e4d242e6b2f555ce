package bucket

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Each client takes all of the contents from its reader at once, and then sends for longer than the timeout.
// The server is in this process, so a busy machine holds up the looks at an upload as much as its bytes.
func TestASlowUploadFinishesAndADeadOneEnds(t *testing.T) {
	const (
		timeout = 2 * time.Second
		size    = 3 << 20
		step    = 32 << 10
		pause   = 3 * timeout / 2 / (size / step)
	)
	contents, ended := make([]byte, size), make(chan struct{})
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		for err := error(nil); err == nil; time.Sleep(pause) {
			_, err = io.CopyN(io.Discard, r.Body, step)
			if strings.Contains(r.URL.String(), "dead") {
				<-ended
			}
		}
		if r.Header.Get("x-ms-version") != "" {
			w.WriteHeader(http.StatusCreated)
		} else if r.Method == http.MethodPost {
			_, _ = io.WriteString(w, "{}") // GCS describes the object
		}
	}))
	server.Config.ConnState = func(conn net.Conn, _ http.ConnState) {
		_ = conn.(*net.TCPConn).SetReadBuffer(2 * step) // or loopback would take it all at once
	}
	server.Start()
	defer server.Close()
	defer close(ended)

	var (
		uploads sync.WaitGroup
		results sync.Map
	)
	for _, scheme := range []string{"s3", "gs", "abfss"} {
		b := WithStallTimeout(openStandIn(t, scheme, server), timeout)
		uploads.Go(func() { results.Store(scheme+" put", b.Put(t.Context(), "slow", bytes.NewReader(contents))) })
		uploads.Go(func() { results.Store(scheme+" create", b.Create(t.Context(), "slow", contents)) })
		uploads.Go(func() { results.Store(scheme+" dead", b.Put(t.Context(), "dead", bytes.NewReader(contents))) })
	}
	uploads.Wait()
	for name, result := range results.Range {
		err, _ := result.(error)
		if strings.HasSuffix(name.(string), "dead") {
			require.ErrorIs(t, err, ErrStalled, name)
		} else {
			require.NoError(t, err, name)
		}
	}
}
