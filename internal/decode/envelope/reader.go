package envelope

import (
	"bytes"
	"cmp"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/connect"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// Table is what the readers of one table share. It does not change.
type Table struct {
	// Setting is the envelope that the table's settings name, Off, or "".
	Setting Name
	Topic   string
	// Key names the columns that identify the row, for an event that does not name its key.
	Key []string
	// Wrappers has the plans of the Connect schemas that events hold.
	Wrappers *connect.Plans
}

// Input is what a value is read with.
type Input struct {
	Table    *Table
	Decoding *schema.DecodeSettings
	Scratch  *plan.Scratch
	// KeyText is the canonical form of the record's key, and KeyFields the struct of its fields.
	// Either may be nil.
	KeyText   []byte
	KeyFields column.Value
}

// Outcome is what a value turned out to be.
type Outcome uint8

// The outcomes.
const (
	Plain     Outcome = iota // a user's own record
	Events                   // any number of events: a control event has none
	Tombstone                // a null within a lone payload
)

// Reader reads the envelopes of one table's values. It belongs to one goroutine.
type Reader struct {
	Input
	builder
	events []Event
	ddl    DDL
	// unread is an envelope that the value seems to be in, though it was not read by that.
	unread Name
	// legacyRules is set while the value is read as a table with legacy rules must read it.
	legacyRules bool

	// These are scratch space.
	word, textBuffer []byte
	key              column.Value
	plainTable       Table
}

// Append appends the events that the value v holds to dst, which is empty. The reader's Input must be set.
func (r *Reader) Append(dst []Event, v column.Value) ([]Event, Outcome, error) {
	r.unread, r.ddl.Statement = "", OtherStatement
	var m producerSet
	if v[0].Kind == schema.Struct {
		m = suggestedProducers(v)
	} else if v[0].Kind == schema.String && isChangeStreamText(v[0].Bytes) {
		m = markMongoDB
	}
	if m == 0 && r.Table.Setting == "" && !r.Decoding.HoldsEvents() || r.Table.Setting == Off {
		return dst, Plain, nil
	}
	r.start(r.Scratch)
	r.events = dst
	r.KeyFields = withinPayload(r.KeyFields)
	if r.Decoding.HasLegacyRules() {
		return r.appendByLegacyRules(v, m)
	}
	if r.Decoding.HoldsEvents() && m&markPayload != 0 && len(v) == 2 && v[1].Kind == schema.Null {
		return dst, Tombstone, nil
	}
	found, err := r.read(v, m)
	switch {
	case found || err != nil:
		return r.events, Events, cmp.Or(err, r.Scratch.Hold(0))
	case r.Table.Setting != "":
		return dst, Events, r.notInEnvelope(v, m)
	default:
		return dst, Plain, nil
	}
}

// Unread returns an envelope that the last value seems to be in, though it was not read by that, or "".
func (r *Reader) Unread() Name { return r.unread }

// read adds the events of v, whose fields suggest the producers m, and reports whether it is in an envelope.
func (r *Reader) read(v column.Value, m producerSet) (found bool, err error) {
	expected := r.expected()
	if r.Table.Setting != "" {
		m &= markPayload
	}
	switch {
	case v[0].Kind == schema.Struct:
		found, err = r.readStruct(v, m, expected)
		if inner := withinPayload(v); !found && err == nil && len(inner) < len(v) {
			return r.readInner(inner, expected)
		}
		return found, err
	case v[0].Kind == schema.String && (m != 0 || r.Table.Setting != ""):
		// A converter has quoted a value that was JSON already.
		inner, err := json.Append(nil, v[0].Bytes, r.Scratch)
		if err != nil {
			return false, r.Scratch.Hold(0)
		}
		return r.readInner(inner, expected)
	case v[0].Kind == schema.List && r.Table.Setting != "":
		for element := range v.Parts() {
			if found, err := r.readInner(element, expected); !found || err != nil {
				return false, err
			}
		}
		return true, nil
	default:
		return false, nil
	}
}

// expected returns the producers that the setting names, or else the one whose events the table has had.
func (r *Reader) expected() producerSet {
	switch name := Of(r.Decoding); {
	case r.Table.Setting != "":
		return r.Table.Setting.envelope().producers
	case name == "":
		return 0
	default:
		return name.envelope().producers
	}
}

// readInner reads an envelope that is only a part of the record's value.
func (r *Reader) readInner(v column.Value, expected producerSet) (found bool, err error) {
	if v[0].Kind != schema.Struct {
		return false, nil
	}
	var m producerSet
	if r.Table.Setting == "" {
		m = suggestedProducers(v)
	}
	first := len(r.events)
	found, err = r.readStruct(v, m, expected)
	for i := range r.events[first:] {
		r.events[first+i].Rebuilt = true
	}
	return found, err
}

// readStruct offers v to the producers m that its fields suggest, and to those that are expected.
func (r *Reader) readStruct(v column.Value, m, expected producerSet) (found bool, err error) {
	for i, p := range &producers {
		if mark := producerSet(1) << i; (m|expected)&mark != 0 {
			found, err = p.read(r, v, expected&mark != 0)
			if found || err != nil {
				return true, err
			}
		}
	}
	return false, nil
}

// add adds an event, which takes memory even if its row is empty.
func (r *Reader) add(e Event) error {
	const valuesPerEvent = 4
	r.events = append(r.events, e)
	if len(r.events) == 1 {
		return r.Scratch.Hold(0)
	}
	return r.Scratch.HoldValues(valuesPerEvent)
}

// appendByLegacyRules reads Debezium's own envelope alone, and notes any other that v is in.
func (r *Reader) appendByLegacyRules(v column.Value, m producerSet) (_ []Event, _ Outcome, err error) {
	found := false
	if v[0].Kind == schema.Struct && m&markDebezium != 0 {
		r.legacyRules = true
		found, err = debezium{}.read(r, v, false)
		r.legacyRules = false
	}
	if found || err != nil {
		return r.events, Events, err
	}
	if m != 0 && r.Decoding.Envelopes.Unread == "" {
		detected := r.detect(v, m)
		r.unread = cmp.Or(detected, r.unread)
	}
	return r.events, Plain, nil
}

// newTableSettings are the decode settings of a table that has had no records.
var newTableSettings schema.DecodeSettings

// detect returns the envelope of the events that a new table without settings would read from v, or "".
// It adds no events, and takes nothing from the record's memory.
func (r *Reader) detect(v column.Value, m producerSet) (name Name) {
	input, meter := r.Input, r.Scratch.Meter
	r.plainTable = Table{Topic: r.Table.Topic, Wrappers: r.Table.Wrappers}
	r.Table, r.Decoding = &r.plainTable, &newTableSettings
	r.events = r.events[:0]
	if found, _ := r.read(v, m); found && len(r.events) > 0 { // An invalid event may leave it unknown.
		name = r.events[0].Envelope
	}
	r.Input = input
	r.events = r.events[:0]
	r.ddl = DDL{}
	r.Scratch.Meter = meter
	return name
}

func (r *Reader) notInEnvelope(v column.Value, m producerSet) error {
	setting := r.Table.Setting
	if other := r.detect(v, m); other != "" {
		return fmt.Errorf("envelope is %s, but the value is one of the %s events: set envelope: %s",
			setting, other.Title(), other)
	}
	return fmt.Errorf("envelope is %s, but the value is not one of the %s events", setting, setting.Title())
}

// withinPayload returns the struct that is v's only field, payload, or else v, which may be nil.
// Such a value is Connect's wrapper without its schema, or with an empty one.
func withinPayload(v column.Value) column.Value {
	if len(v) < 2 || string(v[1].Name) != "payload" && string(v[1].Name) != "schema" {
		return v
	}
	payload := structField(v, "payload")
	emptySchema := v.Field("schema")
	if payload == nil || len(v) != 1+len(payload)+len(emptySchema) || len(emptySchema) > 1 ||
		emptySchema != nil && emptySchema[0].Kind != schema.Struct && emptySchema[0].Kind != schema.Null {
		return v
	}
	return payload
}

// normalize returns an op in lower case, without hyphens and underscores. It lasts until the next call.
func (r *Reader) normalize(op []byte) []byte {
	const longestOp = 64
	r.word = r.word[:0]
	for _, c := range bytes.TrimSpace(op[:min(len(op), longestOp)]) {
		if 'A' <= c && c <= 'Z' {
			c += 'a' - 'A'
		}
		if c != '-' && c != '_' {
			r.word = append(r.word, c)
		}
	}
	return r.word
}
