package indexed

import (
	"slices"
	"strconv"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/filter"
	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/valueindex"
)

// Select is what a small query does with the rows that pass its conditions. It is immutable.
type Select struct {
	outputs []output
	order   []ordering
	// limit and offset may be nil.
	limit, offset *filter.Expression
}

// output is a star, or else a reference.
type output struct {
	filter.Reference
	isStar, hasAlias bool
}

// ordering is the position of an output, which counts from 1, or else a reference.
type ordering struct {
	filter.Reference
	position               int
	descending, nullsFirst bool
}

// ReadSelect returns nil unless the query has only plain columns of one table, a WHERE, an order and a limit.
// alias is the table's name in the query, in lower case.
func ReadSelect(query syntax.Node, alias string) *Select {
	isPlain := query.HasOnly("type", "select_list", "from_table", "where_clause", "modifiers", "aggregate_handling")
	if !isPlain || query.Text("aggregate_handling") != "STANDARD_HANDLING" ||
		query.Child("from_table").Text("type") != "BASE_TABLE" {
		return nil
	}
	s := &Select{}
	for _, n := range query.Children("select_list") {
		if !s.addOutput(n, alias) {
			return nil
		}
	}
	for _, modifier := range query.Children("modifiers") {
		if !s.addModifier(modifier) {
			return nil
		}
	}
	return s
}

func (s *Select) addOutput(n syntax.Node, alias string) bool {
	if n.Text("type") == "STAR" {
		s.outputs = append(s.outputs, output{isStar: true})
		of := syntax.Lower(n.Text("relation_name"))
		return n.HasOnly("class", "type", "query_location", "columns", "relation_name") &&
			n["columns"] != true && (of == "" || of == alias)
	}
	reference, ok := filter.ReadReference(n)
	s.outputs = append(s.outputs, output{Reference: reference, hasAlias: n["alias"] != nil})
	return ok
}

func (s *Select) addModifier(n syntax.Node) bool {
	switch n.Text("type") {
	case "ORDER_MODIFIER":
		return s.limit == nil && s.offset == nil && s.order == nil &&
			!slices.ContainsFunc(n.Children("orders"), func(order syntax.Node) bool { return !s.addOrdering(order) })
	case "LIMIT_MODIFIER":
		isFirst := s.limit == nil && s.offset == nil
		if n["limit"] != nil && n.Child("limit").Child("value")["is_null"] != true { // LIMIT ALL is a null
			s.limit = filter.ReadExpression(n.Child("limit"))
		}
		if n["offset"] != nil {
			s.offset = filter.ReadExpression(n.Child("offset"))
		}
		return isFirst
	default:
		return false
	}
}

func (s *Select) addOrdering(n syntax.Node) (ok bool) {
	o := ordering{descending: n.Text("type") == "DESCENDING", nullsFirst: n.Text("null_order") == "NULLS FIRST"}
	if literal := filter.ReadLiteral(n.Child("expression")); literal.Kind == cell.Integer {
		o.position, _ = strconv.Atoi(literal.Text)
		ok = o.position > 0
	} else {
		o.Reference, ok = filter.ReadReference(n.Child("expression"))
	}
	s.order = append(s.order, o)
	return ok
}

// binder finds what the names of a Select stand for.
type binder struct {
	scope  filter.Scope
	layout []schema.Field
	// described has the result's columns as DuckDB gives them.
	described []cell.Column
	outputs   []filter.Path
	hasAlias  []bool
}

// path reports false unless the reference stands for one value in each row, which needs no JSON to be parsed.
func (b *binder) path(r filter.Reference) (filter.Path, bool) {
	p, ok := r.Resolve(b.scope, b.layout)
	return p, ok && !p.Has(valueindex.JSONMember)
}

// bindOutputs reports false unless the outputs are of the types that DuckDB has described.
func (b *binder) bindOutputs(outputs []output) bool {
	for _, o := range outputs {
		if o.isStar {
			for place := range b.layout {
				b.outputs, b.hasAlias = append(b.outputs, filter.PathOf(b.layout, place)), append(b.hasAlias, false)
			}
			continue
		}
		p, ok := b.path(o.Reference)
		if !ok {
			return false
		}
		b.outputs, b.hasAlias = append(b.outputs, p), append(b.hasAlias, o.hasAlias)
	}
	return slices.EqualFunc(b.outputs, b.described, func(p filter.Path, c cell.Column) bool {
		return c.Type.Holds(&p.Type)
	})
}

// sortPath returns what an ordering sorts by. A single name may be that of an output, which then hides the
// table's column. It reports false wherever that is in doubt.
func (b *binder) sortPath(o ordering) (filter.Path, bool) {
	if o.position > len(b.outputs) {
		return filter.Path{}, false
	}
	if o.position > 0 {
		return b.outputs[o.position-1], true
	}
	p, ok := b.path(o.Reference)
	matches := 0
	for i, c := range b.described {
		if !o.IsName() || syntax.Lower(c.Name) != syntax.Lower(o.Names[0]) {
			continue
		}
		matches++
		if matches == 1 && b.hasAlias[i] {
			p, ok = b.outputs[i], true
		}
		ok = ok && p.Equal(&b.outputs[i])
	}
	return p, ok
}
