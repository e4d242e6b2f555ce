package envelope

import (
	"bytes"
	"errors"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/schema"
)

// A tombstone has only its record's key, which the envelope may encode in its own way. This file finds the key of
// the row from that.

// keyedProducer is a producer whose records have keys of a form of its own.
type keyedProducer interface {
	// readKey sets the Key or the Identity of a tombstone's event, and perhaps its Source, if the record's
	// key is in the producer's form. For one that identifies no row, it sets Unkeyed.
	readKey(r *Reader, e *Event) (found bool)
}

var (
	errKeyOfNoRow = errors.New("the record's key is not a row's")
	errTombstone  = errors.New("a tombstone cannot be placed, since the table's rows have the keys that their " +
		"change events name, and the record's key does not match such a key")
)

// Unwrap returns the fields of the record's key without a lone payload or cells around them, or nil if
// they have neither. They last until the next call.
func (r *Reader) Unwrap() column.Value {
	fields := withinPayload(r.KeyFields)
	if len(fields) > 1 && fields[1].Kind == schema.Struct && hasOnlySetCells(fields) {
		r.key = appendCellValues(r.key[:0], fields)
		return r.key
	}
	if len(fields) == len(r.KeyFields) {
		return nil
	}
	return fields
}

// IsEnvelopeKey reports whether the record's key is in the form of some envelope, so that its fields would not be
// columns of a table of that envelope's events.
func (r *Reader) IsEnvelopeKey() bool {
	if r.KeyFields == nil {
		return false
	}
	r.start(r.Scratch)
	_, found := r.readKey(^producerSet(0))
	return found || r.Unwrap() != nil
}

func (r *Reader) readKey(m producerSet) (e Event, found bool) {
	for i, p := range &producers {
		if keyed, ok := p.(keyedProducer); ok && m&(1<<i) != 0 && keyed.readKey(r, &e) {
			return e, true
		}
	}
	return Event{}, false
}

// Tombstone returns the event, whose op is None, that says which row a tombstone deletes. If it has no Key
// and no Identity, the record's key does that. If it is Unkeyed, the tombstone says nothing of any row.
func (r *Reader) Tombstone() (Event, error) {
	r.start(r.Scratch)
	e, found := r.readKey(r.expected())
	switch {
	case r.Decoding.Envelopes.KeyColumns == "", r.KeyText == nil, e.Unkeyed != nil, e.Identity != nil:
		return e, nil
	case found:
		if key := r.keyOfFields(e.Key); key != nil {
			e.Key = key // Maxwell's keys have their names in lower case.
		}
	case r.KeyFields != nil:
		e.Key = r.keyOfFields(r.KeyFields)
	default:
		// The record's key is about to be overwritten by the row's.
		value := column.Text(r.Scratch.Keep(append(r.Scratch.Bytes, r.keyText()...)))
		e.Key = r.keyOfList(column.Value{{Kind: schema.List, Inner: 1}, value})
	}
	if e.Key == nil && len(r.Table.Key) == 0 {
		return e, errTombstone
	}
	return e, nil
}

// A table stores the key columns of its events as lines, each with a column's name after one of these letters.
const (
	numberColumn = 'n'
	textColumn   = 's'
	otherColumn  = 'x'
)

// Learn returns what the table knows of its keys once it has had an event that has a Key.
func (r *Reader) Learn(e *Event) schema.Envelopes {
	learned := r.Decoding.Envelopes
	// A delete tells nothing, since it may be of an update's old key.
	isText := (r.KeyText != nil || e.Envelope == CockroachDB) && r.KeyFields == nil && e.Op != Delete
	if learned.KeyColumns != "" && (!isText || learned.TextKeys == schema.UnrelatedTextKeys) {
		return learned
	}
	lines := r.textBuffer[:0]
	for f := range e.Key.Parts() {
		lines = append(append(append(lines, letterOf(f[0].Kind)), f[0].Name...), '\n')
	}
	r.textBuffer = lines
	const maxLinesBytes = 4 << 10 // Every commit repeats them.
	if learned.KeyColumns == "" && len(lines) <= maxLinesBytes {
		learned.KeyColumns = string(lines)
	}
	if isText && learned.KeyColumns == string(lines) && r.matchesRecordKey(e) {
		learned.TextKeys = schema.MatchingTextKeys
	} else if isText {
		learned.TextKeys = schema.UnrelatedTextKeys
	}
	return learned
}

func letterOf(kind schema.Kind) byte {
	switch {
	case kind >= schema.Int && kind <= schema.Decimal:
		return numberColumn
	case kind == schema.String:
		return textColumn
	default:
		return otherColumn
	}
}

// matchesRecordKey reports whether keyOfList would find the event's key in the record's.
func (r *Reader) matchesRecordKey(e *Event) bool {
	if e.Envelope == CockroachDB {
		return true // Its Key is set only if its array has the same values.
	}
	return e.Identity == nil && len(e.Key) == 2 && r.haveSameText(e.Key.At(1), column.Value{column.Text(r.keyText())})
}

// keyOfList returns the key that has the values of a record's text or array, or nil if the table's events have not
// shown that the keys of their records match their own.
func (r *Reader) keyOfList(values column.Value) column.Value {
	if r.Decoding.Envelopes.TextKeys != schema.MatchingTextKeys {
		return nil
	}
	next := 1
	key := r.storedKey(func([]byte) column.Value {
		if next >= len(values) {
			return nil
		}
		v := values.At(next)
		next += len(v)
		return v
	})
	if next != len(values) {
		return nil
	}
	return key
}

// keyOfFields returns the key that the fields make, or nil if they are not those of the table's keys.
func (r *Reader) keyOfFields(fields column.Value) column.Value {
	key := r.storedKey(func(name []byte) column.Value { return fieldInAnyCase(fields, name) })
	if len(key) != len(fields) {
		return nil
	}
	return key
}

// storedKey returns the struct of the key's columns, as the table has stored their names and kinds,
// with the values that valueOf gives. It returns nil if one has no value of its kind.
func (r *Reader) storedKey(valueOf func(name []byte) column.Value) column.Value {
	lines := strings.TrimSuffix(r.Decoding.Envelopes.KeyColumns, "\n")
	var key column.Value
	for line := range bytes.SplitSeq([]byte(lines), []byte("\n")) {
		if len(line) == 0 {
			return nil
		}
		v := valueOf(line[1:])
		if line[0] == numberColumn && is(v, schema.String) {
			v, _ = json.Append(nil, v[0].Bytes, r.Scratch) // It is empty if the text is not JSON.
		}
		if len(v) == 0 || letterOf(v[0].Kind) != line[0] {
			return nil
		}
		key = append(key, v...)
		key[len(key)-len(v)].Name = line[1:]
	}
	return append(column.Value{{Kind: schema.Struct, Inner: int32(len(key))}}, key...)
}
