package icebergfeed

import (
	"errors"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/schema"
)

// keyPlan says how imported rows get their keys. table.Import.KeyForm stores it as JSON.
type keyPlan struct {
	IsKeyed bool `json:"keyed,omitzero"`
	// Form is nil if the setting key gives the keys, or the table needs none.
	Form decode.KeyForm `json:"form,omitzero"`
	// UsesStoredKeys is set for a table that Frazil wrote, whose rows have their canonical keys.
	UsesStoredKeys bool `json:"stored,omitzero"`
}

const (
	keyColumn = "_kafka_key"
	opColumn  = "_op"
)

var errNotLive = errors.New("it has deletes or rejects of a Frazil table. Name that table in the namespace live")

// rowMaker turns the other table's rows into rows for the decoder.
type rowMaker struct {
	keys keyPlan
	// columns are those that are imported.
	columns schema.Type
	// isFrazils is set if Frazil wrote the other table. Its system columns are left out, since the table adds its own.
	isFrazils bool
	rows      []decode.Row
}

func newRowMaker(columns schema.Type, keys keyPlan) *rowMaker {
	own := slices.DeleteFunc(slices.Clone(columns.Fields), func(f schema.Field) bool { return isSystemColumn(f.Source) })
	if len(columns.Fields)-len(own) < len(systemColumns) {
		return &rowMaker{keys: keys, columns: columns}
	}
	return &rowMaker{keys: keys, columns: schema.StructOf(own...), isFrazils: true}
}

var systemColumns = schema.New().Layout()

func isSystemColumn(name string) bool {
	return slices.ContainsFunc(systemColumns, func(f schema.Field) bool { return f.Name == name })
}

// make returns the rows, which last until the next call. numbers may be nil. It may overwrite the values.
func (m *rowMaker) make(values []column.Value, numbers []int64) ([]decode.Row, error) {
	m.rows = m.rows[:0]
	for i, v := range values {
		row := decode.Row{Value: v, Type: &m.columns, NeedsKey: m.keys.IsKeyed}
		row.Origin = column.Record{Partition: column.ImportedPartition, TimestampMillis: -1}
		if numbers != nil {
			row.Origin.Offset = numbers[i]
		}
		m.rows = append(m.rows, row)
	}
	if m.keys.Form != nil {
		m.keys.Form.SetKeys(m.rows)
	}
	for i := 0; m.isFrazils && i < len(m.rows); i++ {
		if err := m.takeSystemColumns(&m.rows[i]); err != nil {
			return nil, err
		}
	}
	return m.rows, nil
}

func (m *rowMaker) takeSystemColumns(row *decode.Row) error {
	if op := row.Value.Field(opColumn); op == nil || string(op[0].Bytes) != schema.Upsert.String() {
		return errNotLive
	}
	if key := row.Value.Field(keyColumn); key != nil && m.keys.UsesStoredKeys {
		row.Key = append([]byte{}, key[0].Bytes...)
	}
	kept := 1
	for at := 1; at < len(row.Value); {
		field := row.Value.At(at)
		if !isSystemColumn(string(field[0].Name)) {
			kept += copy(row.Value[kept:], field)
		}
		at += len(field)
	}
	row.Value = row.Value[:kept]
	row.Value.Close(0)
	return nil
}
