package decode

import (
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/schema"
)

// A source table is dropped also to swap a copy of it in, whose rows the topic will not repeat. So a drop
// is only remembered, and the table's rows are cleared when it is created again.

// followDDL remembers or forgets a drop, or lists the truncate that the DDL amounts to.
func (r *reader) followDDL(ddl *envelope.DDL) {
	choice := r.choice.DecodeSettings
	line, sources := r.droppedLine(ddl.Source), &choice.Sources
	if line == "" || choice.Mode != schema.Keyed {
		return
	}
	dropped := choice.Envelopes.Dropped
	switch wasDropped := strings.Contains(dropped, line); {
	case ddl.Statement == envelope.AlterTable:
		r.forgetDrop(ddl.Source)
	case ddl.Statement == envelope.CreateTable && wasDropped:
		truncate := envelope.Event{Envelope: ddl.Envelope, Op: envelope.Truncate, Source: ddl.Source}
		r.events.list = append(r.events.list, truncate)
	case ddl.Statement == envelope.DropTable && !wasDropped && (sources.Several || line == "\t"+sources.First+"\n"):
		const maxDroppedBytes = 8 << 10 // Every commit repeats them.
		for len(dropped) > maxDroppedBytes {
			_, dropped, _ = strings.Cut(dropped, "\n")
		}
		r.choice.Edit().Envelopes.Dropped = dropped + line
	}
}

// forgetDrop is called when the source's table turns out to exist, or is cleared.
func (r *reader) forgetDrop(source column.Value) {
	if dropped := r.change.choice.Envelopes.Dropped; dropped != "" {
		r.choice.Edit().Envelopes.Dropped = strings.Replace(dropped, r.droppedLine(source), "", 1)
	}
}

// droppedLine returns the line that Envelopes.Dropped has for the source's table, or "" if it names none.
func (r *reader) droppedLine(source column.Value) string {
	var table sourceTable
	if !table.read(source, r.masker) {
		return ""
	}
	return "\t" + string(table.spelled) + "\n"
}

// sourceTableWarnings describes the rows that DDL may have left in the table, though the source has lost them.
func sourceTableWarnings(choice *schema.DecodeSettings) (warnings []string) {
	if choice.Envelopes.Dropped != "" {
		warnings = append(warnings, "a source table was dropped. Its rows stay until it is created again, "+
			"since a schema change may rename a copy of it into its place")
	}
	if choice.Sources.MayBeRenamed {
		warnings = append(warnings, "a second source table has appeared (see the column "+schema.OriginColumn+
			"), and the first has sent nothing since. If that was renamed, its old rows stay beside the new ones: "+
			"snapshot the table into a new topic")
	}
	return warnings
}
