package decode

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/pin"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

var errNoFit = errors.New("the record's values fit no type that the settings in columns allow")

// fit starts the change's row in its builder, after widening the schema if it
// must. If it fails, nothing has changed.
func (r *run) fit(c *change) (err error) {
	if r.scratch.Exceeded() {
		return plan.ErrTooLarge
	}
	var rewritten []string
	columns, learned := r.columns, c.lineage != r.state.Schema.Lineage
	if learned {
		if columns, rewritten, err = r.migrate(c); err != nil {
			return err
		}
	}
	if err := r.checkText(c, &columns); err != nil {
		return err
	}
	if err := r.reserveCells(c, r.size.elementCells); err != nil {
		return err
	}
	have, grown := r.withDeclared(c, columns)
	keepsSchema := !grown && !learned
	if keepsSchema && set(r.builder(c.op), c) {
		return nil
	}
	if c.op == schema.Delete && c.fields != nil && r.yieldToColumns(c) && keepsSchema && set(r.builder(c.op), c) {
		return nil
	}

	seen, err := r.typeOf(c, have)
	if err != nil {
		return err
	}
	want := schema.Widen(have, seen)
	if err := errors.Join(r.admit(columns, want), r.checkText(c, &want)); err != nil {
		return err
	}
	_, elementCells := column.Cells(want)
	if err := r.reserveCells(c, elementCells); err != nil {
		return err
	}
	next := r.state.Schema.Evolve(want, c.lineage, rewritten)
	// A row always fits its own type, unless pins or the limit have changed that.
	if (r.pins != nil || len(c.row) > r.options.MaxColumns) && !set(column.NewBuilder(next, 0), c) {
		return errNoFit
	}
	if !r.moveTo(next) {
		return errEndOfRun
	}
	if !set(r.builder(c.op), c) {
		return errNoFit
	}
	return nil
}

func set(b *column.Builder, c *change) bool {
	return (c.row == nil || b.Set(c.row)) && (c.fields == nil || b.Fill(c.fields))
}

func find(t schema.Type, source string) int {
	return slices.IndexFunc(t.Fields, func(f schema.Field) bool { return f.Source == source })
}

func (r *run) overlay(seen schema.Type) schema.Type {
	if r.pins == nil {
		return seen
	}
	return r.pins.Overlay(seen)
}

// typeOf returns the type that the change needs of a table with the columns.
func (r *run) typeOf(c *change, columns schema.Type) (seen schema.Type, err error) {
	seen, limit := schema.StructOf(), max(r.options.MaxColumns, columns.Columns())
	if c.row != nil {
		row, err := r.typeWithin(c.row, limit)
		if err != nil {
			return seen, err
		}
		seen = row.Type
	}
	if c.fields == nil {
		return r.overlay(seen), nil
	}
	key, err := r.typeWithin(c.fields, limit)
	if err != nil {
		return seen, fmt.Errorf("the key: %w", err)
	}
	inRow := make(map[string]int, len(seen.Fields))
	for i, f := range seen.Fields {
		inRow[f.Source] = i
	}
	for _, f := range key.Type.Fields {
		f.Key = true
		at, shared := inRow[f.Source]
		switch {
		case !shared:
			seen.Fields = append(seen.Fields, f)
		case seen.Fields[at].Type.Kind == schema.Null && find(columns, f.Source) < 0:
			seen.Fields[at] = f
		default:
			seen.Fields[at].Key = true // The value's field wins the name, and so the type.
		}
	}
	return r.overlay(seen), nil
}

// yieldToColumns converts the fields of a delete's key to their columns' types,
// and reports whether it changed any. Keys and values often differ in spelling
// alone, and a delete should not turn the live rows' column into text. A field
// that would do that is left null, and _kafka_key still has it.
func (r *run) yieldToColumns(c *change) (changed bool) {
	for field := range c.fields.Parts() {
		n := &field[0]
		at := find(r.columns, string(n.Name))
		if at < 0 || n.Kind == schema.Null || n.Kind.Nested() {
			continue
		}
		have := r.columns.Fields[at].Type
		seen, _ := field.Type() // A leaf always has a type.
		want := schema.Widen(have, seen)
		if want.SameStored(have) {
			continue
		}
		if converted, ok := pin.Convert(field, have, r.pinContext(r.keys.Plan)); ok {
			*n, changed = converted, true
		} else if want.Kind == schema.String {
			*n, changed = column.Node{Name: n.Name}, true
		}
	}
	return changed
}

// admit says why the settings do not let the columns widen to want, if they do not.
func (r *run) admit(columns, want schema.Type) error {
	if limit, n := r.options.MaxColumns, want.Columns(); n > limit && n > columns.Columns() {
		path, _ := widest(want)
		if path == "" {
			path = "."
		} else if outer, _, inner := strings.Cut(path, "."); inner && r.masker != nil {
			path = outer + ".…"
		}
		return fmt.Errorf("the table would have more columns than the limit of %d (max_columns); "+
			"if the object at %.200[2]q is used as a map, store it as one with columns: {%.200[2]q: map}", limit, path)
	}
	if r.options.RejectConflicts {
		if c := schema.FindConflict(columns, want); c != nil {
			have, want := c.Have.String(), c.Want.String()
			if r.masker != nil { // A struct's type spells its fields' names.
				have, want = c.Have.Kind.String(), c.Want.Kind.String()
			}
			return conflictError(c.Path, fmt.Sprintf("the column is of type %.200s, and would have to become %.200s", have, want))
		}
	}
	return nil
}

// widest returns the dotted path of the struct within t that has the most fields.
func widest(t schema.Type) (path string, fields int) {
	if t.Kind == schema.Struct {
		fields = len(t.Fields)
	}
	for _, f := range t.Fields {
		if inner, n := widest(f.Type); n > fields {
			path, fields = inner, n
			if t.Kind == schema.Struct {
				path = schema.JoinPath(f.Source, inner)
			}
		}
	}
	return path, fields
}

// checkText refuses a value that fits only as text, if the table rejects conflicts.
func (r *run) checkText(c *change, columns *schema.Type) error {
	if !r.options.RejectConflicts || c.row == nil {
		return nil
	}
	if found := c.row.Stringified(columns); found != nil {
		return conflictError(found.Path, fmt.Sprintf("the column is of type string, and the value of type %s", found.Want.Kind))
	}
	return nil
}

func conflictError(path, cause string) error {
	return plan.In([]byte(path), fmt.Errorf("%s; pin its type in columns, or set on_type_conflict: widen", cause))
}

var errNoOrder = errors.New("order_by names it, but its value has no order: " +
	"it must be a number, a date, a timestamp, or text that spells an integer or an ISO 8601 time")

// checkOrder refuses a value for order_by that the table could not compare.
func (r *run) checkOrder(c *change) error {
	name := r.options.OrderBy
	if name == "" || c.choice.Mode != schema.Keyed || c.op != schema.Upsert {
		return nil
	}
	v := fieldOf(name, c.row, c.fields)
	if v == nil {
		return nil
	}
	_, ok := v[0].Order()
	if at := find(r.columns, name); ok && at >= 0 {
		if t := r.columns.Fields[at].Type; t.Kind != v[0].Kind || t.Kind == schema.Decimal {
			seen, _ := v.Type() // A value that has an order is a leaf.
			t = schema.Widen(t, seen)
			_, ok = v.OrderIn(&t)
		}
	}
	if !ok {
		return plan.In([]byte(name), errNoOrder)
	}
	return nil
}
