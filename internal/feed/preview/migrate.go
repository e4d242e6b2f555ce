package preview

import (
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// migrate does to a preview's rows what a table does to its own before it takes the batch: it moves
// them into the unions that have grown, and applies the masks and type overrides that a rename has
// brought to them.
func (d *draft) migrate(next column.Batch) (err error) {
	growth := column.Growth(d.state.Schema.Lineage, next.Schema.Lineage)
	if growth == nil && next.Convert == nil {
		return nil
	}
	for key, row := range d.latest {
		row = growth.Append(nil, row)
		if next.Convert != nil {
			if row, err = next.Convert(row); err != nil {
				return err
			}
		}
		d.latest[key] = row.Clone()
	}
	batches := make([]column.Batch, len(d.batches))
	for i, b := range d.batches {
		for op, rows := range b.Rows[:schema.Reject] {
			if rows.Len == 0 {
				continue
			}
			if b.Rows[op], err = rows.CastWith(next.Schema, next.Convert); err != nil {
				return err
			}
		}
		batches[i] = b
	}
	d.batches = batches
	return nil
}
