package correction

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/mask"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

var (
	errNoKeyValue = errors.New("key names it, but the row has no value for it")
	errNullKey    = errors.New("its key is null, but the table is keyed: name the key's columns in key")
	errNoOrder    = errors.New("order_by names it, but its value has no order")
)

// Converter applies a plan to one row at a time. It belongs to one goroutine.
//
// Some types depend on the values, as that of parsed JSON does. So first give Observe every row, and
// only then use Schema, and the methods that convert whole batches.
type Converter struct {
	*Plan
	scratch plan.Scratch
	context override.Context
	// masker applies the new masks, and hasher hashes keys. Either may be nil.
	masker, hasher *mask.Masker
	columns        columnTypes

	stored, parsed, picked, keyColumns, masked, converted column.Value
	key                                                   []byte
}

// NewConverter returns a converter that has observed no row.
func (p *Plan) NewConverter() *Converter {
	c := &Converter{Plan: p, scratch: plan.Scratch{LenientJSON: true}, columns: newColumnTypes(p)}
	c.context = override.Context{Scratch: &c.scratch, BareDebezium: p.BareDebezium}
	c.masker, c.hasher = p.NewMasks.Masker(&c.scratch), p.AllMasks.Masker(&c.scratch)
	if p.MasksText {
		c.masker.ParsesText = true
	}
	return c
}

// Row is what a stored row becomes. It lasts until the converter's next call.
type Row struct {
	// Values is a struct of the columns that the plan reads.
	Values column.Value
	// Key is the canonical key, or nil.
	Key []byte
}

// Convert converts row i. The rows must have the columns that the plan reads, and no others.
// A delete never fails, since that would leave its row in the table: it loses what does not convert.
func (c *Converter) Convert(rows column.Rows, i int, op schema.Op) (Row, error) {
	c.scratch.Bytes = c.scratch.Bytes[:0]
	c.stored = rows.AppendRow(c.stored[:0], i)
	parsed, err := c.parseJSON(c.stored)
	key, keyErr := c.keyOf(parsed, rows.System(schema.KeyID).(*array.String), i)
	var values column.Value
	if err == nil {
		values, err = c.convertValues(parsed)
	}
	if op == schema.Delete {
		if err != nil {
			values = column.Value{{Kind: schema.Struct}}
		}
		return Row{values, key}, nil
	}
	if err == nil {
		err = keyErr
	}
	if err == nil {
		err = c.checkOrder(values)
	}
	return Row{values, key}, err
}

// parseJSON parses the text of the columns whose type has become json. After an error it returns the row as it was.
func (c *Converter) parseJSON(row column.Value) (_ column.Value, err error) {
	if !c.Overrides.ParsesJSON() {
		return row, nil
	}
	c.parsed = append(c.parsed[:0], row[0])
	for field := range row.Parts() {
		name := string(field[0].Name)
		if !slices.Contains(c.Retyped, name) {
			c.parsed = append(c.parsed, field...)
			continue
		}
		c.parsed, err = override.JSONParser{Scratch: &c.scratch}.Append(c.parsed, field, c.Overrides.Within(name))
		if err != nil {
			return row, plan.In(field[0].Name, err)
		}
	}
	c.parsed.Close(0)
	return c.parsed, nil
}

func (c *Converter) convertValues(row column.Value) (_ column.Value, err error) {
	if c.masker != nil {
		if c.masked, err = c.masker.Apply(c.masked[:0], row, nil); err != nil {
			return nil, err
		}
		row = c.masked
	}
	c.converted, err = c.Overrides.Apply(c.converted[:0], row, c.context)
	return c.converted, err
}

// keyOf returns the canonical key of a row that has not been masked yet. It is nil after an error.
func (c *Converter) keyOf(row column.Value, stored *array.String, i int) ([]byte, error) {
	switch {
	case c.Key != nil:
		if err := c.makeKey(row); err != nil {
			return nil, err
		}
		return c.hashIf(c.hasher != nil, c.key), nil
	case stored.IsValid(i):
		return c.hashIf(c.BeginsMasking, column.StringBytes(stored, i)), nil
	case c.Resolution == FirstKeys && !c.Decoding.HoldsEvents():
		return nil, errNullKey
	default:
		return nil, nil
	}
}

func (c *Converter) hashIf(isHashed bool, key []byte) []byte {
	if isHashed {
		return c.hasher.Hash(key)
	}
	return key
}

// makeKey sets c.key from the row's key columns.
func (c *Converter) makeKey(row column.Value) (err error) {
	c.picked = append(c.picked[:0], column.Node{Kind: schema.Struct})
	for _, name := range c.Key {
		v := row.Field(name)
		if v == nil || v[0].Kind == schema.Null {
			return plan.In([]byte(name), errNoKeyValue)
		}
		c.picked = append(c.picked, v...)
	}
	for _, name := range c.SourceKey {
		c.picked = append(c.picked, row.Field(name)...)
	}
	c.picked.Close(0)
	if c.keyColumns, err = c.Overrides.Apply(c.keyColumns[:0], c.picked, c.context); err != nil {
		return err
	}
	var ok bool
	if c.key, ok = canonical.Append(c.key[:0], c.keyColumns, &c.scratch); !ok {
		return column.ErrRepeatedField
	}
	return nil
}

func (c *Converter) checkOrder(values column.Value) error {
	if c.OrderBy == "" {
		return nil
	}
	if v := values.Field(c.OrderBy); v != nil && v[0].Kind != schema.Null {
		if _, ok := v[0].Order(); !ok {
			return plan.In([]byte(c.OrderBy), errNoOrder)
		}
	}
	return nil
}

// Order returns a converted upsert's value of order_by, as the key index will read it from the column.
func (c *Converter) Order(row Row) (order int64, ok bool) {
	if c.OrderBy == "" {
		return 0, false
	}
	v := row.Values.Field(c.OrderBy)
	if v == nil || v[0].Kind == schema.Null {
		return 0, false
	}
	next := c.Schema()
	return v.OrderIn(&next.Fields[next.Find(c.OrderBy)].Type)
}

// Reason returns what a user may be told of a row's failure. In a masked table it names no inner field.
func (c *Converter) Reason(failure error) string {
	if c.AllMasks != nil {
		return plan.Outermost(failure)
	}
	return failure.Error()
}
