package serve_test

import (
	"math/rand/v2"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/table"
)

// BenchmarkLoadAndPlan measures what a query pays before it reads any data, with
// iceberg-go as the client: a loadTable request and a plan after ten updates, in a table of
// eight large chunks that have a tenth of their rows superseded.
func BenchmarkLoadAndPlan(b *testing.B) {
	const chunks = 8
	g, random := newGateway(b), rand.New(rand.NewPCG(7, 8))
	scattered := func(n int) (out []change) {
		for range n {
			key := random.IntN(chunks * largeRows)
			out = append(out, upserts(key, key+1)...)
		}
		return out
	}
	for i := range chunks {
		g.commit(upserts(i*largeRows, (i+1)*largeRows))
	}
	g.commit(scattered(chunks * largeRows / 10))
	g.model = model{}.clone() // the collector would spend the benchmark's time on it

	for _, warehouse := range warehouses {
		b.Run(warehouse, func(b *testing.B) {
			client := g.catalog(warehouse)
			for b.Loop() {
				b.StopTimer()
				g.commit(scattered(10))
				g.maintain()
				b.StartTimer()

				loaded, err := client.LoadTable(b.Context(), []string{table.Live.String(), "orders"})
				require.NoError(b, err)
				_, err = loaded.Scan().PlanFiles(b.Context())
				require.NoError(b, err)
			}
		})
	}
}

// BenchmarkLoad measures the largest reply: a log that lists a thousand snapshots
// of twelve partitions.
func BenchmarkLoad(b *testing.B) {
	g := newGateway(b)
	g.writer.Progress.Positions = slices.Repeat([]table.Position{{Offset: 1e9}}, 12)
	for range options.MaxSnapshots {
		g.commit(upserts(0, 1))
	}
	for b.Loop() {
		r := g.get("/v1/namespaces/log/tables/orders")
		require.Equal(b, http.StatusOK, r.status)
		b.SetBytes(int64(len(r.body)))
	}
}
