// Package merge combines a key's new row with its previous one, under merge: partial or the setting aggregate. It
// works on values, and does not depend on where they came from.
package merge

import (
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// The values of the setting merge.
const (
	Last    = "last"
	First   = "first"
	Partial = "partial"
)

// The aggregates that a column may have.
const (
	Sum         = "sum"
	Min         = "min"
	Max         = "max"
	LastNonNull = "last_non_null"
)

// Aggregates lists every aggregate.
var Aggregates = []string{Sum, Min, Max, LastNonNull}

// EveryColumn stands, in the setting aggregate, for the columns that it does not name.
const EveryColumn = "*"

// Rules say how each column of a new row is combined with its previous value. They must not change once a Merger
// has used them.
type Rules struct {
	// Partial keeps the previous value of each column that the new row lacks.
	Partial bool
	// Aggregates has the aggregate of columns, by source name or EveryColumn.
	Aggregates map[string]string
}

func (r *Rules) aggregateOf(name string) string {
	if how, ok := r.Aggregates[name]; ok {
		return how
	}
	return r.Aggregates[EveryColumn]
}

// Merger merges rows, and allocates nothing once its buffers have grown. The zero value is ready to use.
type Merger struct {
	// positions and aggregates describe the columns of schema under rules. Either can change without the other: a
	// record that renames a field is merged under the new rules, before the schema follows it.
	schema     *schema.Schema
	rules      *Rules
	positions  map[string]int
	aggregates []string
	next       int // the position that is likely to be asked for next
	// earlier has, by position, the previous row's fields that are yet to be merged.
	earlier []column.Value
	row     column.Value
}

func (m *Merger) prepare(s *schema.Schema, rules *Rules) {
	if m.schema != s || m.rules != rules {
		m.schema, m.rules = s, rules
		m.positions = make(map[string]int, len(s.Fields))
		m.aggregates = make([]string, len(s.Fields))
		m.earlier = make([]column.Value, len(s.Fields))
		for i, field := range s.Fields {
			m.positions[field.Source] = i
			m.aggregates[i] = rules.aggregateOf(field.Source)
		}
	}
	clear(m.earlier)
}

// position returns the position of the column with the source name. Rows mostly have their fields in
// the order of the columns, so it first tries the one after the last that it returned.
func (m *Merger) position(name []byte) (at int, ok bool) {
	at = m.next
	if at >= len(m.schema.Fields) || m.schema.Fields[at].Source != string(name) {
		at, ok = m.positions[string(name)]
		if !ok {
			return 0, false
		}
	}
	m.next = at + 1
	return at, true
}

// Merge returns the key's next row, which lasts until the next call. s is the table's schema, and previous is nil
// for a key that has no row. row must be masked and converted as previous was.
func (m *Merger) Merge(s *schema.Schema, rules *Rules, row, previous column.Value) (column.Value, error) {
	m.prepare(s, rules)
	m.next = 0
	for i := 1; i < len(previous); i += len(previous.At(i)) {
		if at, ok := m.position(previous[i].Name); ok && previous[i].Kind != schema.Null {
			m.earlier[at] = previous.At(i)
		}
	}
	m.next = 0
	if len(rules.Aggregates) == 0 { // each field of the row stays as it is
		m.row = append(m.row[:0], row.At(0)...)
		for i := 1; i < len(m.row); i += 1 + int(row[i].Inner) {
			if at, known := m.position(row[i].Name); known {
				m.earlier[at] = nil
			}
		}
		return m.finish(), nil
	}
	m.row = append(m.row[:0], row[0])
	for field := range row.Parts() {
		var (
			earlier column.Value
			stored  schema.Type
			how     string
		)
		if at, known := m.position(field[0].Name); known {
			earlier, stored, how = m.earlier[at], m.schema.Fields[at].Type, m.aggregates[at]
			m.earlier[at] = nil
		} else {
			how = rules.aggregateOf(string(field[0].Name))
		}
		var err error
		if m.row, err = appendAggregate(m.row, how, earlier, field, stored.Kind); err != nil {
			return nil, plan.In(field[0].Name, fmt.Errorf("aggregate takes its %s, but %w", how, err))
		}
	}
	return m.finish(), nil
}

// finish ends the row with those fields of the previous one that it lacks, and that the rules keep.
func (m *Merger) finish() column.Value {
	for at, earlier := range m.earlier {
		if earlier != nil && (m.rules.Partial || m.aggregates[at] != "") {
			m.row = append(m.row, earlier...)
		}
	}
	m.row.Close(0)
	return m.row
}

// appendAggregate appends what a field becomes. earlier may be nil, and stored is the kind of its column.
func appendAggregate(
	dst column.Value, how string, earlier, later column.Value, stored schema.Kind,
) (column.Value, error) {
	switch isNull := later[0].Kind == schema.Null; {
	case how == "", isNull && earlier == nil:
		return append(dst, later...), nil
	case isNull:
		return append(dst, earlier...), nil
	case how == LastNonNull:
		return append(dst, later...), nil
	case later[0].Kind.Nested():
		return dst, errors.New("the value is nested")
	case earlier == nil && how == Sum:
		earlier = column.Value{{Kind: later[0].Kind, Precision: later[0].Precision, Scale: later[0].Scale}}
	case earlier == nil:
		return append(dst, later...), nil
	}
	if how == Sum {
		sum, err := column.Sum(earlier[0], later[0], stored)
		sum.Name = later[0].Name
		return append(dst, sum), err
	}
	order, err := column.CompareIn(later, earlier, stored)
	if order == 0 || order < 0 == (how == Max) {
		later = earlier
	}
	return append(dst, later...), err
}

// Reaches reports whether v, which may be nil, is at least as extreme as a stored minimum or maximum.
func Reaches(how string, v, stored column.Value) bool {
	if v == nil {
		return false
	}
	order, err := column.CompareIn(v, stored, schema.Null)
	return err == nil && (order == 0 || order > 0 == (how == Max))
}
