package correction

import (
	"errors"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// ErrTooManyColumns means that the rows cannot all be converted, though no one of them is at fault.
var ErrTooManyColumns = errors.New("it would have more columns than max_columns allows. " +
	"If parsed JSON has an object that is used as a map, give that the type map in columns")

// columnTypes works out the types of the columns that a plan rewrites.
type columnTypes struct {
	// rewritten is a struct of those columns, without any that a mask drops.
	rewritten schema.Type
	// trial tells whether a row fits those types, and next is the schema that has them. Both are nil until needed.
	trial *column.Builder
	next  *schema.Schema
	own   column.Value
}

func newColumnTypes(p *Plan) columnTypes {
	isKept := func(f schema.Field) bool { return !p.Rewrites(f.Source) }
	t := withoutOverrides(schema.StructOf(slices.DeleteFunc(slices.Clone(p.Schema.Fields), isKept)...))
	for i := range t.Fields {
		if f := &t.Fields[i]; slices.Contains(p.Retyped, f.Source) {
			f.Type = p.Overrides.WithoutJSONText(schema.StructOf(*f)).Fields[0].Type
		}
	}
	if p.NewMasks != nil {
		t = p.NewMasks.Overlay(t)
	}
	return columnTypes{rewritten: p.Overrides.Overlay(t)}
}

func withoutOverrides(t schema.Type) schema.Type {
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Pin, t.Fields[i].Type = "", withoutOverrides(t.Fields[i].Type)
	}
	return t
}

// rewrittenIn returns a struct of those of a converted row's values that are in rewritten columns.
func (c *Converter) rewrittenIn(row Row) column.Value {
	own := c.columns.own[:0]
	own = append(own, row.Values[0])
	for field := range row.Values.Parts() {
		if field[0].Kind != schema.Null && c.Rewrites(string(field[0].Name)) {
			own = append(own, field...)
		}
	}
	own.Close(0)
	c.columns.own = own
	return own
}

// Observe widens the rewritten columns to hold a converted row. After an error the row cannot be stored.
func (c *Converter) Observe(row Row) error {
	t, own := &c.columns, c.rewrittenIn(row)
	if t.trial == nil {
		t.trial = column.NewBuilder(&schema.Schema{Fields: t.rewritten.Fields}, 0)
	}
	if t.trial.Set(own) {
		t.trial.DropRow()
		return nil
	}
	seen, err := own.Type()
	if err != nil {
		return err
	}
	t.rewritten = schema.Widen(t.rewritten, c.Overrides.Overlay(seen))
	t.trial, t.next = nil, nil
	if c.Schema().Type().Columns() > max(c.MaxColumns, c.Plan.Schema.Type().Columns()) {
		return ErrTooManyColumns
	}
	return nil
}

// Schema returns the table's next schema, which holds every row that has been observed. A rewritten
// column has a new field id. One that a mask drops is left out, as is one whose type no value has shown.
func (c *Converter) Schema() *schema.Schema {
	if c.columns.next != nil {
		return c.columns.next
	}
	stored, rewritten := c.Plan.Schema, &schema.Schema{Fields: c.columns.rewritten.Fields}
	kept := schema.Schema{ID: stored.ID, LastID: stored.LastID, Lineage: stored.Lineage}
	var want []schema.Field
	var renumbered []string
	for _, was := range stored.Fields {
		f := was
		if c.Rewrites(f.Source) {
			at := rewritten.Find(f.Source)
			if at < 0 || rewritten.Fields[at].Type.Kind == schema.Null {
				continue
			}
			f.Pin, f.Type = rewritten.Fields[at].Pin, schema.Widen(schema.Type{}, rewritten.Fields[at].Type)
			renumbered = append(renumbered, f.Source)
		}
		if c.Key != nil {
			f.Key = slices.Contains(c.Key, f.Source) || slices.Contains(c.SourceKey, f.Source) || f.Key && !c.HadKeySetting
		}
		kept.Fields, want = append(kept.Fields, was), append(want, f)
	}
	next := *kept.Evolve(schema.StructOf(want...), stored.Lineage, renumbered)
	next.ID = stored.ID + 1 // also if only the rows change, since caches tell rows apart by their schema
	c.columns.next = &next
	return &next
}

// ColumnChanges has a sentence for each column that the plan rewrites.
func (c *Converter) ColumnChanges() (changes []string) {
	next := c.Schema()
	for _, was := range c.Plan.Schema.Fields {
		switch at := next.Find(was.Source); {
		case !c.Rewrites(was.Source):
		case at < 0:
			changes = append(changes, fmt.Sprintf("column %s is removed", was.Name))
		case !slices.Contains(c.Retyped, was.Source):
			changes = append(changes, fmt.Sprintf("column %s is masked", was.Name))
		case c.typeName(was.Type) == c.typeName(next.Fields[at].Type):
			changes = append(changes, fmt.Sprintf("column %s is rewritten, and keeps the type %s",
				was.Name, c.typeName(was.Type)))
		default:
			changes = append(changes, fmt.Sprintf("column %s changes from %s to %s",
				was.Name, c.typeName(was.Type), c.typeName(next.Fields[at].Type)))
		}
	}
	return changes
}

// typeName leaves out the names of a struct's fields in a masked table, since they may be a record's contents.
func (c *Converter) typeName(t schema.Type) string {
	if c.AllMasks != nil && t.Kind.Nested() {
		return t.Kind.String()
	}
	return fmt.Sprintf("%.200s", t)
}
