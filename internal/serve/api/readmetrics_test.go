package api

import (
	"context"
	"testing"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/read/lookup"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table/tabletest"
)

// BenchmarkCountedLookup is package lookup's BenchmarkCachedRow, the quickest lookup, with and without its metrics.
func BenchmarkCountedLookup(b *testing.B) {
	source := tabletest.New(b, decode.Options{})
	source.Commit(tabletest.Record{Key: `{"id": 7}`, Value: `{"v": 1}`})
	plain := lookup.New(source, 64<<20, memory.Divide(memory.MinLimit, "").Serving.Readers).Lookup
	r := lookup.Request{
		Table: tabletest.Name, Keys: []lookup.Key{lookup.Key("7")}, Loan: memory.NewLender("benchmarks", 1<<20).Loan(),
	}
	nothing := func(context.Context, lookup.Request) (lookup.Answer, error) { return lookup.Answer{}, nil }
	reads := NewMetrics().Reads
	for name, find := range map[string]lookup.Func{
		"plain": plain, "counted": reads.Lookups("http", plain), "metrics alone": reads.Lookups("http", nothing),
	} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := find(b.Context(), r); err != nil {
					b.Fatal(err)
				}
				r.Loan.Release()
			}
		})
	}
}
