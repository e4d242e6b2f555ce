package lookup

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strconv"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

// This file reads the keys of tables that have key_format or key_window.

var colon = []byte(":")

func (k *keyLayout) isWindow(f schema.Field) bool {
	return k.framing.KeyWindow != "" && (f.Source == serde.WindowStartColumn || f.Source == serde.WindowEndColumn)
}

// split cuts text into the key's fields. A window's times are cut from the end, since they have
// colons of their own, as the key before them may. Text without them is a prefix.
func (k *keyLayout) split(text []byte) [][]byte {
	inner, head, times := len(k.fields)-k.windows, text, make([][]byte, k.windows)
	for i := k.windows - 1; i >= 0; i-- {
		at := lastTime(head)
		if at < 0 || bytes.Count(head[:at], colon) < inner-1 {
			return bytes.SplitN(text, colon, inner)
		}
		head, times[i] = head[:at], head[at+1:]
	}
	return append(bytes.SplitN(head, colon, inner), times...)
}

// lastTime returns the position of the colon before the time that ends text, or -1.
func lastTime(text []byte) int {
	const mostColons = 3 // as in 08:15:30+01:00
	last := bytes.LastIndexByte(text, ':')
	for at, colons := last, 0; at >= 0 && colons <= mostColons; colons++ {
		if _, _, ok := column.ParseTime(string(text[at+1:])); ok {
			return at
		}
		at = bytes.LastIndexByte(text[:at], ':')
	}
	if _, ok := parseMillis(text[last+1:]); ok {
		return last
	}
	return -1
}

func parseMillis(text []byte) (column.Node, bool) {
	const bits = 53 // so that the microseconds cannot overflow
	millis, err := strconv.ParseUint(string(text), 10, bits)
	return column.Node{Kind: schema.Timestamptz, Int: int64(millis) * 1000}, err == nil
}

// normalizeFormatted gives the leading fields as their columns show them: a window's milliseconds as a time,
// a UUID in lower case, and bytes in base64.
func (k *keyLayout) normalizeFormatted(values []column.Value) {
	for i, v := range values {
		format := k.framing.KeyFormat
		switch {
		case k.isWindow(k.fields[i]):
			if at, ok := parseMillis(textOf(v)); ok {
				values[i] = column.Value{at}
			}
		case k.fields[i].Source != serde.KeyColumn:
		case format == "uuid":
			values[i] = column.Value{column.Text(bytes.ToLower(textOf(v)))}
		case format == "bytes":
			digits, isHex := bytes.CutPrefix(textOf(v), []byte(`\x`))
			if raw, err := hex.AppendDecode(nil, digits); isHex && err == nil {
				values[i] = column.Value{column.Text(base64.StdEncoding.AppendEncode(nil, raw))}
			}
		}
	}
}
