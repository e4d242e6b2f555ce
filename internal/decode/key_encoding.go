package decode

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"strconv"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// A record's key may encode a column differently from its value: a date as a count of days, or a number as text or
// in binary. Whichever encoding turns the new row into the new key also turns the old row into the old key.

// keyEncoding is one way to turn a column's value into a member of a canonical key.
// A KeyForm stores these numbers.
type keyEncoding uint8

const (
	encodedAlike keyEncoding = iota
	encodedAsText
	encodedBare // without the quotes of text, or as a count of days or microseconds
	encodedInMillis
	encodedInNanos
	encodedInKeyType
	// These are for keys without fields.
	encodedByFormat
	encodedAsLong
	encodedAsInt
	encodedAsBytes
	noEncoding
)

// rowPair is the old and the new row of an update.
type rowPair struct {
	before, after column.Value
}

// keyPartEncoder encodes the values of a change's row as its key does.
type keyPartEncoder struct {
	change  *change
	scratch *plan.Scratch
	buffer  []byte
}

// encodeOld returns the member that the old value of the named column would have given.
func (e *keyPartEncoder) encodeOld(m *canonical.Member, name string, rows rowPair) ([]byte, bool) {
	if rows.before == nil || rows.after == nil {
		return nil, false
	}
	was, is := rows.before.Field(name), rows.after.Field(name)
	if was == nil || is == nil {
		return nil, false
	}
	how := e.encodingOf(m, is)
	if how != noEncoding && was[0].Kind == schema.Null && m.Name != nil {
		how = encodedAlike
	}
	return e.encode(m, was, how)
}

// encodingOf returns the first encoding that turns v into the member.
func (e *keyPartEncoder) encodingOf(m *canonical.Member, v column.Value) keyEncoding {
	used, meter := len(e.scratch.Bytes), e.scratch.Meter
	defer func() { e.scratch.Bytes, e.scratch.Meter = e.scratch.Bytes[:used], meter }()
	for how := range noEncoding {
		if encoded, ok := e.encode(m, v, how); ok && bytes.Equal(encoded, m.Value) {
			return how
		}
	}
	return noEncoding
}

// encode returns what v would be as the member's value, and reports whether the encoding applies to it.
func (e *keyPartEncoder) encode(m *canonical.Member, v column.Value, how keyEncoding) ([]byte, bool) {
	if m.Name != nil {
		return e.encodeMember(m, v, how)
	}
	var (
		raw     []byte
		ok      bool
		n       = &v[0]
		integer = n.Kind == schema.Int || n.Kind == schema.Long
	)
	switch how {
	case encodedByFormat:
		return e.keepCopy(canonical.Append(e.buffer[:0], v, e.scratch))
	case encodedAsLong:
		raw, ok = e.keepIf(binary.BigEndian.AppendUint64(e.scratch.Bytes, uint64(n.Int)), integer)
	case encodedAsInt:
		fits := integer && n.Int == int64(int32(n.Int))
		raw, ok = e.keepIf(binary.BigEndian.AppendUint32(e.scratch.Bytes, uint32(n.Int)), fits)
	case encodedAsBytes:
		raw, ok = n.Bytes, n.Kind == schema.Binary
		if n.Kind == schema.String { // a UUID
			grown, err := hex.AppendDecode(e.scratch.Bytes, bytes.ReplaceAll(n.Bytes, []byte("-"), nil))
			raw, ok = e.keepIf(grown, err == nil)
		}
	default:
		raw, ok = e.encodeMember(m, v, how)
	}
	return e.keepIf(canonical.AppendOpaque(e.scratch.Bytes, raw), ok)
}

func (e *keyPartEncoder) encodeMember(m *canonical.Member, v column.Value, how keyEncoding) ([]byte, bool) {
	n := &v[0]
	isInstant := n.Kind == schema.Timestamp || n.Kind == schema.Timestamptz
	count := func(i int64, ok bool) ([]byte, bool) {
		return e.keepIf(strconv.AppendInt(e.scratch.Bytes, i, 10), ok)
	}
	switch how {
	case encodedAlike:
		return e.encodeExactly(v)
	case encodedAsText:
		return e.encodeExactly(column.Value{column.Text(e.scratch.Keep(v.AppendText(e.scratch.Bytes)))})
	case encodedBare:
		if n.Kind == schema.String {
			return n.Bytes, true
		}
		return count(n.Int, isInstant || n.Kind == schema.Date)
	case encodedInMillis:
		return count(n.Int/1000, isInstant && n.Int%1000 == 0)
	case encodedInNanos:
		return count(n.High, isInstant && n.High != 0)
	case encodedInKeyType:
		return e.encodeInKeyType(m, v)
	default:
		return nil, false
	}
}

// encodeInKeyType is for a key that has a schema, beside a value that has none.
func (e *keyPartEncoder) encodeInKeyType(m *canonical.Member, v column.Value) ([]byte, bool) {
	c := e.change
	field := c.keyField(m, string(v[0].Name))
	if field == nil || field[0].Kind.Nested() || v[0].Kind == schema.Null {
		return nil, false
	}
	t := schema.Of(field[0].Kind)
	if t.Kind == schema.Decimal {
		t = schema.DecimalOf(schema.MaxPrecision, field[0].Scale)
	}
	converted, ok := override.Convert(v, t, c.overrideContext(c.declared.plan, e.scratch))
	if !ok {
		return nil, false
	}
	return e.encodeExactly(column.Value{converted})
}

func (e *keyPartEncoder) encodeExactly(v column.Value) ([]byte, bool) {
	return e.keepCopy(canonical.AppendExact(e.buffer[:0], v, e.scratch))
}

// keepCopy keeps text that could not be appended to the scratch directly, because making it uses the scratch too.
func (e *keyPartEncoder) keepCopy(encoded []byte, ok bool) ([]byte, bool) {
	e.buffer = encoded
	return e.keepIf(append(e.scratch.Bytes, encoded...), ok)
}

func (e *keyPartEncoder) keepIf(grown []byte, ok bool) ([]byte, bool) {
	return e.scratch.Keep(grown), ok
}
