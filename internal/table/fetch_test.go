package table_test

import (
	"context"
	"errors"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

// fetch reads the rows with the same seqs as some others.
func fetch(ctx context.Context, lease *table.Lease, like []row) ([]row, error) {
	seqs, got := make([]uint64, len(like)), make([]row, len(like))
	for i, r := range like {
		seqs[i] = r.Seq
	}
	decoder := column.NewRowDecoder(lease.Snapshot.Schema)
	return got, lease.Fetch(ctx, memory.Readers{}, seqs, func(at int, encoded column.EncodedRow) error {
		rows, ok := decoder.Columns([]column.EncodedRow{encoded}, nil)
		if !ok {
			return errors.New("the row does not fit its schema")
		}
		got[at] = rowsOf(rows)[0]
		return nil
	})
}
