package decode

import (
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/schema"
)

// An update whose old row has another key is a move. It is read twice: as a delete of the old key, and as an upsert
// of the new one. But the old row may hold fillers, which a connector sends in place of values that it does not
// know, and then its key is not a real one. So unless the producer always sends true values, the delete is applied
// only if the table's rows confirm it.

// keyMove is what the two halves of a move share.
type keyMove struct {
	// certain is set if the old row holds no fillers.
	certain bool
	// columns names the row's key columns.
	columns []string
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

// moveChecker decides whether the first half of a move is applied.
type moveChecker struct {
	rowComparer
	previous *previousLookup
}

// confirm reports whether the first half of a move is to be applied. old is the row of its key, or nil.
func (r *moveChecker) confirm(c *change, old column.Value) (bool, error) {
	m := c.move
	switch {
	case m.certain:
		m.confirmed = true
	case r.options.Replay:
		// The table is ahead of this record. If the key has a row, it was not deleted, or has come back.
		m.confirmed = !r.previous.loaded.rows[string(c.key)].inTable
	default:
		newKey := m.newKey
		if r.masker != nil {
			newKey = r.masker.Hash(newKey)
		}
		next, err := r.previous.rowOf(newKey, c, r.record.Partition)
		if err != nil {
			return false, err
		}
		m.confirmed = r.isLikelyMove(c, old, next != nil)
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

// isLikelyMove decides on a move whose old row may hold fillers. An update that keeps its key finds a row under that
// key. An old key made of fillers has no row, or has the row of another source row.
func (r *moveChecker) isLikelyMove(c *change, old column.Value, newKeyHasRow bool) bool {
	hasFillerKey := slices.ContainsFunc(c.move.columns, func(name string) bool {
		was, is := c.event.Before.Field(name), c.event.After.Field(name)
		return was != nil && is != nil && !sameValue(was, is) && debezium.LooksLikeFiller(was)
	})
	if old == nil { // The row may still be on its way in another partition.
		return !hasFillerKey && !newKeyHasRow
	}
	like := r.compareOldRow(c, old)
	switch {
	case hasFillerKey && newKeyHasRow && !c.relation.outside:
		return false // Rows may be alike in all but their keys.
	case hasFillerKey && !like.differs && like.sameValues == 0:
		c.move.suspected = !newKeyHasRow
		return false
	case !like.differs:
		return like.sameValues > 0 || !newKeyHasRow
	case hasFillerKey || newKeyHasRow:
		return false
	case like.values == 0 || like.sameValues > 0:
		// The old row has nothing but its key, or the table has yet to read the row's last update.
		return true
	default:
		c.move.suspected = true
		return false
	}
}

// rowComparison is how an event's old row compares with a stored row, apart from the key's columns.
type rowComparison struct {
	// values counts the columns that do not look like fillers, and sameValues those that the stored row has too.
	values, sameValues int
	// differs is set if any column is not the stored row's, even one that looks like a filler.
	differs bool
}

func (r *moveChecker) compareOldRow(c *change, stored column.Value) (like rowComparison) {
	asStored, err := r.convertOldRow(c)
	if err != nil {
		return rowComparison{differs: true}
	}
	lacks := false
	for field := range c.event.Before.Parts() {
		name := string(field[0].Name)
		if slices.Contains(c.move.columns, name) || asStored.Field(name) == nil {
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

// convertOldRow returns the event's old row without its placeholders, masked and converted.
func (r *moveChecker) convertOldRow(c *change) (row column.Value, err error) {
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
	if r.overrides != nil && err == nil {
		row, err = r.overrides.Apply(nil, row, r.overrideContext(c.declared.plan))
	}
	return row, err
}
