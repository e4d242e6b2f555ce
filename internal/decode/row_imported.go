package decode

import (
	"bytes"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/schema"
)

// A table that began with imported rows has typed columns before its first record. JSON writes a timestamp as text
// and a decimal as a number, and either would turn such a column into text. So a value takes its column's
// type first, wherever that loses nothing.

// MayReadTwice reports whether a table with these settings, if it is keyed, takes no harm from a record that its
// imported rows have too.
func (o *Options) MayReadTwice() bool {
	return o.Mode != schema.Append && o.Merge != MergeFirst && !o.MergesRows()
}

// keepImportedTypes converts the values of the change's row to the types of their columns.
func (r *rowConverter) keepImportedTypes(c *change, columns *schema.Type) {
	r.typed = append(r.typed[:0], c.row...)
	convertWithin(r.typed, columns, r.overrideContext(c.declared.plan))
	c.row = r.typed
}

// convertWithin converts the leaves of v in place, where that is exact.
func convertWithin(v column.Value, t *schema.Type, context override.Context) {
	switch kind := v[0].Kind; {
	case kind == schema.Struct && t.Kind == schema.Struct:
		at := -1
		for field := range v.Parts() {
			// Rows mostly have their fields in the order of the columns.
			at++
			if at >= len(t.Fields) || t.Fields[at].Source != string(field[0].Name) {
				at = findField(*t, string(field[0].Name))
			}
			if at >= 0 && t.Fields[at].Pin == "" {
				convertWithin(field, &t.Fields[at].Type, context)
			}
		}
	case kind == schema.Struct && t.Kind == schema.Map:
		for field := range v.Parts() {
			convertWithin(field, &t.Fields[1].Type, context)
		}
	case kind.Nested() && kind == t.Kind:
		i := 0
		for part := range v.Parts() {
			convertWithin(part, &t.Fields[i%len(t.Fields)].Type, context)
			i++
		}
	case mayConvert(kind, t.Kind):
		if converted, ok := convertExactly(v, *t, context); ok {
			v[0] = converted
		}
	}
}

// mayConvert reports whether one kind is a usual way to write the values of another.
func mayConvert(from, to schema.Kind) bool {
	switch to {
	case schema.Int, schema.Long:
		return from == schema.String || from == schema.Double
	case schema.Decimal:
		return from == schema.String || from == schema.Double || isIntegerKind(from)
	case schema.Date:
		return from == schema.String || isIntegerKind(from)
	case schema.Timestamp, schema.Timestamptz:
		return from != to && (from == schema.String || from == schema.Timestamp || from == schema.Timestamptz)
	case schema.Binary:
		return from == schema.String
	default:
		return false
	}
}

func isIntegerKind(k schema.Kind) bool { return k == schema.Int || k == schema.Long }

// convertExactly returns the leaf v as a value of t's kind, and reports whether that means the same.
func convertExactly(v column.Value, t schema.Type, context override.Context) (column.Node, bool) {
	if t.Kind == schema.Int {
		t.Kind = schema.Long // The column is promoted if it must be.
	}
	n, ok := override.Convert(v, t, context)
	switch {
	case t.Kind == schema.Decimal && !ok && !context.BareDebezium:
		return override.Convert(v, schema.Of(schema.Decimal), context) // The column gets more digits.
	case t.Kind == schema.Long && ok && v[0].Kind == schema.String:
		var digits [20]byte
		return n, bytes.Equal(column.Value{n}.AppendText(digits[:0]), v[0].Bytes) // "007" is not 7.
	default:
		return n, ok
	}
}

// withoutConvertedLeaves returns a declared type without the leaves whose values are converted to their columns'
// types. Each of those values then decides for itself whether its column must change.
func withoutConvertedLeaves(declared, have schema.Type) schema.Type {
	if mayConvert(declared.Kind, have.Kind) {
		return schema.Type{}
	}
	if declared.Kind != have.Kind {
		return declared
	}
	declared.Fields = slices.Clone(declared.Fields)
	for i := range declared.Fields {
		f := &declared.Fields[i]
		if at := findField(have, f.Source); at >= 0 {
			f.Type = withoutConvertedLeaves(f.Type, have.Fields[at].Type)
		}
	}
	return declared
}
