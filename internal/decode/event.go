package decode

import (
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/schema"
)

// envelopeSettings are what a decoder knows of its table's envelope.
type envelopeSettings struct{}

func (d *Decoder) setUpEnvelope() error { return nil }

// checkEnvelope reports a setting envelope that contradicts a table's stored state.
func (d *Decoder) checkEnvelope(State) error { return nil }

// envelopeWarnings describes an envelope that a stored table does not read.
func (d *Decoder) envelopeWarnings(State) []string { return nil }

// eventReader holds the buffers that a reader reads change events with.
type eventReader struct {
	envelopes envelope.Reader
	// list has the events of the value that was read last.
	list     []envelope.Event
	document column.Value
}

// readEvents lists the events of the struct v, or reports that v is a user's own record.
func (r *reader) readEvents(v column.Value) (plain bool, err error) {
	e := &r.events
	if e.list, err = e.envelopes.Append(e.list[:0], v); err != nil {
		return false, err
	}
	if len(e.list) == 1 && e.list[0].Op == envelope.None {
		e.list = e.list[:0]
		return true, nil
	}
	return false, r.splitKeyChanges()
}

// takeEvent gives the change the op and the row of its event.
func (r *reader) takeEvent() (err error) {
	c := &r.change
	if c.event.UnknownOp && (len(r.options.Key) > 0 || r.options.accumulates()) {
		c.event.SetFlatOp(header(r.record.Record, envelope.OpHeader))
	}
	if c.event.Mongo {
		err = r.readDocuments()
	}
	c.row = c.event.After
	c.declared.path, c.declared.rebuilt = c.event.RowPath, c.declared.rebuilt || c.event.Rebuilt
	if c.event.Op == envelope.Delete || c.event.Op == envelope.Truncate {
		c.op, c.row = schema.Delete, nil
	}
	return err
}
