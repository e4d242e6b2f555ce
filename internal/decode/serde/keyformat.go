package serde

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

// Check reports a setting about keys that contradicts a table's stored state.
func (t *Formats) Check(decoding *schema.DecodeSettings) error {
	o, stored := &t.settings, decoding.Framing
	if decoding.Format == "" && !stored.HasKeys {
		return nil
	}
	return cmp.Or(
		schema.CheckSetting("key_format", o.KeyFormat, stored.KeyFormat),
		schema.CheckSetting("key_window", o.KeyWindow, stored.KeyWindow),
		schema.CheckSetting("apicurio_id", o.ApicurioID, stored.ApicurioID))
}

// readFormattedKey reads a key by key_format and key_window.
func (r *KeyReader) readFormattedKey(ctx context.Context) error {
	data, err := r.cutWindow(r.record.Key)
	if err != nil {
		return err
	}
	identity, v, err := r.readInnerKey(ctx, data)
	if err != nil {
		return err
	}
	isStruct := v[0].Kind == schema.Struct
	r.wholeIdentity = appendWholeKey(r.wholeIdentity[:0], identity, r.window)
	r.whole = appendWholeKey(r.whole[:0], v, r.window)
	if !isStruct {
		r.Plan, r.HasKeyColumn = nil, true // The plan does not declare that column.
	}
	r.Decoded, r.whole = r.whole, r.Decoded
	if !r.setKey(r.wholeIdentity, r.Decoded) {
		return errors.New("key_window is set, but the key has a field with the name of the window's column")
	}
	return nil
}

// cutWindow returns the key without its window, and puts the window's fields in r.window.
func (r *KeyReader) cutWindow(key []byte) ([]byte, error) {
	kind := r.settings.KeyWindow
	r.window = r.window[:0]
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
		r.window = append(r.window, column.Node{Name: name, Kind: schema.Timestamptz, Int: int64(millis) * 1000})
		key, earliest = key[:len(key)-longBytes], millis
	}
	return key, nil
}

const (
	warnWindowUnset = "the keys seem to end with the window of Kafka Streams or ksqlDB: if so, set key_window to " +
		"time or session, and run `frazil rebuild`"
	warnSessionWindow = "key_window is time, but the keys seem to end with two times: if the windows are sessions, " +
		"set key_window: session, and run `frazil rebuild`"
)

// endsWithWindow reports whether a key has more than its last 8 bytes, and those are a time of this century.
func endsWithWindow(key []byte) bool {
	const year2000, year2100 = 946_684_800_000, 4_102_444_800_000
	if len(key) <= longBytes {
		return false
	}
	millis := binary.BigEndian.Uint64(key[len(key)-longBytes:])
	return millis >= year2000 && millis < year2100
}

// warnOfWindow warns if a table's first key seems to end with a window that key_window does not cover.
func (r *KeyReader) warnOfWindow() {
	switch key := r.record.Key; {
	case r.settings.KeyWindow == "" && r.binaryBytes > 0 && endsWithWindow(key):
		r.decoding.Warn(warnWindowUnset)
	case r.settings.KeyWindow == timeWindow && r.binaryBytes > 0 && endsWithWindow(key[:len(key)-longBytes]):
		r.decoding.Warn(warnSessionWindow)
	}
}

// readInnerKey returns what identifies the key before its window, and its value.
func (r *KeyReader) readInnerKey(ctx context.Context, data []byte) (identity, v column.Value, err error) {
	var node column.Node
	if format := r.settings.KeyFormat; format != "" {
		node, err = readScalar(format, data, r.scratch)
		if err != nil && endsWithWindow(data) {
			err = fmt.Errorf("%w. It seems to end with a window: if so, set key_window to time or session", err)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("key_format is %s, but the key %w", format, err)
		}
	} else {
		if err := r.readDetectedKey(ctx, data); err != nil || r.read != nil {
			return r.readIdentity, r.read, err
		}
		if r.Canonical != nil { // The column has text as it is, and other bytes in hexadecimal.
			node = column.Text(r.scratch.Keep(append(r.scratch.Bytes, r.Canonical...)))
		}
	}
	r.single = [2]column.Node{node, node}
	// -0 would be formatted as 0, but to Kafka it is another key.
	if (node.Kind == schema.Float || node.Kind == schema.Double) && node.Float() == 0 && math.Signbit(node.Float()) {
		r.single[0] = column.Text([]byte("-0"))
	}
	return r.single[:1], r.single[1:], nil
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
