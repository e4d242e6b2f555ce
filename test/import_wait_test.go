//go:build cgo

package test

import (
	"net/http"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/status"
)

func TestAnImportGivesWayUnlessAReaderWaitsForIt(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t0", 1, compacted)
	slow := b.slowDown("t0")
	settings := "mode: append, " + startFrom(oldTable(t, "n long", `{"n":7}`), "offsets: [0]")
	g := newGateway(t, b, "on_backfill: wait\n"+tableEntries("awaited", settings, "other", settings))
	var reader waitingReaders
	var reports atomic.Int32
	reader.start("a lookup", func() (string, error) {
		return fetchCounting(t.Context(), g.url+"/api/v1/tables/t0/lookup?key=600", "", http.Header{"Frazil-Progress": {"true"}}, &reports)
	}, `{"n":600}`)
	eventually(t, "the lookup waits", func() bool { return reports.Load() > 0 })

	b.topic("other", 1, nil)
	eventually(t, "the other table has started", func() bool { return g.status("other").State != status.Starting })
	b.topic("awaited", 1, nil)
	require.Equal(t, []string{"7"}, values(g.rows("live.awaited"), "n"))
	other := g.status("other")
	require.Equal(t, status.Backfilling, other.State)
	require.Zero(t, other.Rows)

	slow.isReleased.Store(true)
	require.NoError(t, reader.Wait())
	eventually(t, "the other table goes on", func() bool { return g.status("other").Rows == 1 })
}
