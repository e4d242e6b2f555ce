// Package mongo reads the documents in MongoDB's change events, and applies
// the updates that list only what changed.
package mongo

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/logical"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

var errNotDocument = errors.New("the Extended JSON is not a document")

// AppendDocument is Append for text that must be a document.
func AppendDocument(dst column.Value, text []byte, scratch *plan.Scratch) (column.Value, error) {
	out, err := Append(dst, text, scratch)
	if err == nil && out[len(dst)].Kind != schema.Struct {
		return dst, errNotDocument
	}
	return out, err
}

// AppendValue is AppendDocument for a value that is either such text, or the struct that it decodes to as JSON.
func AppendValue(dst, v column.Value, scratch *plan.Scratch) (column.Value, error) {
	if v[0].Kind == schema.String {
		return AppendDocument(dst, v[0].Bytes, scratch)
	}
	if v[0].Kind != schema.Struct {
		return dst, errNotDocument
	}
	if err := scratch.HoldValues(len(v)); err != nil {
		return dst, err
	}
	out, err := unwrap(dst, v, scratch)
	if err == nil && out[len(dst)].Kind != schema.Struct {
		return dst, errNotDocument
	}
	return out, err
}

// Append decodes Extended JSON, in its strict, relaxed or canonical mode, and
// appends it to dst. Each of BSON's types that a column can hold becomes that.
func Append(dst column.Value, text []byte, scratch *plan.Scratch) (column.Value, error) {
	out, err := json.Append(dst, text, scratch)
	if err != nil {
		return dst, err
	}
	// No value grows, so the result is written over the JSON as it is read.
	return unwrap(out[:len(dst)], out[len(dst):], scratch)
}

func unwrap(dst, v column.Value, scratch *plan.Scratch) (_ column.Value, err error) {
	root := v[0]
	if root.Kind == schema.Struct && len(v) > 1 && len(v[1].Name) > 0 && v[1].Name[0] == '$' {
		if n, ok, err := typed(v, scratch); ok || err != nil {
			n.Name = root.Name
			return append(dst, n), cmp.Or(err, scratch.Hold(0))
		}
	}
	start := len(dst)
	dst = append(dst, root)
	for i := 1; i < len(v); {
		part, name := v.At(i), v[i].Name
		i += len(part)
		if dst, err = unwrap(dst, part, scratch); err != nil && root.Kind == schema.Struct {
			return dst, plan.In(name, err)
		} else if err != nil {
			return dst, err
		}
	}
	dst.Close(start)
	return dst, nil
}

// typed returns the leaf that an object such as {"$oid": …} stands for. Other
// objects, such as a regular expression, stay structs.
func typed(v column.Value, scratch *plan.Scratch) (n column.Node, known bool, err error) {
	tag, inner := string(v[1].Name), v.At(1)
	if data, subtype := v.Field("$binary"), v.Field("$type"); len(v) == 3 && data != nil && subtype != nil {
		tag, inner = "$binary", v
	} else if len(inner) != len(v)-1 {
		return n, false, nil
	}
	text, ok := inner[0].Bytes, inner[0].Kind == schema.String
	switch tag {
	case "$oid", "$symbol", "$code", "$uuid":
		n = column.Text(text)
	case "$undefined":
		ok = true
	case "$numberInt", "$numberLong":
		n.Kind = schema.Long
		n.Int, err = strconv.ParseInt(string(text), 10, 64)
		ok = err == nil
	case "$numberDouble":
		f, err := strconv.ParseFloat(string(text), 64)
		n, ok = column.Fraction(schema.Double, f), err == nil
	case "$numberDecimal":
		var finite bool
		if n, finite = logical.ParseDecimal(text, scratch); !finite {
			n = column.Text(text) // NaN or an infinity
		}
	case "$date":
		n, ok = date(inner)
	case "$binary":
		n, ok = binary(inner, scratch)
	default:
		return n, false, nil
	}
	if !ok {
		return n, true, fmt.Errorf("a %s that is not valid", string(v[1].Name))
	}
	return n, true, nil
}

func date(v column.Value) (column.Node, bool) {
	millis, ok := v[0].Int, v[0].Kind == schema.Long
	if v[0].Kind == schema.String {
		var at time.Time
		at, _, ok = column.ParseTime(string(v[0].Bytes))
		millis = at.UnixMilli()
	} else if long := v.Field("$numberLong"); long != nil {
		var err error
		millis, err = strconv.ParseInt(string(long[0].Bytes), 10, 64)
		ok = err == nil
	}
	return column.Node{Kind: schema.Timestamptz, Int: millis * 1000}, ok && millis*1000/1000 == millis
}

// binary reads an object of base64 and a subtype. A UUID becomes its text.
func binary(v column.Value, scratch *plan.Scratch) (column.Node, bool) {
	data, subtype := v.Field("base64"), v.Field("subType")
	if data == nil {
		data, subtype = v.Field("$binary"), v.Field("$type")
	}
	if data == nil || subtype == nil || data[0].Kind != schema.String {
		return column.Node{}, false
	}
	grown, err := base64.StdEncoding.AppendDecode(scratch.Bytes, data[0].Bytes)
	b := scratch.Keep(grown)
	if kind := string(subtype[0].Bytes); len(b) == 16 && (kind == "04" || kind == "4") {
		text := fmt.Appendf(scratch.Bytes, "%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
		return column.Text(scratch.Keep(text)), err == nil
	}
	return column.Node{Kind: schema.Binary, Bytes: b}, err == nil
}
