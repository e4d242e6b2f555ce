package decode

import (
	"bytes"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/schema"
)

// rowComparer compares a change with a row that the table has stored.
type rowComparer struct {
	*workspace
	keys *keyReader
}

// checkPendingRefusal returns the change's pending refusal, unless the previous row of its key came from the same
// source row: then the columns that key names have not changed. The change must be masked and converted, as that
// row was.
func (r *rowComparer) checkPendingRefusal(c *change, previous column.Value) error {
	if previous == nil {
		return c.pendingRefusal
	}
	compared, same := r.compareSource(c, previous)
	switch {
	case c.op != schema.Delete && same:
		return nil
	case c.op != schema.Delete:
		return c.pendingRefusal
	case same && compared > 0:
		return nil
	case !c.old.keyFilled && (compared == 0 || r.recordKeyIsFiller(c)):
		return nil // Under REPLICA IDENTITY USING INDEX it is the primary key that holds fillers.
	default:
		return c.pendingRefusal
	}
}

// compareSource compares the fields of the record's key that key does not name with the same
// columns of a stored row. It returns how many there are, and whether all are equal.
func (r *rowComparer) compareSource(c *change, previous column.Value) (compared int, same bool) {
	if c.fields == nil {
		return 0, true
	}
	for field := range c.fields.Parts() {
		name := string(field[0].Name)
		if field[0].Kind == schema.Null || !r.isOnlyInRecordKey(name) {
			continue
		}
		compared++
		if !r.equalsStored(fieldOf(name, c.row, c.fields), fieldOf(name, previous)) {
			return compared, false
		}
	}
	return compared, true
}

// isOnlyInRecordKey reports whether one of a change's key fields comes from the record's key, and from no setting.
func (r *rowComparer) isOnlyInRecordKey(name string) bool {
	return !slices.Contains(r.options.Key, name) && !slices.Contains(r.addedColumns, name)
}

func (r *rowComparer) recordKeyIsFiller(c *change) bool {
	for field := range c.fields.Parts() {
		if r.isOnlyInRecordKey(string(field[0].Name)) && !debezium.LooksLikeFiller(field) {
			return false
		}
	}
	return true
}

// equalsStored reports whether v would equal stored, once it is in the same column. Either may be nil.
func (r *rowComparer) equalsStored(v, stored column.Value) bool {
	if v == nil || stored == nil {
		return v == nil && stored == nil
	}
	if order, err := column.CompareIn(v, stored, schema.Null); err == nil && order == 0 && !v[0].Kind.Nested() {
		return true
	}
	if v[0].Kind != stored[0].Kind && !stored[0].Kind.Nested() {
		// A key without a schema encodes a date as a number, though its value has a schema.
		storedType, _ := stored.Type() // A leaf always has a type.
		if converted, ok := override.Convert(v, storedType, r.overrideContext(r.keys.Plan)); ok {
			v = column.Value{converted}
		}
	}
	return bytes.Equal(v.AppendText(nil), stored.AppendText(nil))
}
