package decode

import (
	"bytes"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/schema"
)

// An update whose old row has another key is read twice: as a delete of the old key, and as an upsert of
// the new one. The old row may hold fillers, though, and then its key is made up. So unless the producer
// always sends true values, the delete counts only if the table's rows bear it out.

// keyMove is what the two halves of such an update share.
type keyMove struct {
	// certain is set if the old row holds no fillers.
	certain bool
	// needsRows is set if either half needs the rows of the two keys.
	needsRows bool
	// newKey is the canonical key of the second half, before any mask, and newFields has its fields.
	newKey    []byte
	newFields column.Value
	// confirmed is set once the first half is applied, and row is then what the old key had, if that was read.
	// suspected is set if it is not applied, though the new key has no row and the old one looks real.
	confirmed, suspected bool
	row                  column.Value
}

const warnUnconfirmedMove = "an update has another key in its old row, but the table's row under that key may be " +
	"a different one, so it was kept. If the source row did change its key, it is now in the table twice"

// leavesKey reports whether the change is the first half of a move.
func (c *change) leavesKey() bool { return c.move != nil && c.op == schema.Delete }

// splitMove makes an update the delete of its old key, and has its event read again. The second time
// it leaves the update as it is.
func (r *reader) splitMove(oldKey []byte, oldFields column.Value) {
	c, m := &r.change, &r.sources.move
	c.move = m
	if r.record.rereadsEvent {
		r.record.rereadsEvent = false
		return
	}
	r.record.rereadsEvent = true
	r.record.nextEvent--

	e := &c.event
	*m = keyMove{certain: e.OldRow != envelope.OldRowUnsure || e.AlwaysHasOldRow() || c.relation.absent}
	m.needsRows = !m.certain || e.Partial || r.options.Folds() || r.placeholder.In(e.After)
	m.newKey, m.newFields = r.scratch.Keep(append(r.scratch.Bytes, c.key...)), c.fields
	c.op, c.row, c.key, c.fields = schema.Delete, nil, oldKey, oldFields
}

// confirmMove reports whether the first half of a move is to be applied. old is the row of its key, or nil.
func (r *run) confirmMove(c *change, old column.Value) (bool, error) {
	m := c.move
	switch {
	case m.certain:
		m.confirmed = true
	case r.options.Replay:
		// The table has read on since. A key that has a row in it was not deleted, or has come back.
		m.confirmed = !r.previous.rows[string(c.key)].inTable
	default:
		newKey := m.newKey
		if r.masker != nil {
			newKey = r.masker.Hash(newKey)
		}
		next, err := r.rowOf(newKey, c, r.record.Partition)
		if err != nil {
			return false, err
		}
		m.confirmed = r.weighMove(c, old, next != nil)
	}
	if !m.confirmed || r.options.Replay {
		return m.confirmed, nil
	}
	if r.options.accumulates() && c.relation.shared {
		return false, errRegrouped
	}
	m.row = old
	return true, nil
}

// weighMove decides on a move whose old row may hold fillers. An update that keeps its key finds a row
// under that key, and a made-up old key has no row, or that of another source row.
func (r *run) weighMove(c *change, old column.Value, newKeyHasRow bool) bool {
	madeUp := slices.ContainsFunc(r.sources.finder.columns, func(name string) bool {
		was, is := c.event.Before.Field(name), c.event.After.Field(name)
		return was != nil && is != nil && !sameValue(was, is) && debezium.LooksLikeFiller(was)
	})
	if old == nil { // The row may still be on its way in another partition.
		return !madeUp && !newKeyHasRow
	}
	like := r.compareOldRow(c, old)
	switch {
	case madeUp && newKeyHasRow && !c.relation.outside:
		return false // Rows may be alike in all but their keys.
	case madeUp && !like.differs && like.sameValues == 0:
		c.move.suspected = !newKeyHasRow
		return false
	case !like.differs:
		return like.sameValues > 0 || !newKeyHasRow
	case madeUp || newKeyHasRow:
		return false
	case like.values == 0 || like.sameValues > 0:
		// The old row has nothing but its key, or the table has yet to read the row's last update.
		return true
	default:
		c.move.suspected = true
		return false
	}
}

// likeness is how an event's old row compares with a stored row, apart from the key's columns.
type likeness struct {
	// values counts the columns that do not look like fillers, and sameValues those that the stored row has too.
	values, sameValues int
	// differs is set if any column is not the stored row's, even one that looks like a filler.
	differs bool
}

func (r *run) compareOldRow(c *change, stored column.Value) (like likeness) {
	asStored, err := r.convertOldRow(c)
	if err != nil {
		return likeness{differs: true}
	}
	lacks := false
	for field := range c.event.Before.Parts() {
		name := string(field[0].Name)
		if slices.Contains(r.sources.finder.columns, name) || asStored.Field(name) == nil {
			continue
		}
		isValue, have := !debezium.LooksLikeFiller(field), fieldOf(name, stored)
		same := r.equalsStored(fieldOf(name, asStored), have)
		if isValue {
			like.values++
		}
		switch {
		case same && isValue:
			like.sameValues++
		case !same && have == nil: // A column that was added with a default is null in older rows.
			lacks = true
		case !same:
			like.differs = true
		}
	}
	like.differs = like.differs || lacks && like.sameValues == 0
	return like
}

// convertOldRow returns the event's old row without its placeholders, masked and pinned.
func (r *run) convertOldRow(c *change) (row column.Value, err error) {
	row = column.Value{{Kind: schema.Struct}}
	for field := range c.event.Before.Parts() {
		if !r.placeholder.Is(field) {
			row = append(row, field...)
		}
	}
	row.Close(0)
	if r.masker != nil {
		row, err = r.masker.Apply(nil, row, nil)
	}
	if r.pins != nil && err == nil {
		row, err = r.pins.Apply(nil, row, r.pinContext(c.declared.plan))
	}
	return row, err
}

// arrive returns the row that the second half of a move follows. own is that of its new key, or nil.
func (r *run) arrive(c *change, own column.Value) column.Value {
	m := c.move
	if !m.confirmed && c.relation.outside && !r.options.Replay {
		c.doubt = errUnplacedUpdate
	} else if m.suspected {
		r.choice.Warn(warnUnconfirmedMove)
	}
	if m.row != nil {
		return m.row
	}
	return own
}

// sameValue reports whether two values of one column are spelled alike.
func sameValue(a, b column.Value) bool {
	return slices.EqualFunc(a, b, func(m, n column.Node) bool {
		return m.Kind == n.Kind && m.Int == n.Int && m.High == n.High && m.Scale == n.Scale &&
			bytes.Equal(m.Bytes, n.Bytes) && bytes.Equal(m.Name, n.Name)
	})
}

// withFields appends the struct v to dst, with those of its fields replaced that the struct changed has.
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
