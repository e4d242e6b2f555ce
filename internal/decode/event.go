package decode

import (
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/schema"
)

// envelopeSettings are what a decoder knows of its table's envelope.
type envelopeSettings struct {
	envelopes envelope.Table
}

func (d *Decoder) setUpEnvelope() error {
	setting, err := envelope.ParseSetting(d.options.Envelope)
	if err != nil {
		return fmt.Errorf("envelope: %w", err)
	}
	d.envelopes = envelope.Table{Setting: setting, Topic: d.options.Topic, Wrappers: d.formats.Wrappers()}
	// Under an aggregate, key names a group of rows sooner than the primary key.
	if !d.options.accumulates() {
		d.envelopes.Key = d.options.Key
	}
	return nil
}

// namesEnvelope reports whether the settings say which envelope every value is in.
func (d *Decoder) namesEnvelope() bool {
	return d.envelopes.Setting != "" && d.envelopes.Setting != envelope.Off
}

// checkEnvelope reports a setting envelope that contradicts a table's stored state.
func (d *Decoder) checkEnvelope(s State) error {
	setting, stored, held := d.envelopes.Setting, envelope.Name(s.Decoding.Envelopes.Setting), envelope.Of(&s.Decoding)
	switch {
	case s.Decoding.Format == "", setting == stored:
		return nil
	case stored != "":
		return schema.CheckSetting("envelope", string(setting), string(stored))
	case setting == envelope.Off && held == "":
		return nil
	case held == "":
		return fmt.Errorf("envelope: it is %s, but the table was built from plain records", setting)
	case !setting.Allows(held):
		return fmt.Errorf("envelope: it is %s, but the table was built from %s events", setting, held.Title())
	case s.Decoding.HasFirstRules() && setting != envelope.Debezium:
		return fmt.Errorf("envelope: it is %s, but the table was built by a version that had no such setting", setting)
	default:
		return nil
	}
}

// envelopeWarnings describes an envelope that a stored table does not read.
func (d *Decoder) envelopeWarnings(s State) []string {
	unread := envelope.Name(s.Decoding.Envelopes.Unread)
	if unread == "" && s.Decoding.HasFirstRules() {
		unread = envelope.InColumns(s.Schema.Type(), &s.Decoding)
	}
	if unread == "" || d.envelopes.Setting == envelope.Off {
		return nil
	}
	cause := "which are too plain to be told from a user's own records"
	if s.Decoding.HasFirstRules() {
		cause = "which the version that built the table did not read"
	}
	warning := fmt.Sprintf("records look like %s events, %s. They are stored as they came, so updates and deletes "+
		"may leave wrong rows: set envelope: %s and run `frazil rebuild`", unread.Title(), cause, unread)
	if !s.Decoding.HoldsEvents() {
		warning += ", or set envelope: none if they are your own"
	}
	return []string{warning}
}

// eventReader holds the buffers that a reader reads change events with.
type eventReader struct {
	envelopes envelope.Reader
	// list has the events of the value that was read last, and outcome says what that was.
	list     []envelope.Event
	outcome  envelope.Outcome
	document column.Value
}

// envelopeReader returns the reader of envelopes, set up for the change's key as it now is.
func (r *reader) envelopeReader() *envelope.Reader {
	c, e := &r.change, &r.events.envelopes
	e.Table, e.Decoding, e.Scratch, e.KeyText, e.KeyFields = &r.envelopes, c.choice.DecodeSettings, &r.scratch, c.key, c.fields
	return e
}

// readEvents lists the events of the value v. It reports instead if v is a plain row or a tombstone.
func (r *reader) readEvents(v column.Value) (plain bool, err error) {
	c, e := &r.change, &r.events
	r.scratch.LenientJSON = true // An envelope may hold its rows as JSON in strings.
	e.list, e.outcome, err = r.envelopeReader().Append(e.list[:0], v)
	r.scratch.LenientJSON = false
	if err != nil {
		e.list = e.list[:0]
		return false, err
	}
	if unread := e.envelopes.Unread(); unread != "" && c.choice.Envelopes.Unread == "" {
		r.choice.Edit().Envelopes.Unread = string(unread)
	}
	if ddl := e.envelopes.DDL(); ddl.Statement != envelope.OtherStatement {
		r.followDDL(ddl)
	}
	return e.outcome != envelope.Events, nil
}

// takePlainValue completes a change whose row is a value in which readEvents has found no events.
func (r *reader) takePlainValue() {
	switch c := &r.change; {
	case r.events.outcome == envelope.Tombstone:
		c.op, c.row, c.tombstone = schema.Delete, nil, true
	case c.row[0].Kind != schema.Struct:
		r.wrap()
	}
}

// takeEvent gives the change the op and the row of its event.
func (r *reader) takeEvent() (err error) {
	c := &r.change
	if c.event.UnknownOp && c.event.Flat && (len(r.options.Key) > 0 || r.options.accumulates()) {
		c.event.SetFlatOp(r.record.Header(envelope.OpHeader))
	}
	if c.event.Mongo {
		r.scratch.LenientJSON = true
		err = r.readDocuments()
		r.scratch.LenientJSON = false
	}
	c.row = c.event.After
	c.declared.path, c.declared.rebuilt = c.event.RowPath, c.declared.rebuilt || c.event.Rebuilt
	if c.event.Op == envelope.Delete || c.event.Op == envelope.Truncate {
		c.op, c.row = schema.Delete, nil
	}
	if c.event.Op == envelope.Truncate {
		r.forgetDrop(c.event.Source)
	}
	return err
}
