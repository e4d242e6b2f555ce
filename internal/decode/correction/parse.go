package correction

import (
	"encoding/hex"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// ParseRow returns the row that a reject holds as JSON. JSON has no times, decimals or bytes, so each
// value gets back the type of its column in s, where that is exact. It returns nil for any other text.
func ParseRow(text []byte, s *schema.Schema) column.Value {
	scratch := &plan.Scratch{LenientJSON: true}
	row, err := json.Append(nil, text, scratch)
	if err != nil || row[0].Kind != schema.Struct {
		return nil
	}
	restoreTypes(row, s.Type(), false, override.Context{Scratch: scratch})
	return row
}

// restoreTypes converts the leaves of v in place. hasOverride says that the setting columns will convert it too.
func restoreTypes(v column.Value, t schema.Type, hasOverride bool, c override.Context) {
	n := &v[0]
	if !n.Kind.Nested() {
		// A time is written as text. Under an override, any other value is as its column was before that.
		isTime := t.Kind >= schema.Date && t.Kind <= schema.Timestamptz
		if n.Kind == schema.Null || t.Kind == schema.String || t.Kind.Nested() || t.Kind == schema.Null ||
			isTime && n.Kind != schema.String || hasOverride && !isTime {
			return
		}
		if restored, ok := override.Convert(v, t, c); ok {
			*n = restored
		}
		return
	}
	for part := range v.Parts() {
		if f := fieldOfPart(t, part); f != nil {
			restoreTypes(part, f.Type, hasOverride || f.Pin != "", c)
		}
	}
}

// fieldOfPart returns the field of t that holds one part of a nested value, or nil.
func fieldOfPart(t schema.Type, part column.Value) *schema.Field {
	at := len(t.Fields) - 1 // a list's element, or a map's value
	if t.Kind == schema.Struct {
		at = slices.IndexFunc(t.Fields, func(f schema.Field) bool { return f.Source == string(part[0].Name) })
	}
	if at < 0 {
		return nil
	}
	return &t.Fields[at]
}

// spellHex turns the bytes in v that an override has read from hex back into that. JSON would have them
// as base64, which the override would then misread.
func spellHex(v column.Value, t schema.Type, isHex bool) {
	if n := &v[0]; n.Kind == schema.Binary && isHex {
		n.Kind, n.Bytes = schema.String, hex.AppendEncode([]byte{}, n.Bytes)
	}
	if !v[0].Kind.Nested() {
		return
	}
	for part := range v.Parts() {
		if f := fieldOfPart(t, part); f != nil {
			spellHex(part, f.Type, isHex || strings.Contains(f.Pin, "binary(hex)"))
		}
	}
}
