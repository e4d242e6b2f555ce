package query

import (
	"bytes"
	"log/slog"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/auth"
)

func TestQuickQueriesBeyondTheirLinesAreCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		a := newAuditor(slog.New(slog.NewTextHandler(&log, nil)))
		record := func(name string) {
			a.recordQuick(t.Context(), &Request{Caller: auth.Anyone()}, &namedTable{table: name}, 7, "index")
		}
		for range linesPerMinute + 42 {
			record("busy")
		}
		record("other")
		require.Equal(t, linesPerMinute, strings.Count(log.String(), "table=live.busy snapshot=7 chunks=0 by=index\n"))
		require.Contains(t, log.String(), "table=live.other")
		time.Sleep(time.Minute)
		record("busy")
		require.Contains(t, log.String(), "table=live.busy snapshot=7 chunks=0 by=index unlogged=42\n")
	})
}
