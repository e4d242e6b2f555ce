package parquet

import "encoding/binary"

// Thrift's compact protocol numbers its types like this.
const (
	thriftI16    = 4
	thriftI32    = 5
	thriftI64    = 6
	thriftBinary = 8
	thriftList   = 9
	thriftStruct = 12
)

// thriftWriter appends structs in Thrift's compact protocol. The library does that by reflection, which would be
// most of the cost of a small file. A struct's fields must come in the order of their ids, at most 15 apart.
type thriftWriter struct {
	bytes  []byte
	lastID int // of the open struct's latest field
}

func (t *thriftWriter) field(id int, kind byte) {
	t.bytes = append(t.bytes, byte(id-t.lastID)<<4|kind)
	t.lastID = id
}

func (t *thriftWriter) number(n int64) { t.bytes = binary.AppendVarint(t.bytes, n) }

func (t *thriftWriter) text(s string) {
	t.bytes = append(binary.AppendUvarint(t.bytes, uint64(len(s))), s...)
}

func (t *thriftWriter) i32(id int, n int32) {
	t.field(id, thriftI32)
	t.number(int64(n))
}

func (t *thriftWriter) i64(id int, n int64) {
	t.field(id, thriftI64)
	t.number(n)
}

func (t *thriftWriter) binary(id int, b []byte) {
	t.field(id, thriftBinary)
	t.bytes = append(binary.AppendUvarint(t.bytes, uint64(len(b))), b...)
}

// list starts a field whose n elements the caller appends next.
func (t *thriftWriter) list(id int, kind byte, n int) {
	const longList = 15
	t.field(id, thriftList)
	t.bytes = append(t.bytes, byte(min(n, longList))<<4|kind)
	if n >= longList {
		t.bytes = binary.AppendUvarint(t.bytes, uint64(n))
	}
}

// element appends a struct that is not a field: an element of a list, or the outermost struct.
func (t *thriftWriter) element(appendFields func()) {
	outer := t.lastID
	t.lastID = 0
	appendFields()
	t.bytes = append(t.bytes, 0)
	t.lastID = outer
}

func (t *thriftWriter) nested(id int, appendFields func()) {
	t.field(id, thriftStruct)
	t.element(appendFields)
}
