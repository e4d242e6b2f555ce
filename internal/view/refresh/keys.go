package refresh

import (
	"encoding/base64"
	"encoding/binary"
	"strconv"

	"github.com/zeebo/xxh3"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/schema"
)

// keyList has the keys of a batch of rows.
type keyList struct {
	bytes []byte
	ends  []int
}

func (l *keyList) reset() { l.bytes, l.ends = l.bytes[:0], l.ends[:0] }

// end ends the key that has been appended to the bytes.
func (l *keyList) end() { l.ends = append(l.ends, len(l.bytes)) }

func (l *keyList) at(i int) []byte {
	if i == 0 {
		return l.bytes[:l.ends[0]]
	}
	return l.bytes[l.ends[i-1]:l.ends[i]]
}

// keyEncoder gives the rows of a keyed view the canonical keys that lookups ask for.
type keyEncoder struct {
	readers []cell.Reader
	value   column.Value
}

func newKeyEncoder(columns []schema.Field, key []int) *keyEncoder {
	e := &keyEncoder{}
	for _, place := range key {
		e.readers = append(e.readers, cell.NewReader(columns[place]))
	}
	return e
}

// append appends the key of a row that has its columns at the places.
func (e *keyEncoder) append(dst []byte, row cell.Cell, places []int) []byte {
	e.value = append(e.value[:0], column.Node{Kind: schema.Struct})
	for i, place := range places {
		e.value = e.readers[i].Append(e.value, row.Part(place))
	}
	for i := range e.value {
		if n := &e.value[i]; (n.Kind == schema.Float || n.Kind == schema.Double) && n.Float() == 0 {
			n.Int = 0 // the two zeros are one group
		}
	}
	e.value.Close(0)
	return canonical.AppendKey(dst, e.value)
}

// rowHash is 96 bits of a hash of a row's values.
type rowHash [12]byte

// hashRow takes a seed that keeps anyone who writes the inputs from choosing two rows with one hash.
func hashRow(row cell.Cell, seed uint64) (h rowHash) {
	wide := xxh3.Hash128Seed(row, seed)
	binary.BigEndian.PutUint64(h[:], wide.Hi)
	binary.BigEndian.PutUint32(h[8:], uint32(wide.Lo))
	return h
}

// appendKey appends the key of one of the equal rows with the hash, in a view that has no key columns.
func (h rowHash) appendKey(dst []byte, number int64) []byte {
	dst = base64.RawURLEncoding.AppendEncode(dst, h[:])
	if number == 0 {
		return dst
	}
	return strconv.AppendInt(append(dst, '.'), number, 10)
}
