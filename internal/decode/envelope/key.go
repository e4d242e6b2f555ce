package envelope

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// This file finds what identifies the row of an event. That is the columns which the event names, or else the
// record's key if it matches the row's values, or else the columns that the setting key names.

// maxKeyColumns is twice what any of the sources allows in a primary key.
const maxKeyColumns = 64

var (
	errKeyWidth  = fmt.Errorf("the event names more than %d columns as its key", maxKeyColumns)
	errKeyAbsent = errors.New("the event names it as a column of its key, but the row has no value for it")
	errKeyMoved  = errors.New("it changes the row's key, and does not say which columns that has")
)

// keyOfNames returns the struct of the row's columns that a list of strings names, or nil if it names none.
func (r *Reader) keyOfNames(names, row column.Value) (column.Value, error) {
	if !is(names, schema.List) || len(names) == 1 {
		return nil, nil
	}
	if len(names) > 1+maxKeyColumns {
		return nil, errKeyWidth
	}
	start := r.open()
	for name := range names.Parts() {
		v := fieldInAnyCase(row, name[0].Bytes)
		if v == nil || v[0].Kind.Nested() {
			return nil, plan.In(name[0].Bytes, errKeyAbsent)
		}
		r.put(v[0].Name, v)
	}
	return r.finish(start), nil
}

// keyOfSetting returns the struct of the row's columns that the setting key names. It returns nil
// if that is not set, or if the row lacks one.
func (r *Reader) keyOfSetting(row column.Value) column.Value {
	if len(r.Table.Key) == 0 {
		return nil
	}
	start := r.open()
	for _, name := range r.Table.Key {
		v := field(row, name)
		if v == nil {
			r.nodes = r.nodes[:start]
			return nil
		}
		r.put(v[0].Name, v)
	}
	return r.finish(start)
}

// addUnkeyed adds an event whose row only the setting key can identify. cause says why.
func (r *Reader) addUnkeyed(e Event, cause error) error {
	e.Key = r.keyOfSetting(e.row())
	if e.Key == nil {
		e.Unkeyed = cause
	}
	return r.add(e)
}

// addByRecordKey adds an event that does not name its key. The record's key identifies the row if it
// is made of the row's values, as fields or as text in which separator joins them.
func (r *Reader) addByRecordKey(e Event, separator byte, cause error) error {
	if r.KeyFields == nil {
		if key := r.keyText(); r.columnsJoinedAs(key, separator, e.row()) != nil {
			return r.addByText(e, key, separator)
		}
		return r.addUnkeyed(e, cause)
	}
	if len(r.KeyFields) == 1 || len(r.KeyFields) > 1+maxKeyColumns {
		return r.addUnkeyed(e, cause)
	}
	for f := range r.KeyFields.Parts() {
		if v := field(e.row(), string(f[0].Name)); v == nil || !r.haveSameText(v, f) {
			return r.addUnkeyed(e, cause)
		}
	}
	return r.add(e)
}

// addByText adds an event whose record's key is known to be the row's. values is the end of that
// key's text, in which separator joins the values of its columns.
func (r *Reader) addByText(e Event, values []byte, separator byte) error {
	if key := r.keyOfSetting(e.row()); key != nil {
		if encoded := r.columnsJoinedAs(values, separator, key); len(encoded) == len(key) {
			e.Key = key // The setting names the primary key, so no other old values matter.
			return r.add(e)
		}
	}
	if e.Op != Update || e.Before == nil {
		return r.add(e)
	}
	key, old := r.columnsJoinedAs(values, separator, e.After), r.overlay(e.After, e.Before)
	// The decoder itself follows a key that is the value of one column.
	isOneValue := len(key) == 2 && len(values) == len(r.keyText())
	if key == nil || isOneValue || r.columnsJoinedAs(values, separator, old) != nil {
		return r.add(e)
	}
	// The row has moved from another key. A partial row cannot be completed from there.
	if e.Partial || r.hasDuplicateValue(key, e.After) {
		return r.addUnkeyed(e, errKeyMoved)
	}
	at := bytes.LastIndex(r.KeyText, values)
	r.textBuffer = append(r.textBuffer[:0], r.KeyText[:at]...)
	for f := range key.Parts() {
		r.textBuffer = append(appendOriginalText(r.textBuffer, old.Field(string(f[0].Name))), separator)
	}
	r.textBuffer = append(r.textBuffer[:len(r.textBuffer)-1], r.KeyText[at+len(values):]...)
	removal := e
	removal.Op, removal.Before, removal.After = Delete, old, nil
	removal.Identity = r.textIdentity(r.textBuffer)
	removal.IsRecordKey = true
	e.Op, e.Before = Create, nil
	r.events = append(r.events, removal)
	return r.add(e)
}

// keyText returns the record's key as text, without the quotes that Connect's JSON converter gives it.
func (r *Reader) keyText() []byte { return bytes.Trim(r.KeyText, `"`) }

// textIdentity returns the Identity of a row whose key is compared as the text.
func (r *Reader) textIdentity(key []byte) column.Value {
	r.putLeaf(nil, column.Text(r.Scratch.Keep(append(r.Scratch.Bytes, key...))))
	return r.finish(len(r.nodes) - 1)
}

// columnsJoinedAs returns the struct of the row's columns whose values, joined by separator, are the text.
// It returns nil if there are none.
func (r *Reader) columnsJoinedAs(text []byte, separator byte, row column.Value) column.Value {
	if len(text) == 0 || row == nil {
		return nil
	}
	start := r.open()
	for range maxKeyColumns {
		var longest column.Value
		length := 0
		for f := range row.Parts() {
			if f[0].Kind.Nested() || f[0].Kind == schema.Null || len(f[0].Bytes) > len(text) {
				continue
			}
			r.word = appendOriginalText(r.word[:0], f)
			rest, ok := bytes.CutPrefix(text, r.word)
			isLonger := len(r.word) > length || len(r.word) == length && longest != nil && r.hasField(start, longest)
			if ok && isLonger && (len(rest) == 0 || rest[0] == separator) {
				longest, length = f, len(r.word)
			}
		}
		if longest == nil {
			break
		}
		r.put(longest[0].Name, longest)
		if length == len(text) {
			return r.finish(start)
		}
		text = text[length+1:]
	}
	r.nodes = r.nodes[:start]
	return nil
}

// hasField reports whether the open struct at start, whose fields are not nested, has one of v's name.
func (b *builder) hasField(start int, v column.Value) bool {
	for i := start + 1; i < len(b.nodes); i++ {
		if bytes.Equal(b.nodes[i].Name, v[0].Name) {
			return true
		}
	}
	return false
}

// hasDuplicateValue reports whether another column of the row has the same value as one of the key's.
func (r *Reader) hasDuplicateValue(key, row column.Value) bool {
	for k := range key.Parts() {
		for f := range row.Parts() {
			if !bytes.Equal(f[0].Name, k[0].Name) && r.haveSameText(f, k) {
				return true
			}
		}
	}
	return false
}

// haveSameText reports whether two values that are not nested have the same text.
func (r *Reader) haveSameText(a, b column.Value) bool {
	if a[0].Kind.Nested() || b[0].Kind.Nested() {
		return false
	}
	r.word = a.AppendText(r.word[:0])
	split := len(r.word)
	r.word = b.AppendText(r.word)
	return bytes.Equal(r.word[:split], r.word[split:])
}

// appendOriginalText appends a value's text, and a number as its record wrote it.
func appendOriginalText(dst []byte, v column.Value) []byte {
	if v[0].Kind == schema.Double && len(v[0].Bytes) > 0 {
		return append(dst, v[0].Bytes...)
	}
	return v.AppendText(dst)
}
