package main

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/table"
)

func TestEachErrorHasItsExitCode(t *testing.T) {
	for _, c := range []struct {
		err             error
		plain, detailed int
	}{
		{errors.New("a bug"), 1, 1},
		{exitError{exitUsage, errors.New("usage")}, 2, 2},
		{exitError{exitUnhealthy, errors.New("unhealthy")}, 3, 3},
		{withKafkaKind(kafka.ErrUnreachable), 1, 4},
		{withKafkaKind(fmt.Errorf("%w: %w", table.ErrNotReady, kafka.ErrDenied)), 1, 5},
		{withKafkaKind(fmt.Errorf("%w: %w", table.ErrNotReady, kafka.ErrNoTopic)), 1, 6},
		{withKafkaKind(table.ErrNotReady), 1, 1},
	} {
		require.Equal(t, c.plain, exitCode(c.err, false), c.err)
		require.Equal(t, c.detailed, exitCode(c.err, true), c.err)
	}
}

func TestEachStatusHasItsExitCode(t *testing.T) {
	for status, code := range map[int]int{400: 1, 401: 5, 403: 5, 404: 6, 409: 1, 410: 1, 500: 1, 503: 4} {
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprint(w, `{"error": "no"}`)
		}))
		_, err := call[struct{}](t.Context(), client{URL: server.URL}, http.MethodGet, "")
		server.Close()
		require.Equal(t, code, exitCode(multilineError{err}, true), status)
		require.Equal(t, exitFailure, exitCode(err, false), status)
	}
}
