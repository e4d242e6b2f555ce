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

// appendRowHash appends the key of a row in a view that has no key columns: 96 bits of a hash of its values.
// The seed keeps anyone who writes the inputs from choosing two rows with one hash.
func appendRowHash(dst []byte, row cell.Cell, seed uint64) []byte {
	var raw [12]byte
	hash := xxh3.Hash128Seed(row, seed)
	binary.BigEndian.PutUint64(raw[:], hash.Hi)
	binary.BigEndian.PutUint32(raw[8:], uint32(hash.Lo))
	return base64.RawURLEncoding.AppendEncode(dst, raw[:])
}

// appendCopyKey appends the key of one of the equal rows with a hash. They are numbered from 0, with no gaps.
func appendCopyKey(dst, hash []byte, number int64) []byte {
	if number == 0 {
		return append(dst, hash...)
	}
	return strconv.AppendInt(append(append(dst, hash...), '.'), number, 10)
}
