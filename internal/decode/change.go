package decode

import (
	"bytes"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

var valueName = []byte(schema.ValueColumn)

// change is what a record asks of one row of its table. It points into the record and
// into its reader, and so lasts until the next change is read.
type change struct {
	op       schema.Op
	truncate bool
	// row is an upsert's struct. It is nil for a patch until that is applied.
	row column.Value
	// valueAt is the index in the reader's values of a row that came in no envelope.
	valueAt int
	// key is the canonical key, or nil. fields is the struct of its fields, or nil.
	key    []byte
	fields column.Value

	// tombstone is set if the record's value is null.
	tombstone bool
	// isGiven is set if the row came from DecodeRows, and not from a record.
	isGiven  bool
	declared declaration
	event    envelope.Event
	// incomplete is set if the row is a patch, is partial or has placeholders.
	incomplete bool
	// merges is set if the row is to be merged into its key's previous one.
	merges bool
	// relation and old are set for a change event, if key or aggregate depends on them.
	relation keyRelation
	old      oldRow
	// pendingRefusal refuses the change, unless its key's previous row shows that it can be applied.
	pendingRefusal error
	// revises is set if the change may concern a row that an aggregate has counted.
	revises bool
	// move is set on both halves of an update that may take its row to another key.
	move *keyMove
	// decoding is what the table's decode settings will be once the change is accepted.
	decoding *schema.Draft
	// lineage is what the table's lineage will be then. It is nil until a record has come with a schema.
	lineage *schema.Lineage
}

// leavesKey reports whether the change is the first half of a move: the delete of the old key.
func (c *change) leavesKey() bool { return c.move != nil && c.op == schema.Delete }

func (c *change) wantsPrevious() bool {
	needs := c.incomplete || c.merges || c.revises || c.pendingRefusal != nil || c.move != nil && c.move.needsRows
	return needs && c.key != nil && c.decoding.Mode == schema.Keyed
}

// hasRouterField reports whether the change's key has the field that Debezium's topic router adds.
func (c *change) hasRouterField() bool {
	return c.fields != nil && slices.ContainsFunc(debezium.RouterFields, func(name string) bool {
		return c.fields.Field(name) != nil
	})
}

// hasWholeOldRow reports whether an update's old row can be believed. Postgres sends either
// the whole of it or none, unless the columns of its replica identity are large.
func (c *change) hasWholeOldRow() bool {
	if c.event.OldRow == envelope.OldRowSome {
		return c.event.Before != nil && (!c.old.keyMissing || c.relation.absent)
	}
	return c.event.Before != nil &&
		(!c.old.keyFilled || c.old.values > 0 || c.relation.absent || c.event.AlwaysHasOldRow())
}

// sourceValue returns the change's value of a field of the source, which may be a null, or nil if it has none.
func (c *change) sourceValue(f *sourceField) column.Value {
	if c.event.Source != nil {
		return c.event.Source.Field(f.name)
	}
	if c.isGiven {
		return c.row.Field(string(f.column))
	}
	if !c.event.Flat {
		return nil
	}
	for _, name := range f.flatNames {
		if v := fieldOf(name, c.event.After, c.event.Before); v != nil {
			return v
		}
	}
	return nil
}

func (c *change) overrideContext(p *plan.Plan, scratch *plan.Scratch) override.Context {
	return override.Context{Scratch: scratch, BareDebezium: p == nil && c.decoding.Debezium}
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

// appendNamed appends v to a struct, as its field with the name.
func appendNamed(dst column.Value, name []byte, v column.Value) column.Value {
	at := len(dst)
	dst = append(dst, v...)
	dst[at].Name = name
	return dst
}

// sameValue reports whether two values of one column are identical, node for node.
func sameValue(a, b column.Value) bool {
	return slices.EqualFunc(a, b, func(m, n column.Node) bool {
		return m.Kind == n.Kind && m.Int == n.Int && m.High == n.High && m.Scale == n.Scale &&
			bytes.Equal(m.Bytes, n.Bytes) && bytes.Equal(m.Name, n.Name)
	})
}

// withFields appends the struct v to dst. Where the struct changed has a field of the same name, that is used
// instead.
func withFields(dst, v, changed column.Value) column.Value {
	if v == nil {
		return nil
	}
	start := len(dst)
	dst = append(dst, v[0])
	for field := range v.Parts() {
		if other := changed.Field(string(field[0].Name)); other != nil {
			field = other
		}
		dst = append(dst, field...)
	}
	dst.Close(start)
	return dst
}
