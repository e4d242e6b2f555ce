// Package debezium recognizes the values that Debezium makes up for columns which the database did not
// send, and those that it encodes.
package debezium

import (
	"crypto/md5"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Placeholder is what a connector sends in place of a large value that an
// update left unchanged. It takes a form to suit each type of column.
type Placeholder struct {
	raw string
	// texts are the forms of a string: the placeholder itself, its bytes in each
	// of binary.handling.mode's encodings, and an hstore as JSON.
	texts []string
	uuid  string
}

// NewPlaceholder returns the forms of the connector's unavailable.value.placeholder.
func NewPlaceholder(text string) *Placeholder {
	raw := []byte(text)
	quoted := column.AppendQuoted(nil, raw)
	sum := md5.Sum(raw) // A version 3 UUID without a namespace, as Java makes it.
	sum[6], sum[8] = sum[6]&0x0f|0x30, sum[8]&0x3f|0x80
	return &Placeholder{
		raw: text,
		texts: slices.Compact([]string{
			text, base64.StdEncoding.EncodeToString(raw), base64.URLEncoding.EncodeToString(raw),
			hex.EncodeToString(raw), fmt.Sprintf("{%s:%s}", quoted, quoted),
		}),
		uuid: fmt.Sprintf("%x-%x-%x-%x-%x", sum[:4], sum[4:6], sum[6:8], sum[8:10], sum[10:]),
	}
}

// In reports whether any field of the struct row is the placeholder.
func (p *Placeholder) In(row column.Value) bool {
	for i := 1; i < len(row); i += 1 + int(row[i].Inner) {
		if n := &row[i]; (len(n.Bytes) >= len(p.raw) || n.Inner > 0) && p.Is(row.At(i)) {
			return true
		}
	}
	return false
}

// Is reports whether v, the value of a column, is the placeholder.
func (p *Placeholder) Is(v column.Value) bool {
	switch n := &v[0]; {
	case n.Kind == schema.Struct:
		return len(v) == 2 && string(v[1].Name) == p.raw && p.isLeaf(&v[1])
	case n.Kind == schema.Map:
		return len(v) == 3 && p.isLeaf(&v[1]) && p.isLeaf(&v[2])
	case n.Kind != schema.List:
		return p.isLeaf(n)
	case len(v) == 2:
		return p.isLeaf(&v[1]) || string(v[1].Bytes) == p.uuid
	case len(v) == 4 && v[1].Kind == schema.Struct:
		return p.isLeaf(&v[2]) && p.isLeaf(&v[3]) // a map as a list of entries
	default:
		return p.isByteList(v[1:])
	}
}

func (p *Placeholder) isLeaf(n *column.Node) bool {
	if n.Kind == schema.Binary {
		return string(n.Bytes) == p.raw
	}
	return n.Kind == schema.String &&
		slices.ContainsFunc(p.texts, func(text string) bool { return text == string(n.Bytes) })
}

// isByteList reports whether the elements are numbers, one for each of the placeholder's bytes.
func (p *Placeholder) isByteList(elements column.Value) bool {
	if len(elements) != len(p.raw) {
		return false
	}
	for i := range elements {
		n, want := &elements[i], int64(int8(p.raw[i]))
		var same bool
		switch n.Kind {
		case schema.Int, schema.Long, schema.Date:
			same = n.Int == want
		case schema.Timestamp, schema.Timestamptz:
			same = n.Int == want || n.Int == want*1000 || n.High == want
		case schema.Float, schema.Double:
			same = n.Float() == float64(want)
		case schema.Decimal:
			same = n.Unscaled().ToFloat64(int32(n.Scale)) == float64(want)
		default:
		}
		if !same {
			return false
		}
	}
	return true
}
