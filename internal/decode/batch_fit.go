package decode

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

var errNoFit = errors.New("the record's values fit no type that the settings in columns allow")

// schemaFitter puts a change's row in the batch, and widens the table's schema to hold it if the settings allow
// that.
type schemaFitter struct {
	*workspace
	batch    *batchBuilder
	keys     *keyReader
	migrator *migrator
	// declarations are those that add nothing more to the schema.
	declarations    map[declaration]bool
	lastDeclaration declaration
}

// fit starts the change's row in its builder, after widening the schema if it
// must. If it fails, nothing has changed.
func (f *schemaFitter) fit(c *change) (err error) {
	if f.scratch.Exceeded() {
		return plan.ErrTooLarge
	}
	var rewritten []string
	columns, hasNewLineage := f.batch.columns, c.lineage != f.batch.state.Schema.Lineage
	if hasNewLineage {
		if columns, rewritten, err = f.migrator.migrate(c); err != nil {
			return err
		}
	}
	if err := f.checkTextConflict(c, &columns); err != nil {
		return err
	}
	if cells := f.batch.size.elementCells; cells > 1 {
		if err := f.reserveCells(c, cells); err != nil {
			return err
		}
	}
	have, grown := f.withDeclared(c, columns)
	keepsSchema := !grown && !hasNewLineage
	if keepsSchema && setRow(f.batch.builder(c.op), c) {
		return nil
	}
	if c.op == schema.Delete && c.fields != nil {
		changed := f.convertDeleteKey(c)
		if changed && keepsSchema && setRow(f.batch.builder(c.op), c) {
			return nil
		}
	}

	seen, err := f.typeOf(c, have)
	if err != nil {
		return err
	}
	want := schema.Widen(have, seen)
	if err := errors.Join(f.checkWidening(columns, want), f.checkTextConflict(c, &want)); err != nil {
		return err
	}
	_, elementCells := column.Cells(want)
	if err := f.reserveCells(c, elementCells); err != nil {
		return err
	}
	next := f.batch.state.Schema.Evolve(want, c.lineage, rewritten)
	// A row always fits its own type, unless type overrides or the limit have changed that.
	if (f.overrides != nil || len(c.row) > f.options.MaxColumns) && !setRow(column.NewBuilder(next, 0), c) {
		return errNoFit
	}
	if !f.batch.tryEvolve(next) {
		return errEndOfBatch
	}
	if !setRow(f.batch.builder(c.op), c) {
		return errNoFit
	}
	return nil
}

func setRow(b *column.Builder, c *change) bool {
	return (c.row == nil || b.Set(c.row)) && (c.fields == nil || b.Fill(c.fields))
}

func findField(t schema.Type, source string) int {
	return slices.IndexFunc(t.Fields, func(f schema.Field) bool { return f.Source == source })
}

func (f *schemaFitter) overlay(seen schema.Type) schema.Type {
	if f.overrides == nil {
		return seen
	}
	return f.overrides.Overlay(seen)
}

// withDeclared returns the columns, widened by the type that the row's plan declares, and reports whether that
// changed them. A declaration that the settings refuse is ignored, and each record is then judged by its own
// values.
func (f *schemaFitter) withDeclared(c *change, columns schema.Type) (_ schema.Type, grown bool) {
	d := c.declared
	if d.plan == nil || c.op != schema.Upsert || d == f.lastDeclaration {
		return columns, false
	}
	if !f.declarations[d] {
		declared := f.declaredType(d)
		if c.decoding.Imported.HasRows {
			declared = withoutConvertedLeaves(declared, columns)
		}
		want := schema.Widen(columns, f.overlay(declared))
		if !want.Equal(columns) && f.checkWidening(columns, want) == nil {
			return want, true
		}
		f.declarations[d] = true
	}
	f.lastDeclaration = d
	return columns, false
}

func (f *schemaFitter) declaredType(d declaration) schema.Type {
	t := f.overrides.WithoutJSONText(d.rowType())
	if f.masks == nil {
		return t
	}
	return f.masks.Overlay(t)
}

// forgetDeclarations is called when the batch goes back to an earlier schema.
func (f *schemaFitter) forgetDeclarations() {
	clear(f.declarations)
	f.lastDeclaration = declaration{}
}

// typeOf returns the type that the change needs of a table with the columns.
func (f *schemaFitter) typeOf(c *change, columns schema.Type) (seen schema.Type, err error) {
	seen, limit := schema.StructOf(), max(f.options.MaxColumns, columns.Columns())
	if c.row != nil {
		row, err := f.measure(c.row, limit)
		if err != nil {
			return seen, err
		}
		seen = row.Type
	}
	if c.fields == nil {
		return f.overlay(seen), nil
	}
	key, err := f.measure(c.fields, limit)
	if err != nil {
		return seen, fmt.Errorf("the key: %w", err)
	}
	inRow := make(map[string]int, len(seen.Fields))
	for i, field := range seen.Fields {
		inRow[field.Source] = i
	}
	for _, field := range key.Type.Fields {
		field.Key = true
		at, shared := inRow[field.Source]
		switch {
		case !shared:
			seen.Fields = append(seen.Fields, field)
		case seen.Fields[at].Type.Kind == schema.Null && findField(columns, field.Source) < 0:
			seen.Fields[at] = field
		default:
			seen.Fields[at].Key = true // The value's field wins the name, and so the type.
		}
	}
	return f.overlay(seen), nil
}

// measure returns the type of a struct, as far as a table with so many columns could hold it.
func (f *schemaFitter) measure(v column.Value, columns int) (column.Measure, error) {
	// This memory is free again before the row is copied, so it is not added to the meter's.
	measure, err := v.Measure(columns, f.scratch.Limit/typeBytes)
	if measure.Cut {
		return measure, f.scratch.Hold(f.scratch.Limit + 1)
	}
	return measure, err
}

// reserveCells makes sure that the change's row can be built in columns whose widest list element
// has so many cells. Each element of a list takes a cell in every column within it, so a long list
// of sparse structs is far larger than its values.
func (f *schemaFitter) reserveCells(c *change, elementCells int) error {
	if elementCells <= 1 {
		return nil
	}
	cells := (c.row.Elements() + c.fields.Elements()) * elementCells
	if f.batch.wouldOverflow(cells * column.MaxCellBytes) {
		return errEndOfBatch
	}
	f.batch.size.estimate += cells * column.MaxCellBytes
	if cells*cellBytes <= f.scratch.Limit-f.scratch.Used() {
		return nil
	}
	// Columns that a batch leaves empty cost it nothing, so the record's own fields are what counts.
	own := 0
	for _, v := range [...]column.Value{c.row, c.fields} {
		if v == nil {
			continue
		}
		measure, err := f.measure(v, math.MaxInt)
		if err != nil {
			return err
		}
		own += max(measure.Cells-len(v), 0)
	}
	if own*cellBytes > f.scratch.Limit-f.scratch.Used() {
		return f.scratch.Hold(own * cellBytes)
	}
	return nil
}

// convertDeleteKey converts the fields of a delete's key to their columns' types, and reports whether it changed any.
// Keys and values often encode the same value differently, and a delete should not turn the live rows' column into
// text. A field that would do that is left null, and _kafka_key still has it.
func (f *schemaFitter) convertDeleteKey(c *change) (changed bool) {
	for field := range c.fields.Parts() {
		n := &field[0]
		at := findField(f.batch.columns, string(n.Name))
		if at < 0 || n.Kind == schema.Null || n.Kind.Nested() {
			continue
		}
		have := f.batch.columns.Fields[at].Type
		seen, _ := field.Type() // A leaf always has a type.
		want := schema.Widen(have, seen)
		if want.SameStored(have) {
			continue
		}
		if converted, ok := override.Convert(field, have, f.overrideContext(f.keys.Plan)); ok {
			*n, changed = converted, true
		} else if want.Kind == schema.String {
			*n, changed = column.Node{Name: n.Name}, true
		}
	}
	return changed
}

// checkWidening says why the settings do not let the columns widen to want, if they do not.
func (f *schemaFitter) checkWidening(columns, want schema.Type) error {
	if limit, n := f.options.MaxColumns, want.Columns(); n > limit && n > columns.Columns() {
		path, _ := widest(want)
		if path == "" {
			path = "."
		} else if outer, _, inner := strings.Cut(path, "."); inner && f.masker != nil {
			path = outer + ".…"
		}
		return fmt.Errorf("the table would have more columns than the limit of %d (max_columns); "+
			"if the object at %.200[2]q is used as a map, store it as one with columns: {%.200[2]q: map}", limit, path)
	}
	if f.options.RejectConflicts {
		if conflicts := schema.FindConflicts(columns, want); len(conflicts) > 0 {
			c := conflicts[0]
			have, want := c.Have.String(), c.Want.String()
			if f.masker != nil { // A struct's type includes its fields' names.
				have, want = c.Have.Kind.String(), c.Want.Kind.String()
			}
			return conflictError(c.Path,
				fmt.Sprintf("the column is of type %.200s, and would have to become %.200s", have, want))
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

// checkTextConflict refuses a value that fits only as text, if the table rejects conflicts.
func (f *schemaFitter) checkTextConflict(c *change, columns *schema.Type) error {
	if !f.options.RejectConflicts || c.row == nil {
		return nil
	}
	if found := c.row.Stringified(columns); found != nil {
		return conflictError(found.Path,
			fmt.Sprintf("the column is of type string, and the value of type %s", found.Want.Kind))
	}
	return nil
}

func conflictError(path, cause string) error {
	return plan.In([]byte(path), fmt.Errorf("%s; set its type in columns, or set on_type_conflict: widen", cause))
}

var errNoOrder = errors.New("order_by names it, but its value has no order: " +
	"it must be a number, a date, a timestamp, or text that holds an integer or an ISO 8601 time")

// checkOrder refuses a value for order_by that the table could not compare.
func (f *schemaFitter) checkOrder(c *change) error {
	name := f.options.OrderBy
	if c.decoding.Mode != schema.Keyed || c.op != schema.Upsert {
		return nil
	}
	v := fieldOf(name, c.row, c.fields)
	if v == nil {
		return nil
	}
	_, ok := v[0].Order()
	if at := findField(f.batch.columns, name); ok && at >= 0 {
		if t := f.batch.columns.Fields[at].Type; t.Kind != v[0].Kind || t.Kind == schema.Decimal {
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
