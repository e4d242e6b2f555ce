package changes_test

import (
	"fmt"
	"sync"
	"testing"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/read/changes"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table/tabletest"
)

func order(id uint64) tabletest.Record {
	const value = `{"user": "u%x", "note": "%x%x", "status": "paid", "total": %d.5, ` +
		`"to": {"city": "c%d"}, "items": [1, %d]}`
	return tabletest.Record{
		Key:   fmt.Sprintf(`{"id": %d}`, id),
		Value: fmt.Sprintf(value, id*7919, id*0x9e3779b97f4a7c15, id*0xc2b2ae3d27d4eb4f, id, id%50, id),
	}
}

// BenchmarkStreams measures streams of 200,000 rows, without their encoding: the
// first snapshot, and a commit that updates a tenth of the rows in a scattered order.
func BenchmarkStreams(b *testing.B) {
	const rows = 200_000
	source := tabletest.New(b, decode.Options{})
	commit := func(count, stride uint64) {
		records := make([]tabletest.Record, count)
		for i := range count {
			records[i] = order(i * stride % rows)
		}
		source.Commit(records...)
	}
	commit(rows, 1)
	loaded, err := source.Load(b.Context(), tabletest.Name)
	if err != nil {
		b.Fatal(err)
	}
	loaded.Release()
	from := changes.Position(fmt.Sprint(loaded.Snapshot.ID))
	commit(rows/10, 79_190)

	for _, limit := range []int64{memory.MinLimit, 2 << 30} {
		measure := func(name string, streams int, r changes.Request) {
			r.Table, r.Follow = tabletest.Name, new(false)
			b.Run(fmt.Sprintf("%dMiB/%s", limit>>20, name), func(b *testing.B) {
				stream := changes.Over(source, memory.Divide(limit, "").Serving)
				b.ReportAllocs()
				for b.Loop() {
					var running sync.WaitGroup
					for range streams {
						running.Go(func() {
							if err := stream(b.Context(), r, func(changes.Batch) error { return nil }); err != nil {
								b.Error(err)
							}
						})
					}
					running.Wait()
				}
			})
		}
		measure("snapshot", 1, changes.Request{})
		measure("32 snapshots", 32, changes.Request{})
		measure("updates", 1, changes.Request{From: from})
		measure("updates with before", 1, changes.Request{From: from, Before: true})
	}
}
