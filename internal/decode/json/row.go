package json

import (
	"cmp"
	"math"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// RowReader reads objects straight into a builder's columns. It gives the rows that Append and Builder.Set would, in
// less time: it expects the members in the order of the last object, each with a value of its column's type.
// It reports no errors, so an object that it refuses must be read by those two.
type RowReader struct {
	// MayIgnore reports whether a member that has no column, and is null, may be left out.
	MayIgnore func(name []byte) bool
	// Conversions is empty, or has an entry for each of the builder's columns, which is nil for most.
	Conversions []Conversion

	scanner   scanner
	converted column.Value
}

// Conversion appends to dst what a column is to store in place of v.
type Conversion func(dst, v column.Value) (column.Value, error)

// Set starts a row with the members of data, whose first byte must be {, and counts its values in the scratch's meter.
// If it reports false, the builder is as it was.
func (r *RowReader) Set(b *column.Builder, data []byte, scratch *plan.Scratch) bool {
	s := &r.scanner
	s.data, s.scratch = data, scratch
	s.depth, s.maxDepth = 1, cmp.Or(scratch.MaxDepth, plan.DefaultMaxDepth)
	if values := r.readMembers(b); values > 0 && scratch.HoldValues(values) == nil {
		return true
	}
	b.DropRow()
	return false
}

// readMembers returns the number of values in the object, counting the object itself as one, or else failed.
func (r *RowReader) readMembers(b *column.Builder) (values int) {
	s, data, row := &r.scanner, r.scanner.data, b.Len()
	var previous *column.Slot
	slot, i := b.FirstSlot(), 1
	for values = 1; ; values++ {
		end := expectedNameEnd(data, i, slot)
		if end == 0 {
			slot, end = r.findSlot(b, i, previous)
		}
		if slot != nil {
			if !slot.Open(row) {
				return failed
			}
			i = skipSpace(data, end)
			end = 0
			convert := r.conversionOf(slot)
			if convert == nil {
				end = addUsualValue(data, i, slot)
			}
			if end == 0 {
				end = r.addValue(i, slot, convert)
				values += len(s.out) - 1
			}
			previous, slot = slot, slot.Next()
		}
		if end < 0 {
			return failed
		}

		i = skipSpace(data, end)
		switch c := s.peek(i); {
		case c == ',':
			i = skipSpace(data, i+1)
		case c == '}' && skipSpace(data, i+1) == len(data):
			return values + 1
		default:
			return failed
		}
	}
}

// expectedNameEnd returns the offset after the colon if the member at i is the slot's, and otherwise 0.
func expectedNameEnd(data []byte, i int, slot *column.Slot) int {
	if slot == nil {
		return 0
	}
	name := slot.PlainName()
	end := i + len(name) + len(`"":`)
	if end > len(data) || name == "" || data[i] != '"' || string(data[end-2:end]) != `":` {
		return 0
	}
	if string(data[i+1:end-2]) != name {
		return 0
	}
	return end
}

// findSlot reads a name and its colon, and returns its column and the offset of its value. A member with no column
// must be a null that may be ignored, and the offset is then the one after that null.
func (r *RowReader) findSlot(b *column.Builder, i int, previous *column.Slot) (*column.Slot, int) {
	s := &r.scanner
	i = skipSpace(s.data, i)
	if s.peek(i) != '"' {
		return nil, failed
	}
	name, i := s.slowText(i+1, plainEnd(s.data, i+1))
	if i < 0 {
		return nil, failed
	}
	i = skipSpace(s.data, i)
	if s.peek(i) != ':' {
		return nil, failed
	}
	slot := b.FindSlot(name, previous)
	i = skipSpace(s.data, i+1)
	switch {
	case slot != nil:
		return slot, i
	case s.peek(i) == 'n' && r.MayIgnore(name):
		return nil, s.word(i, "null")
	default:
		return nil, failed
	}
}

func (r *RowReader) conversionOf(slot *column.Slot) Conversion {
	if len(r.Conversions) == 0 {
		return nil
	}
	return r.Conversions[slot.Place()]
}

// addValue adds any value, by way of its nodes. convert may be nil.
func (r *RowReader) addValue(i int, slot *column.Slot, convert Conversion) int {
	s := &r.scanner
	s.out = s.out[:0]
	i = s.value(i, nil)
	if i < 0 {
		return failed
	}
	v := s.out
	if convert != nil {
		var err error
		if r.converted, err = convert(r.converted[:0], v); err != nil {
			return failed
		}
		v = r.converted
	}
	if !slot.Add(v) {
		return failed
	}
	return i
}

// addUsualValue adds a plain string, a short number or a boolean that is of the column's own kind, and returns the
// offset after it. It returns 0 for any other value.
func addUsualValue(data []byte, i int, slot *column.Slot) int {
	if i >= len(data) {
		return 0
	}
	switch kind := slot.Kind(); {
	case data[i] == '"' && slot.TakesAnyText():
		end := plainEnd(data, i+1)
		if end == len(data) || data[end] != '"' {
			return 0
		}
		slot.AddText(data[i+1 : end])
		return end + 1
	case kind == schema.Long, kind == schema.Double:
		return addShortNumber(data, i, slot)
	case kind != schema.Bool || i+len("false") > len(data):
		return 0
	case string(data[i:i+len("false")]) == "false":
		slot.AddBool(0)
		return i + len("false")
	case string(data[i:i+len("true")]) == "true":
		slot.AddBool(1)
		return i + len("true")
	default:
		return 0
	}
}

// addShortNumber takes up to 15 digits without an exponent, which a double holds exactly.
func addShortNumber(data []byte, start int, slot *column.Slot) int {
	first := start
	if data[start] == '-' {
		first++
	}
	point, sum := digits(data, first, 0)
	if point == first || point == len(data) || data[first] == '0' && point > first+1 {
		return 0
	}
	end, places := point, 0
	if data[point] == '.' {
		end, sum = digits(data, point+1, sum)
		places = end - point - 1
		if places == 0 || end == len(data) || slot.Kind() != schema.Double {
			return 0
		}
	}
	if point-first+places >= len(exactPowers) || data[end]|0x20 == 'e' {
		return 0
	}
	number := int64(sum)
	if first > start {
		number = -number
	}
	switch {
	case slot.Kind() == schema.Long:
		slot.AddBits(uint64(number))
	case first > start && number == 0:
		return 0 // As a double, -0.0 keeps its sign and -0 does not.
	default:
		slot.AddBits(math.Float64bits(float64(number) / exactPowers[places]))
	}
	return end
}

// AppendOneMember is Append for an object such as {"id":7} or {"id":"a"}, as most keys are: one member, no white
// space, no escapes, only ASCII, and no number but an integer in its shortest form. It reports false for any other.
func AppendOneMember(dst column.Value, data []byte) (column.Value, bool) {
	last := len(data) - 1
	if len(data) < len(`{"":0}`) || string(data[:2]) != `{"` || data[last] != '}' {
		return dst, false
	}
	nameEnd := plainEnd(data, 2)
	start := nameEnd + len(`":`)
	if start >= last || string(data[nameEnd:start]) != `":` {
		return dst, false
	}
	const maxDigits = 18
	kind, text := schema.Long, data[start:last:last]
	end, number := digits(data, start, 0)
	switch {
	case end == last && len(text) <= maxDigits && (text[0] != '0' || len(text) == 1):
	case len(text) >= 2 && text[0] == '"' && data[last-1] == '"' && plainEnd(data, start+1) == last-1:
		kind, text = schema.String, data[start+1:last-1:last-1]
	default:
		return dst, false
	}
	dst = append(dst, make(column.Value, 2)...)
	object, member := &dst[len(dst)-2], &dst[len(dst)-1]
	object.Kind, object.Inner = schema.Struct, 1
	member.Name, member.Kind = data[2:nameEnd:nameEnd], kind
	member.Bytes, member.Int = text, int64(number)
	return dst, true
}
