package plan

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/schema"
)

// output is a column of a query that the view stores.
type output struct {
	// position is its place among the query's columns.
	position int
	given    cell.Type
	field    schema.Field
	// isCollated is set for text that may have a collation, under which different values could count as one.
	isCollated bool
}

func newOutput(position int, name string, given cell.Type) output {
	return output{position: position, given: given, field: schema.Field{Name: name, Source: name, Type: storedType(given)}}
}

var storedKinds = map[cell.Kind]schema.Kind{
	cell.Bool: schema.Bool, cell.SmallInt: schema.Int, cell.Integer: schema.Int, cell.Real: schema.Float,
	cell.Double: schema.Double, cell.Blob: schema.Binary, cell.Date: schema.Date, cell.Timestamp: schema.Timestamp,
	cell.Timestamptz: schema.Timestamptz,
}

// storedType returns the type of a table's column that holds values of the type. What Iceberg's readers lack is text.
func storedType(t cell.Type) schema.Type {
	switch t.Kind {
	case cell.BigInt:
		return schema.Type{Kind: schema.Long, Wide: true}
	case cell.Decimal:
		if t.Precision == 0 {
			return schema.DecimalOf(schema.MaxPrecision, 0)
		}
		return schema.DecimalOf(t.Precision, t.Scale)
	case cell.List:
		return schema.ListOf(storedType(t.Fields[0].Type))
	case cell.Map:
		return schema.MapOf(storedType(t.Fields[0].Type), storedType(t.Fields[1].Type))
	case cell.Struct:
		var fields []schema.Field
		for _, part := range t.Fields {
			fields = append(fields, schema.Field{Name: part.Name, Source: part.Name, Type: storedType(part.Type)})
		}
		return schema.StructOf(fields...)
	default:
		if kind, ok := storedKinds[t.Kind]; ok {
			return schema.Of(kind)
		}
		return schema.Of(schema.String)
	}
}

// isCast reports whether the stored type is another than the query's.
func (o output) isCast() bool { return o.given.Name != pgcatalog.TypeOf(o.field.Type).Name }

// hasSeveralForms reports whether values that count as equal may be stored differently, as 30 days and 1 month are.
func hasSeveralForms(t cell.Type) bool {
	isInPart := func(part cell.Column) bool { return hasSeveralForms(part.Type) }
	return t.Kind == cell.Interval || t.IsRare || slices.ContainsFunc(t.Fields, isInPart)
}

// cast returns the SQL that gives a value of the query its stored type.
func (o output) cast(value string) string {
	if o.given.Kind == cell.JSON { // which also stands for a nested type with a rare one within it
		value += "::JSON"
	}
	value += "::" + pgcatalog.TypeOf(o.field.Type).Name
	if o.isCollated {
		value += ` COLLATE "C"`
	}
	return value
}

var helperName = regexp.MustCompile(`^_(count|sum|min|max|group)[0-9]+$`)

// isHelper reports whether a name is of the kind that a view gives to the columns which it adds for itself.
func isHelper(name string) bool { return helperName.MatchString(syntax.Lower(name)) }

// outputsOf returns the columns of a query that a view stores. It leaves out the system
// columns and helpers that only a star has brought, since the view has its own.
func (p *planner) outputsOf(described []cell.Column, root syntax.Node) (outputs []output, _ error) {
	var written []string // names that the user has chosen
	for _, h := range p.Inputs {
		for _, f := range h.Schema.Fields {
			if len(h.Progress.Inputs) == 0 && isHelper(f.Name) {
				written = append(written, syntax.Lower(f.Name))
			}
		}
	}
	taken, isCollated := map[string]bool{}, hasCollation(root)
	for root.Child("left") != nil {
		root = root.Child("left")
	}
	for _, item := range root.Children("select_list") {
		written = append(written, itemName(item))
	}
	for position, c := range described {
		name := strings.ToLower(strings.ToUpper(c.Name))
		isReserved := schema.IsReserved(name) || isHelper(name)
		switch {
		case isReserved && (name[0] != '_' || slices.Contains(written, name)):
			return nil, query.Errorf(query.Invalid,
				"a view keeps the name %s for a column of its own: give yours another, with AS", c.Name)
		case isReserved:
			continue
		case taken[name]:
			return nil, query.Errorf(query.Invalid,
				"the query has two columns called %s: give one another name, with AS", c.Name)
		}
		taken[name] = true
		o := newOutput(position, c.Name, c.Type)
		o.isCollated = isCollated && c.Type.Kind == cell.Text
		outputs = append(outputs, o)
	}
	if outputs == nil {
		return nil, query.Errorf(query.Invalid, "the query has only system columns: give them other names, with AS")
	}
	return outputs, nil
}

// setColumns sets the columns from the outputs. key has the places of the key among them, or is nil if there is none.
func (p *Plan) setColumns(key []int) {
	p.Columns, p.IsKeyed = make([]schema.Field, len(p.outputs)), key != nil
	for i, o := range p.outputs {
		p.Columns[i] = o.field
		p.Columns[i].Key = slices.Contains(key, i)
	}
}

// storedList returns the SQL that selects the outputs from the query's columns, in their stored types.
func storedList(outputs []output) string {
	list := make([]string, len(outputs))
	for i, o := range outputs {
		list[i] = fmt.Sprintf("%s AS c%d", o.cast(fmt.Sprint("#", o.position+1)), i)
	}
	return strings.Join(list, ", ")
}

// Helpers returns the names of the columns that the plan adds to the query's.
func (p *Plan) Helpers() (names []string) {
	for _, f := range p.Columns {
		if isHelper(f.Name) {
			names = append(names, f.Name)
		}
	}
	return names
}
