package decode

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"math"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// The columns that key_format and key_window give. The key is compared as the struct of them.
const (
	KeyColumn         = "key"
	WindowStartColumn = "window_start"
	WindowEndColumn   = "window_end"
)

var keyName, windowStartName, windowEndName = []byte(KeyColumn), []byte(WindowStartColumn), []byte(WindowEndColumn)

// The kinds of windows. Kafka Streams writes milliseconds in 8 bytes after the key: a time window's
// start, or a session's end and then its start.
const (
	timeWindow    = "time"
	sessionWindow = "session"
)

// checkFormats reports a setting about keys that contradicts a table's stored state.
func (d *Decoder) checkFormats(s State) error {
	o, stored := &d.options, s.Choice.Framing
	if s.Choice.Format == "" && !stored.HasKeys {
		return nil
	}
	for _, setting := range []struct{ name, is, was string }{
		{"key_format", o.KeyFormat, stored.KeyFormat},
		{"key_window", o.KeyWindow, stored.KeyWindow},
		{"apicurio_id", o.ApicurioID, stored.ApicurioID},
	} {
		if setting.is != setting.was {
			return fmt.Errorf("%s: it is %s, but was %s when the table was built",
				setting.name, cmp.Or(setting.is, "not set"), cmp.Or(setting.was, "not set"))
		}
	}
	return nil
}

// readFormattedKey reads a key by key_format and key_window.
func (r *reader) readFormattedKey(ctx context.Context, rec *column.Record) error {
	k := &r.keys
	data, err := r.cutWindow(rec.Key)
	if err != nil {
		return err
	}
	identity, v, err := r.readInnerKey(ctx, rec, data)
	if err != nil {
		return err
	}
	isStruct := v[0].Kind == schema.Struct
	k.wholeIdentity = appendWholeKey(k.wholeIdentity[:0], identity, k.window)
	k.whole = appendWholeKey(k.whole[:0], v, k.window)
	if !isStruct {
		k.plan = nil // It does not declare the column.
		r.hideKeyColumn()
	}
	k.decoded, k.whole = k.whole, k.decoded
	if !r.setKey(k.wholeIdentity, k.decoded) {
		return errors.New("key_window is set, but the key has a field with the name of the window's column")
	}
	return nil
}

// cutWindow returns the key without its window, and puts the window's fields in r.keys.window.
func (r *reader) cutWindow(key []byte) ([]byte, error) {
	k, kind := &r.keys, r.options.KeyWindow
	k.window = k.window[:0]
	if kind == "" {
		return key, nil
	}
	names := [][]byte{windowStartName, windowEndName}
	if kind == timeWindow {
		names = names[:1]
	}
	const endOfYear9999 = 253_402_300_799_999
	var earliest uint64
	for _, name := range names {
		if len(key) < longBytes {
			return nil, fmt.Errorf("key_window is %s, but the key is too short to end with a window", kind)
		}
		millis := binary.BigEndian.Uint64(key[len(key)-longBytes:])
		if millis < earliest || millis > endOfYear9999 {
			return nil, fmt.Errorf("key_window is %s, but the key does not end with the times of such a window", kind)
		}
		k.window = append(k.window, column.Node{Name: name, Kind: schema.Timestamptz, Int: int64(millis) * 1000})
		key, earliest = key[:len(key)-longBytes], millis
	}
	return key, nil
}

// readInnerKey returns what identifies the key before its window, and its value.
func (r *reader) readInnerKey(
	ctx context.Context, rec *column.Record, data []byte,
) (identity, v column.Value, err error) {
	k := &r.keys
	var node column.Node
	if format := r.options.KeyFormat; format != "" {
		node, err = readScalar(format, data, &r.scratch)
		if err != nil {
			return nil, nil, fmt.Errorf("key_format is %s, but the key %w", format, err)
		}
	} else {
		if err := r.readDetectedKey(ctx, rec, data); err != nil || k.read != nil {
			return k.readIdentity, k.read, err
		}
		if r.change.key != nil { // The column has text as it is, and other bytes in hexadecimal.
			node = column.Text(r.scratch.Keep(append(r.scratch.Bytes, r.change.key...)))
		}
	}
	k.single = [2]column.Node{node, node}
	// -0 is spelled as 0 is, but is another key to Kafka.
	if (node.Kind == schema.Float || node.Kind == schema.Double) && node.Float() == 0 && math.Signbit(node.Float()) {
		k.single[0] = column.Text([]byte("-0"))
	}
	return k.single[:1], k.single[1:], nil
}

// appendWholeKey appends a struct of the inner key's fields, or else of that key as one field, and then the window's.
func appendWholeKey(dst, inner, window column.Value) column.Value {
	if inner[0].Kind == schema.Struct {
		dst = append(dst, inner...)
	} else {
		dst = append(append(dst, column.Node{Kind: schema.Struct}), inner...)
		dst[1].Name = keyName
	}
	dst = append(dst, window...)
	dst.Close(0)
	return dst
}

// hideKeyColumn hashes the column key in a masked table. It shows all that _kafka_key would, and such
// a table hashes that. A mask that names the column is applied later, with the others.
func (r *reader) hideKeyColumn() {
	k := &r.keys
	if r.masker == nil || k.whole[1].Kind == schema.Null {
		return
	}
	if named, _ := r.masks.Covers(KeyColumn); !named {
		k.text = k.whole.At(1).AppendText(k.text[:0])
		k.single[1] = column.Text(r.masker.Hash(k.text))
		k.whole = appendWholeKey(k.whole[:0], k.single[1:], k.window)
	}
}
