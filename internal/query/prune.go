package query

import (
	"io"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// use is one place where a statement names a table.
type use struct {
	alias  string
	filter []*condition
}

// test is a condition on a column of one table, with values of that column's type.
type test struct {
	field  int
	op     op
	values []column.Node
}

// tests returns what a row of a table with the columns must meet for this use to read it.
func (u use) tests(fields []schema.Field) (tests []test) {
	for _, c := range u.filter {
		at := slices.IndexFunc(fields, func(f schema.Field) bool { return syntax.Lower(f.Name) == c.column })
		if at < 0 || c.table != "" && c.table != u.alias {
			continue
		}
		t := test{field: fields[at].ID, op: c.op}
		for _, o := range c.operands {
			if value, ok := o.as(fields[at].Type); ok {
				t.values = append(t.values, value)
			}
		}
		if len(t.values) == len(c.expressions) {
			tests = append(tests, t)
		}
	}
	return tests
}

// as returns the operand as a value of the type, if DuckDB is sure to compare
// it with a column of that type just as Node.Compare does.
func (o operand) as(t schema.Type) (column.Node, bool) {
	value, exact := column.Parse(o.text, t)
	literal := o.kind == cell.Text
	number := literal || o.kind == cell.Decimal || o.kind >= cell.SmallInt && o.kind <= cell.BigInt
	switch kind := t.Stored(); kind {
	case schema.String:
		return value, literal
	case schema.Binary:
		return value, exact && o.kind == cell.Blob
	case schema.Bool:
		return value, exact && o.kind == cell.Bool
	case schema.Int, schema.Long, schema.Decimal:
		return value, exact && number
	case schema.Float, schema.Double:
		// DuckDB may round a decimal differently from Go, unless it is short and a float holds it.
		const shortDigits = 7
		wide, _ := column.Parse(o.text, schema.Of(schema.Double))
		short := len(o.text) <= shortDigits && float64(float32(wide.Float())) == wide.Float()
		return value, exact && (number && short || kind == schema.Double && o.kind == cell.Double)
	default:
		_, zoned, _ := column.ParseTime(o.text)
		instant := o.kind == cell.Date || o.kind == cell.Timestamp || o.kind == cell.Timestamptz
		return value, exact && (instant || literal && (!zoned || kind == schema.Timestamptz))
	}
}

// allows reports whether the chunk's statistics leave room for a row that passes.
func (t test) allows(c *chunk.Chunk) bool {
	f, written := c.Field(t.field)
	if !written {
		return false // the column is newer than the chunk, where it is null
	}
	at := slices.IndexFunc(c.Stats, func(s chunk.Stat) bool { return s.ID == t.field })
	if at < 0 {
		return true
	}
	lower, upper := c.Stats[at].Bounds(f.Type)
	reaches := func(v column.Node) bool { return upper.Kind == schema.Null || v.Compare(&upper) <= 0 }
	starts := func(v column.Node) bool { return lower.Kind == schema.Null || v.Compare(&lower) >= 0 }
	switch {
	case c.Stats[at].Nulls == c.Rows:
		return false
	case t.op == atLeast:
		return reaches(t.values[0])
	case t.op == atMost:
		return starts(t.values[0])
	case t.op == between:
		return reaches(t.values[0]) && starts(t.values[1])
	default:
		return slices.ContainsFunc(t.values, func(v column.Node) bool { return reaches(v) && starts(v) })
	}
}

// haveFilters reports whether each of the uses has a test that one of the chunk's bloom filters can answer.
func haveFilters(c *chunk.Chunk, uses [][]test) bool {
	filtered := func(t test) bool { return t.op == oneOf && slices.Contains(c.Indexed, t.field) }
	return !slices.ContainsFunc(uses, func(tests []test) bool { return !slices.ContainsFunc(tests, filtered) })
}

// mayPass asks a chunk's bloom filters whether it may have a row that passes all the tests.
func mayPass(c *chunk.Chunk, file io.ReaderAt, tests []test) (bool, error) {
	for _, t := range tests {
		if t.op != oneOf {
			continue
		}
		if may, err := c.MayHold(file, t.field, t.values); !may || err != nil {
			return false, err
		}
	}
	return true, nil
}
