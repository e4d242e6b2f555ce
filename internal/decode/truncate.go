package decode

import "github.com/frazil-io/frazil/internal/column"

// Truncate is a record that clears a table's older rows.
type Truncate struct {
	*column.Record
}

func (r *run) truncation(*change) *Truncate { return &Truncate{Record: r.record.Record} }
