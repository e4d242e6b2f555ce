package sourcetest

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
)

// Large returns a table with the ids from 0, in one file with one row group. Equality deletes remove the first of them.
func Large(t testing.TB, rows, deleted int) *Table {
	t.Helper()
	o := New(t, "2", Columns(t, "id long, customer string, status string, total double, at timestamptz, note string"))
	o.Change(func(x *table.Transaction) error {
		return x.SetProperties(iceberg.Properties{
			table.ParquetRowGroupLimitKey: fmt.Sprint(rows), table.ParquetRowGroupSizeBytesKey: "4000000000",
			table.WriteTargetFileSizeBytesKey: "4000000000",
		})
	})
	random := rand.New(rand.NewPCG(1, 2))
	builder := array.NewRecordBuilder(memory.DefaultAllocator, o.Batch(o.Schema()).Schema())
	for id := range int64(rows) {
		builder.Field(0).(*array.Int64Builder).Append(id)
		builder.Field(1).(*array.StringBuilder).Append(fmt.Sprint("customer-", random.IntN(100_000)))
		builder.Field(2).(*array.StringBuilder).Append([]string{"placed", "paid", "shipped"}[id%3])
		builder.Field(3).(*array.Float64Builder).Append(random.Float64())
		builder.Field(4).(*array.TimestampBuilder).Append(arrow.Timestamp(id * 1e6))
		note := fmt.Sprintf("%x%x%x", random.Uint64(), random.Uint64(), random.Uint64())
		builder.Field(5).(*array.StringBuilder).Append(note)
	}
	batch := builder.NewRecordBatch()
	o.insertBatch(batch)

	ids := array.NewRecordBatch(arrow.NewSchema(batch.Schema().Fields()[:1], nil), batch.Columns()[:1], batch.NumRows())
	deletes := func(yield func(arrow.RecordBatch, error) bool) { yield(ids.NewSlice(0, int64(deleted)), nil) }
	o.Change(func(x *table.Transaction) error { return x.CommitEqualityDeletes(t.Context(), []int{1}, deletes, nil) })
	require.Len(t, o.DataFiles(), 1)
	return o
}
