package filter

import (
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/valueindex"
)

// Test is a condition on a part of one table's rows, with values of that part's type.
type Test struct {
	*Path
	Op Op
	// Values are in order, and distinct.
	Values []column.Node
}

// Bind returns the condition's test, given the path that it resolves to. It reports false if
// an operand's value is not known, or is not sure to be one of the path's type.
func (c *Condition) Bind(p *Path, constants Constants) (Test, bool) {
	t := Test{Path: p, Op: c.Op, Values: make([]column.Node, 0, len(c.Operands))}
	isInteger := p.Type.Kind == schema.Int || p.Type.Kind == schema.Long // which no cast rounds
	if !isInteger && constants.mixText(c.list) {
		return t, false
	}
	for _, e := range c.Operands {
		var ok bool
		if t.Values, ok = constants.appendValues(t.Values, e, &p.Type); !ok {
			return t, false
		}
	}
	if len(t.Values) > 1 {
		slices.SortFunc(t.Values, compareNodes)
		t.Values = slices.CompactFunc(t.Values, func(a, b column.Node) bool { return compareNodes(a, b) == 0 })
	}
	// A struct without fields is stored as text that a column.Value does not have.
	return t, p.Type.Kind != schema.Struct || c.Op == IsNull || c.Op == IsNotNull
}

// mixText reports whether a list has both text and other values. DuckDB casts that text to the others' type,
// and not to the column's, so ['0.35', 1] is [0, 1].
func (c Constants) mixText(list []*Expression) bool {
	isText := func(e *Expression) bool { return c.Value(e).Kind == cell.Text }
	return len(list) > 1 && slices.ContainsFunc(list, isText) &&
		slices.ContainsFunc(list, func(e *Expression) bool { return !isText(e) })
}

func compareNodes(a, b column.Node) int { return a.Compare(&b) }

// Tests returns the tests of those conditions that apply to a table with the columns. Each is false
// for a null, so it holds on both sides of an outer join too.
func Tests(conditions []Condition, in Scope, columns []schema.Field, constants Constants) (tests []Test) {
	for _, c := range conditions {
		p, ok := c.Of.Resolve(in, columns)
		if !ok || c.Op == IsNull {
			continue
		}
		if t, ok := c.Bind(&p, constants); ok {
			tests = append(tests, t)
		}
	}
	return tests
}

// ReadsRows reports whether Passes can be used. Only DuckDB and an index look into JSON text.
func (t *Test) ReadsRows() bool { return !t.Has(valueindex.JSONMember) }

// Passes reports whether a row passes the test. Of a list, one element must.
func (t *Test) Passes(row *column.Row) bool { return t.passesFrom(row.Column(t.Column), 0) }

func (t *Test) passesFrom(v column.Value, taken int) bool {
	switch {
	case v == nil:
		return t.Op == IsNull
	case taken == len(t.steps):
		return t.holds(&v[0])
	case t.steps[taken].kind != valueindex.ListElement:
		return t.passesFrom(t.part(v, taken), taken+1)
	}
	for element := range v.Parts() {
		if t.passesFrom(unlessNull(element), taken+1) {
			return true
		}
	}
	return false
}

// holds tests a value that is not null.
func (t *Test) holds(value *column.Node) bool {
	switch t.Op {
	case OneOf, NoneOf:
		_, found := slices.BinarySearchFunc(t.Values, *value, compareNodes)
		return found == (t.Op == OneOf)
	case Less:
		return value.Compare(&t.Values[0]) < 0
	case AtMost:
		return value.Compare(&t.Values[0]) <= 0
	case Greater:
		return value.Compare(&t.Values[0]) > 0
	case AtLeast:
		return value.Compare(&t.Values[0]) >= 0
	default:
		return t.Op == IsNotNull
	}
}
