package column

import (
	"encoding/binary"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/frazil-io/frazil/internal/schema"
)

// RowDecoder decodes EncodedRows under one schema. It trusts their bytes, so check any that come from a file.
// It is immutable.
type RowDecoder struct {
	schema *schema.Schema
	layout []cellDecoder
	own    int // how many columns of the layout are the table's own
}

// NewRowDecoder returns a decoder of the rows that a table has under the schema.
func NewRowDecoder(s *schema.Schema) *RowDecoder {
	return &RowDecoder{schema: s, layout: newCellDecoders(s.Layout()), own: len(s.Fields)}
}

// Schema returns the decoder's schema.
func (d *RowDecoder) Schema() *schema.Schema { return d.schema }

// AppendValue appends the row to dst as a struct of the table's own columns, as Rows.AppendRow does.
// picked is nil, or says of each column whether it is wanted. Strings point into the row.
func (d *RowDecoder) AppendValue(dst Value, row EncodedRow, picked []bool) Value {
	r := rowReader{row: row}
	start := len(dst)
	dst = r.appendFields(append(dst, Node{Kind: schema.Struct}), d.layout[:d.own], picked)
	dst.Close(start)
	return dst
}

// AppendMembers appends each column of the layout, or only the table's own, to text as `"name":value,`. The value
// is as AppendCellJSON gives it. To cuts it appends where each member starts, and where its value does.
func (d *RowDecoder) AppendMembers(text []byte, cuts []uint32, row EncodedRow, onlyOwn bool) ([]byte, []uint32) {
	r := rowReader{row: row}
	groups := [][]cellDecoder{d.layout[:d.own], d.layout[d.own:]}
	if onlyOwn {
		groups = groups[:1]
	}
	for _, columns := range groups {
		present := bitmap(r.bytes())
		for place := range columns {
			c := &columns[place]
			cuts = append(cuts, uint32(len(text)), uint32(len(text)+len(c.jsonName)))
			text = append(r.appendJSON(append(text, c.jsonName...), c, present.has(place)), ',')
		}
	}
	return text, cuts
}

// Columns returns the rows in Arrow columns, with only the picked ones set. It reports false if a value
// does not fit the schema.
func (d *RowDecoder) Columns(rows []EncodedRow, pick func(schema.Field) bool) (Rows, bool) {
	vectors := make([]*vector, len(d.layout))
	for place, f := range d.schema.Layout() {
		if f.ID == schema.SeqID || pick == nil || pick(f) {
			vectors[place] = newVector(f.Type, len(rows))
		}
	}
	var cell Value
	for i, row := range rows {
		r := rowReader{row: row}
		for _, span := range [...][2]int{{0, d.own}, {d.own, len(d.layout)}} {
			present := bitmap(r.bytes())
			for place := span[0]; place < span[1]; place++ {
				if !present.has(place - span[0]) {
					continue
				}
				cell = r.appendCell(cell[:0], &d.layout[place], nil)
				if out := vectors[place]; out != nil {
					out.pad(i)
					if !out.add(cell) {
						return Rows{}, false
					}
				}
			}
		}
	}
	columns := make([]arrow.Array, len(vectors))
	for place, v := range vectors {
		if v != nil {
			columns[place] = v.array(len(rows))
		}
	}
	return Rows{Schema: d.schema, Len: len(rows), Columns: columns}, true
}

// cellDecoder is a field, in the form that decoding needs.
type cellDecoder struct {
	kind, stored     schema.Kind
	precision, scale uint8
	jsonNonFinite    bool
	source           []byte
	jsonName         []byte // with its quotes and a colon
	parts            []cellDecoder
}

func newCellDecoders(fields []schema.Field) []cellDecoder {
	decoders := make([]cellDecoder, len(fields))
	for i, f := range fields {
		t := f.Type
		decoders[i] = cellDecoder{
			kind: t.Kind, stored: t.Stored(), precision: t.Precision, scale: t.Scale, jsonNonFinite: t.JSONNonFinite,
			source: []byte(f.Source), jsonName: append(AppendQuoted(nil, []byte(f.Name)), ':'),
			parts: newCellDecoders(t.Fields),
		}
	}
	return decoders
}

// bitmap says which fields of a struct are not null.
type bitmap []byte

func (b bitmap) has(position int) bool {
	return position>>3 < len(b) && b[position>>3]&(1<<(position&7)) != 0
}

// rowReader reads the values of an EncodedRow in order.
type rowReader struct {
	row []byte
	at  int
}

func (r *rowReader) uvarint() (n uint64) {
	for shift := 0; ; shift += 7 {
		b := r.row[r.at]
		r.at++
		n |= uint64(b&0x7f) << (shift & 63)
		if b < 0x80 {
			return n
		}
	}
}

func (r *rowReader) varint() int64 {
	n := r.uvarint()
	return int64(n>>1) ^ -int64(n&1)
}

func (r *rowReader) bytes() []byte {
	size := int(r.uvarint())
	r.at += size
	return r.row[r.at-size : r.at : r.at]
}

// readLeaf reads into an empty node a value that is not stored as a nested one.
func (r *rowReader) readLeaf(n *Node, c *cellDecoder) {
	n.Kind = c.kind
	switch c.stored {
	case schema.String, schema.Binary:
		text := r.bytes()
		if c.kind == c.stored { // otherwise it is a struct without fields, stored as "{}"
			n.Bytes = text
		}
	case schema.Float, schema.Double:
		n.Int = int64(binary.LittleEndian.Uint64(r.row[r.at:]))
		r.at += 8
		if c.jsonNonFinite && n.IsNonFinite() {
			n.High = fromJSON
		}
	case schema.Decimal:
		n.Int = r.varint()
		n.High = r.varint()
		n.Precision, n.Scale = c.precision, c.scale
	default:
		n.Int = r.varint()
	}
}

func (r *rowReader) appendFields(dst Value, fields []cellDecoder, picked []bool) Value {
	present := bitmap(r.bytes())
	for position := range fields {
		if !present.has(position) {
			continue
		}
		start := len(dst)
		dst = r.appendCell(dst, &fields[position], fields[position].source)
		if picked != nil && !picked[position] {
			dst = dst[:start]
		}
	}
	return dst
}

func (r *rowReader) appendCell(dst Value, c *cellDecoder, name []byte) Value {
	start := len(dst)
	dst = append(dst, Node{})
	dst[start].Name = name
	switch c.stored {
	case schema.Struct:
		dst = r.appendFields(dst, c.parts, nil)
	case schema.List, schema.Map:
		for range r.uvarint() {
			for p := range c.parts {
				if r.uvarint() == 0 {
					dst = append(dst, Node{})
				} else {
					dst = r.appendCell(dst, &c.parts[p], nil)
				}
			}
		}
	default:
		r.readLeaf(&dst[start], c)
		return dst
	}
	dst[start].Kind = c.kind
	dst.Close(start)
	return dst
}

func (r *rowReader) appendJSON(dst []byte, c *cellDecoder, isPresent bool) []byte {
	switch {
	case !isPresent:
		return append(dst, "null"...)
	case c.kind == schema.String:
		return appendMostlyPlain(dst, r.bytes())
	case c.kind == schema.Long:
		return strconv.AppendInt(dst, r.varint(), 10)
	case c.stored == schema.Struct:
		dst = append(dst, '{')
		present := bitmap(r.bytes())
		for position := range c.parts {
			field := &c.parts[position]
			dst = append(r.appendJSON(append(dst, field.jsonName...), field, present.has(position)), ',')
		}
		return closeJSON(dst, '}')
	case c.stored == schema.List:
		dst = append(dst, '[')
		for range r.uvarint() {
			dst = append(r.appendJSON(dst, &c.parts[0], r.uvarint() != 0), ',')
		}
		return closeJSON(dst, ']')
	case c.stored == schema.Map:
		dst = append(dst, '{')
		for range r.uvarint() {
			key := Value{{}}
			if r.uvarint() != 0 {
				key = r.appendCell(key[:0], &c.parts[0], nil)
			}
			dst = append(AppendQuoted(dst, key.AppendText(nil)), ':')
			dst = append(r.appendJSON(dst, &c.parts[1], r.uvarint() != 0), ',')
		}
		return closeJSON(dst, '}')
	default:
		var leaf [1]Node
		r.readLeaf(&leaf[0], c)
		return Value(leaf[:]).AppendJSON(dst)
	}
}

// appendMostlyPlain is AppendQuoted, but quicker for text that needs no escape. It tests eight bytes at a time.
func appendMostlyPlain(dst, text []byte) []byte {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	rest := text
	for ; len(rest) >= 8; rest = rest[8:] {
		word := binary.LittleEndian.Uint64(rest)
		// Subtracting sets the high bit of a byte that is below a space, or that is zero after the xor.
		if ((word-ones*' ')|((word^ones*'"')-ones)|((word^ones*'\\')-ones))&^word&highBits != 0 {
			return AppendQuoted(dst, text)
		}
	}
	for _, c := range rest {
		if c < ' ' || c == '"' || c == '\\' {
			return AppendQuoted(dst, text)
		}
	}
	return append(append(append(dst, '"'), text...), '"')
}

// closeJSON ends an object or an array, in place of the comma after its last entry if it has any.
func closeJSON(dst []byte, bracket byte) []byte {
	if dst[len(dst)-1] == ',' {
		dst = dst[:len(dst)-1]
	}
	return append(dst, bracket)
}
