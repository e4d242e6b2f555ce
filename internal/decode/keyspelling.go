package decode

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strconv"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/pin"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// A record's key may spell a column in another way than its value does: a date as a count of days, or a
// number as text or in binary. The way that leads from the new row to the new key is the one that leads
// from the old row to the old key.

// keySpelling is a way from a column's value to a member of a canonical key.
type keySpelling uint8

const (
	spelledAlike keySpelling = iota
	spelledAsText
	spelledBare // without the quotes of text, or as a count of days or microseconds
	spelledInMillis
	spelledInNanos
	spelledInKeyType
	// These are for keys without fields.
	spelledByFormat
	spelledAsLong
	spelledAsInt
	spelledAsBytes
	noSpelling
)

// rowPair is the old and the new row of an update.
type rowPair struct {
	before, after column.Value
}

// rowsAsWritten returns the rows of an update in Connect JSON without their schema, which is how a key in
// that format is compared. For any other record they are nil.
func (r *reader) rowsAsWritten() rowPair {
	payload := r.decoded.ConnectPayload()
	if payload == nil {
		return rowPair{}
	}
	event, err := json.Append(nil, payload, &r.scratch)
	if err != nil {
		return rowPair{}
	}
	return rowPair{before: fieldOf("before", event), after: fieldOf("after", event)}
}

// respeller spells the values of a change's row as its key does.
type respeller struct {
	change  *change
	scratch *plan.Scratch
	buffer  []byte
}

// respell returns the member that the old value of the named column would have given.
func (r *respeller) respell(m *canonical.Member, name string, rows rowPair) ([]byte, bool) {
	if rows.before == nil || rows.after == nil {
		return nil, false
	}
	was, is := rows.before.Field(name), rows.after.Field(name)
	if was == nil || is == nil {
		return nil, false
	}
	how := r.spellingOf(m, is)
	if how != noSpelling && was[0].Kind == schema.Null && m.Name != nil {
		how = spelledAlike
	}
	return r.spell(m, was, how)
}

// spellingOf returns the first spelling that leads from v to the member.
func (r *respeller) spellingOf(m *canonical.Member, v column.Value) keySpelling {
	used, meter := len(r.scratch.Bytes), r.scratch.Meter
	defer func() { r.scratch.Bytes, r.scratch.Meter = r.scratch.Bytes[:used], meter }()
	for how := range noSpelling {
		if spelled, ok := r.spell(m, v, how); ok && bytes.Equal(spelled, m.Value) {
			return how
		}
	}
	return noSpelling
}

// spell returns v in the place of the member's value, and reports whether the spelling applies to it.
func (r *respeller) spell(m *canonical.Member, v column.Value, how keySpelling) ([]byte, bool) {
	if m.Name != nil {
		return r.spellMember(m, v, how)
	}
	var (
		raw     []byte
		ok      bool
		n       = &v[0]
		integer = n.Kind == schema.Int || n.Kind == schema.Long
	)
	switch how {
	case spelledByFormat:
		return r.keepCopy(canonical.Append(r.buffer[:0], v, r.scratch))
	case spelledAsLong:
		raw, ok = r.keepIf(binary.BigEndian.AppendUint64(r.scratch.Bytes, uint64(n.Int)), integer)
	case spelledAsInt:
		fits := integer && n.Int == int64(int32(n.Int))
		raw, ok = r.keepIf(binary.BigEndian.AppendUint32(r.scratch.Bytes, uint32(n.Int)), fits)
	case spelledAsBytes:
		raw, ok = n.Bytes, n.Kind == schema.Binary
		if n.Kind == schema.String { // a UUID
			grown, err := hex.AppendDecode(r.scratch.Bytes, bytes.ReplaceAll(n.Bytes, []byte("-"), nil))
			raw, ok = r.keepIf(grown, err == nil)
		}
	default:
		raw, ok = r.spellMember(m, v, how)
	}
	return r.keepIf(canonical.AppendOpaque(r.scratch.Bytes, raw), ok)
}

func (r *respeller) spellMember(m *canonical.Member, v column.Value, how keySpelling) ([]byte, bool) {
	n := &v[0]
	isInstant := n.Kind == schema.Timestamp || n.Kind == schema.Timestamptz
	count := func(i int64, ok bool) ([]byte, bool) { return r.keepIf(strconv.AppendInt(r.scratch.Bytes, i, 10), ok) }
	switch how {
	case spelledAlike:
		return r.spellExactly(v)
	case spelledAsText:
		return r.spellExactly(column.Value{column.Text(r.scratch.Keep(v.AppendText(r.scratch.Bytes)))})
	case spelledBare:
		if n.Kind == schema.String {
			return n.Bytes, true
		}
		return count(n.Int, isInstant || n.Kind == schema.Date)
	case spelledInMillis:
		return count(n.Int/1000, isInstant && n.Int%1000 == 0)
	case spelledInNanos:
		return count(n.High, isInstant && n.High != 0)
	case spelledInKeyType:
		return r.spellInKeyType(m, v)
	default:
		return nil, false
	}
}

// spellInKeyType is for a key that has a schema, beside a value that has none.
func (r *respeller) spellInKeyType(m *canonical.Member, v column.Value) ([]byte, bool) {
	c := r.change
	field := c.keyField(m, string(v[0].Name))
	if field == nil || field[0].Kind.Nested() || v[0].Kind == schema.Null {
		return nil, false
	}
	t := schema.Of(field[0].Kind)
	if t.Kind == schema.Decimal {
		t = schema.DecimalOf(schema.MaxPrecision, field[0].Scale)
	}
	converted, ok := pin.Convert(v, t, c.pinContext(c.declared.plan, r.scratch))
	if !ok {
		return nil, false
	}
	return r.spellExactly(column.Value{converted})
}

func (r *respeller) spellExactly(v column.Value) ([]byte, bool) {
	return r.keepCopy(canonical.AppendExact(r.buffer[:0], v, r.scratch))
}

// keepCopy is for a spelling that could not be appended to the scratch, because making it uses that too.
func (r *respeller) keepCopy(spelled []byte, ok bool) ([]byte, bool) {
	r.buffer = spelled
	return r.keepIf(append(r.scratch.Bytes, spelled...), ok)
}

func (r *respeller) keepIf(grown []byte, ok bool) ([]byte, bool) { return r.scratch.Keep(grown), ok }
