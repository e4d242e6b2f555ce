package table_test

import (
	"testing"

	"github.com/frazil-io/frazil/internal/table"
)

func scan(t *testing.T, of *table.Table, parts []table.Part) (rows []row) {
	t.Helper()
	for read, err := range of.Scan(parts, nil) {
		if err != nil {
			t.Fatal(err)
		}
		rows = append(rows, rowsOf(read)...)
	}
	return rows
}
