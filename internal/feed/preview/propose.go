package preview

import (
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/schema"
)

// proposeColumns guesses the types that Debezium's events lose in JSON without schemas.
func (d *draft) proposeColumns() (proposed []ProposedColumn) {
	if decoding := d.state.Decoding; !decoding.Debezium || decoding.MongoDB || decoding.Format != "json" {
		return nil
	}
	for _, f := range d.state.Schema.Fields {
		if f.Pin != "" {
			continue
		}
		guess := debezium.GuessType(f.Source, func(yield func(column.Value) bool) { d.eachValue(f.Source, yield) })
		if guess.Type != "" {
			proposed = append(proposed, ProposedColumn{Field: f.Source, Type: guess.Type, Doubt: guess.Doubt})
		}
	}
	return proposed
}

// eachValue yields a column's value in every upsert that has the column.
func (d *draft) eachValue(source string, yield func(column.Value) bool) {
	var cell column.Value
	for _, b := range d.batches {
		rows := b.Rows[schema.Upsert]
		at := rows.Schema.Find(source)
		for i := 0; at >= 0 && i < rows.Len; i++ {
			cell = column.AppendCell(cell[:0], rows.Schema.Fields[at].Type, rows.Columns[at], i)
			if !yield(cell) {
				return
			}
		}
	}
}
