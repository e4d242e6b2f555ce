package correction

import (
	"errors"
	"fmt"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// ConvertRows returns whole upserts or deletes under the next schema. None of them may be one that fails.
// The columns that the plan leaves alone are shared, and not copied.
func (c *Converter) ConvertRows(stored column.Rows) (column.Rows, error) {
	next := c.Schema()
	isKept := func(f schema.Field) bool { return !c.Rewrites(f.Source) }
	rewritten := &schema.Schema{Fields: slices.DeleteFunc(slices.Clone(next.Fields), isKept)}
	builder, read, op := column.NewBuilder(rewritten, stored.Len), c.onlyRead(stored), opOf(stored)
	for i := range stored.Len {
		row, err := c.Convert(read, i, op)
		if err != nil {
			return column.Rows{}, errors.New("a row does not convert, though it did when it was checked: " + c.Reason(err))
		}
		if !builder.Set(c.rewrittenIn(row)) {
			return column.Rows{}, fmt.Errorf("row %d does not fit the types that it was found to have", stored.Seqs()[i])
		}
		builder.End(&column.Record{}, row.Key)
	}
	built := builder.Finish()
	whole, err := stored.Cast(c.Plan.Schema)
	if err != nil {
		return column.Rows{}, err
	}
	out := column.Rows{Schema: next, Len: stored.Len, Columns: make([]arrow.Array, 0, len(whole.Columns))}
	keptAt, builtAt := 0, 0
	for place, f := range next.Fields {
		for whole.Schema.Fields[keptAt].Source != f.Source {
			keptAt++
		}
		values := whole.Columns[keptAt]
		if builtAt < len(rewritten.Fields) && rewritten.Fields[builtAt].ID == f.ID {
			values = built.Columns[builtAt]
			builtAt++
		}
		if !column.CanBeSparse(next, place) {
			values = column.Dense(f.Type, values)
		}
		out.Columns = append(out.Columns, values)
	}
	out.Columns = append(out.Columns, c.systemColumns(stored, built)...)
	return out, nil
}

// onlyRead returns the rows with only those of their own columns that the plan reads.
func (c *Converter) onlyRead(rows column.Rows) column.Rows {
	rows.Columns = slices.Clone(rows.Columns)
	for place, f := range rows.Schema.Fields {
		if !c.Reads(f) {
			rows.Columns[place] = nil
		}
	}
	return rows
}

func opOf(rows column.Rows) schema.Op {
	if rows.System(schema.OpID).(*array.String).Value(0) == schema.Delete.String() {
		return schema.Delete
	}
	return schema.Upsert
}

// systemColumns returns those of the stored rows, with the keys of the built ones, which have no headers.
func (c *Converter) systemColumns(stored, built column.Rows) []arrow.Array {
	columns := slices.Clone(stored.Columns[len(stored.Schema.Fields):])
	columns[schema.KeyID-schema.SeqID] = built.System(schema.KeyID)
	if c.AllMasks != nil {
		columns[schema.HeadersID-schema.SeqID] = built.System(schema.HeadersID)
	}
	return columns
}

// RejectRows returns the rejects for whole upserts that fail. Each has its row as JSON, unless the table is masked.
func (c *Converter) RejectRows(stored column.Rows, areSuperseded bool) (column.Rows, error) {
	prefix, read := column.RowReason, c.onlyRead(stored)
	if areSuperseded {
		prefix = column.SupersededRowReason
	}
	var row column.Value
	var text []byte
	return c.rejects(stored, func(i int) (value []byte, reason string) {
		converted, err := c.Convert(read, i, schema.Upsert)
		if err == nil {
			_, err = c.rewrittenIn(converted).Type() // as in Observe
		}
		if err != nil {
			reason = c.Reason(err)
		}
		if c.AllMasks == nil {
			row = stored.AppendRow(row[:0], i)
			spellHex(row, c.Plan.Schema.Type(), false)
			text = row.AppendJSON(text[:0])
		}
		return text, prefix + reason
	}), nil
}

// ScrubRejects returns whole rejects as a masked table keeps them. Their reasons go too, since those name fields.
func (c *Converter) ScrubRejects(stored column.Rows) (column.Rows, error) {
	return c.rejects(stored, func(int) ([]byte, string) {
		return nil, "it was rejected before the table was masked, which removed its contents and the reason"
	}), nil
}

// rejects returns a reject for each stored row, with its system columns. contents gives a value that may be nil.
func (c *Converter) rejects(stored column.Rows, contents func(i int) (value []byte, reason string)) column.Rows {
	builder, keys := column.NewBuilder(schema.Rejects, stored.Len), stored.System(schema.KeyID).(*array.String)
	for i := range stored.Len {
		value, reason := contents(i)
		builder.Set(column.RejectRow(nil, value, reason))
		var key []byte
		if keys.IsValid(i) {
			c.scratch.Bytes = c.scratch.Bytes[:0]
			key = c.hashIf(c.BeginsMasking, column.StringBytes(keys, i))
		}
		builder.End(&column.Record{}, key)
	}
	built := builder.Finish()
	built.Columns = slices.Concat(built.Columns[:len(schema.Rejects.Fields)], c.systemColumns(stored, built))
	return built
}
