package json

import (
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Write appends v as compact JSON that keeps what canonical JSON gives up: the order of members, null members, and
// the original text of numbers.
func Write(dst []byte, v column.Value) []byte {
	n := &v[0]
	if n.Kind == schema.Double && len(n.Bytes) > 0 {
		return append(dst, n.Bytes...)
	}
	if n.Kind != schema.Struct && n.Kind != schema.List {
		return v.AppendJSON(dst)
	}
	brackets := "[]"
	if n.Kind == schema.Struct {
		brackets = "{}"
	}
	dst = append(dst, brackets[0])
	for i := 1; i < len(v); i += len(v.At(i)) {
		if i > 1 {
			dst = append(dst, ',')
		}
		if n.Kind == schema.Struct {
			dst = append(column.AppendQuoted(dst, v[i].Name), ':')
		}
		dst = Write(dst, v.At(i))
	}
	return append(dst, brackets[1])
}
