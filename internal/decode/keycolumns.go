package decode

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

var errNoKeyValue = errors.New("key names it, but the record has no value for it")

// keyByColumns makes the columns that the setting key names the change's key.
func (r *reader) keyByColumns() error {
	c, k := &r.change, &r.keys
	if c.event.Op != envelope.None || c.tombstone && c.choice.HoldsEvents() {
		c.relation = r.relateKeys()
		if c.relation.outside || r.options.accumulates() {
			c.old = r.inspectOldRow()
		}
	}
	err := r.replaceKey()
	if c.relation.outside && r.checksChanges() {
		err = r.checkPlacement(err)
	}
	if err == nil && c.row != nil && len(k.before) > 0 && !bytes.Equal(k.before, c.key) {
		finder := &r.sources.finder
		finder.columns = append(finder.columns[:0], r.options.Key...)
		r.splitMove(k.before, withFields(nil, c.fields, finder.changed))
	}
	return err
}

func (r *reader) replaceKey() error {
	c, k := &r.change, &r.keys
	row := c.row
	if c.op == schema.Delete {
		row = c.event.Before
	}
	k.before = k.before[:0]
	if c.event.Op == envelope.Update && c.hasWholeOldRow() && r.pickColumns(c.event.Before) == nil {
		k.before, _ = canonical.Append(k.before, k.columns, &r.scratch)
		r.sources.finder.changed = append(r.sources.finder.changed[:0], k.columns...)
	}
	switch err := r.pickColumns(row); {
	case err != nil && c.tombstone && c.choice.HoldsEvents():
		c.key = nil // The event before it has deleted the row.
		return nil
	case err != nil && c.op == schema.Delete:
		return fmt.Errorf("a delete cannot be placed: %w", err)
	case err != nil:
		return err
	}
	others := c.fields
	if !r.setKey(k.columns, k.columns) {
		c.key = nil
		return column.ErrRepeatedField
	}
	for i := 1; i < len(others); i += len(others.At(i)) {
		if !slices.Contains(r.options.Key, string(others[i].Name)) {
			k.columns = append(k.columns, others.At(i)...)
		}
	}
	k.columns.Close(0)
	c.fields = k.columns
	return nil
}

// pickColumns puts the columns that key names in r.keys.columns, converted.
// Those that the row lacks come from the record's key.
func (r *reader) pickColumns(row column.Value) (err error) {
	c, k := &r.change, &r.keys
	k.picked = append(k.picked[:0], column.Node{Kind: schema.Struct})
	for _, name := range r.options.Key {
		v := fieldOf(name, row, c.fields)
		if v == nil || c.event.Op != envelope.None && r.placeholder.Is(v) {
			return plan.In([]byte(name), missingKeyValue(name, row))
		}
		k.picked = append(k.picked, v...)
	}
	k.picked.Close(0)
	if r.pins == nil {
		k.columns = append(k.columns[:0], k.picked...)
		return nil
	}
	k.columns, err = r.pins.Apply(k.columns[:0], k.picked, r.pinContext(c.declared.plan))
	return err
}

func missingKeyValue(name string, row column.Value) error {
	for i := 1; i < len(row); i += len(row.At(i)) {
		if other := string(row[i].Name); other != name && strings.EqualFold(other, name) {
			return fmt.Errorf("%w. It has %q, and letter case counts", errNoKeyValue, other)
		}
	}
	return errNoKeyValue
}

// fieldOf returns the first value that one of the structs has for the named
// field, or nil. Any of the structs may be nil.
func fieldOf(name string, structs ...column.Value) column.Value {
	for _, s := range structs {
		if s == nil {
			continue
		}
		if v := s.Field(name); v != nil && v[0].Kind != schema.Null {
			return v
		}
	}
	return nil
}
