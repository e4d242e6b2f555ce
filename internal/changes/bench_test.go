package changes_test

import (
	"fmt"
	"testing"

	"github.com/frazil-io/frazil/internal/changes"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/memory"
	"github.com/frazil-io/frazil/internal/tabletest"
)

// BenchmarkSnapshot measures the first snapshot of 200,000 rows, a tenth of which are dead, without its encoding.
func BenchmarkSnapshot(b *testing.B) {
	const rows = 200_000
	source := tabletest.New(b, decode.Options{})
	for _, step := range []uint64{1, 10} {
		var records []tabletest.Record
		for id := uint64(0); id < rows; id += step {
			records = append(records, tabletest.Record{Key: fmt.Sprintf(`{"id": %d}`, id), Value: fmt.Sprintf(
				`{"user": "u%x", "note": "%x%x", "status": "paid", "total": %d.5, `+
					`"to": {"city": "c%d"}, "items": [1, %d]}`,
				id*7919, id*0x9e3779b97f4a7c15, id*0xc2b2ae3d27d4eb4f, id, id%50, id)})
		}
		source.Commit(records...)
	}
	for _, limit := range []int64{memory.MinLimit, 2 << 30} {
		b.Run(fmt.Sprint(limit>>20, "MiB"), func(b *testing.B) {
			stream := changes.Over(source, memory.Divide(limit, "").Serving)
			b.ReportAllocs()
			for b.Loop() {
				r := changes.Request{Table: tabletest.Name, Follow: new(false)}
				if err := stream(b.Context(), r, func(changes.Batch) error { return nil }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
