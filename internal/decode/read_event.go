package decode

import (
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/mongo"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// eventReader takes the envelope off a value, and follows the DDL among its events.
type eventReader struct {
	*workspace
	parser envelope.Reader
	// list has the events of the value that was read last, and outcome says what kind of value that was.
	list    []envelope.Event
	outcome envelope.Outcome
	// document holds the parsed documents of a MongoDB event.
	document column.Value
}

// envelopeReader returns the reader of envelopes, set up for the change's current key.
func (r *eventReader) envelopeReader() *envelope.Reader {
	c, e := &r.change, &r.parser
	e.Table = &r.envelopes
	e.Decoding = c.decoding.DecodeSettings
	e.Scratch = &r.scratch
	e.KeyText, e.KeyFields = c.key, c.fields
	return e
}

// read lists the events of the value v, or reports that v is a plain row or a tombstone.
func (r *eventReader) read(v column.Value) (plain bool, err error) {
	c := &r.change
	r.scratch.LenientJSON = true // An envelope may hold its rows as JSON in strings.
	r.list, r.outcome, err = r.envelopeReader().Append(r.list[:0], v)
	r.scratch.LenientJSON = false
	if err != nil {
		r.list = r.list[:0]
		return false, err
	}
	if unread := r.parser.Unread(); unread != "" && c.decoding.Envelopes.Unread == "" {
		r.decoding.Edit().Envelopes.Unread = string(unread)
	}
	if ddl := r.parser.DDL(); ddl.Statement != envelope.OtherStatement {
		r.followDDL(ddl)
	}
	return r.outcome != envelope.Events, nil
}

// takeEvent gives the change the op and the row of its event.
func (r *eventReader) takeEvent() (err error) {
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
	c.declared.path = c.event.RowPath
	c.declared.rebuilt = c.declared.rebuilt || c.event.Rebuilt
	if c.event.Op == envelope.Delete || c.event.Op == envelope.Truncate {
		c.op, c.row = schema.Delete, nil
	}
	if c.event.Op == envelope.Truncate {
		r.forgetDrop(c.event.Source)
	}
	return err
}

// readDocuments parses the documents that a MongoDB event holds as text.
func (r *eventReader) readDocuments() (err error) {
	r.document = r.document[:0]
	for _, row := range [...]*column.Value{&r.change.event.After, &r.change.event.Before} {
		if *row == nil || (*row)[0].Kind != schema.String {
			continue
		}
		text, start := &(*row)[0], len(r.document)
		if r.document, err = mongo.AppendDocument(r.document, text.Bytes, &r.scratch); err != nil {
			return plan.In(text.Name, err)
		}
		*row = r.document[start:]
	}
	return nil
}

// followDDL remembers or forgets that a source table was dropped, or lists the truncate that the DDL amounts to.
//
// A schema change may drop a table only to rename a copy of it into its place, and the topic will not repeat the
// copy's rows. So a drop is only remembered, and the rows are cleared when the table is created again.
func (r *eventReader) followDDL(ddl *envelope.DDL) {
	decoding := r.decoding.DecodeSettings
	line, sources := r.droppedLine(ddl.Source), &decoding.Sources
	if line == "" || decoding.Mode != schema.Keyed {
		return
	}
	dropped := decoding.Envelopes.Dropped
	wasDropped := strings.Contains(dropped, line)
	switch {
	case ddl.Statement == envelope.AlterTable:
		r.forgetDrop(ddl.Source)
	case ddl.Statement == envelope.CreateTable && wasDropped:
		truncate := envelope.Event{Envelope: ddl.Envelope, Op: envelope.Truncate, Source: ddl.Source}
		r.list = append(r.list, truncate)
	case ddl.Statement == envelope.DropTable && !wasDropped && (sources.Several || line == "\t"+sources.First+"\n"):
		const maxDroppedBytes = 8 << 10 // Every commit repeats them.
		for len(dropped) > maxDroppedBytes {
			_, dropped, _ = strings.Cut(dropped, "\n")
		}
		r.decoding.Edit().Envelopes.Dropped = dropped + line
	}
}

// forgetDrop is called when the source's table turns out to exist, or is cleared.
func (r *eventReader) forgetDrop(source column.Value) {
	if dropped := r.change.decoding.Envelopes.Dropped; dropped != "" {
		r.decoding.Edit().Envelopes.Dropped = strings.Replace(dropped, r.droppedLine(source), "", 1)
	}
}

// droppedLine returns the line that Envelopes.Dropped has for the source's table, or "" if it names none.
func (r *eventReader) droppedLine(source column.Value) string {
	var table sourceTable
	if !table.read(source, r.masker) {
		return ""
	}
	return "\t" + string(table.stored) + "\n"
}

// sourceTableWarnings describes the rows that DDL may have left in the table, though the source has lost them.
func sourceTableWarnings(decoding *schema.DecodeSettings) (warnings []string) {
	if decoding.Envelopes.Dropped != "" {
		warnings = append(warnings, "a source table was dropped. Its rows stay until it is created again, "+
			"since a schema change may rename a copy of it into its place")
	}
	if decoding.Sources.MayBeRenamed {
		warnings = append(warnings, "a second source table has appeared (see the column "+schema.OriginColumn+
			"), and the first has sent nothing since. If that was renamed, its old rows stay beside the new ones: "+
			"snapshot the table into a new topic")
	}
	return warnings
}
