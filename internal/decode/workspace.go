package decode

import (
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/mask"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// workspace is what all the steps share: the current record and change, the settings that apply to them, and
// scratch memory. Each step embeds a pointer to it, and keeps its own buffers. It belongs to one goroutine.
type workspace struct {
	*call
	// fieldSettings and masker are resolved for settingsLineage.
	fieldSettings
	settingsLineage *schema.Lineage
	masker          *mask.Masker // nil if there are no masks

	scratch plan.Scratch
	record  openRecord
	change  change
	// decoding is the table's decode settings, with the edits that the change makes if it is accepted.
	decoding schema.Draft
	// move is shared by the two changes of an update that takes its row to another key.
	move keyMove
}

// openRecord is what the changes of one record share, and how far they have been read.
type openRecord struct {
	*column.Record
	format string
	// declared has the plan that decoded the values, if one did.
	declared declaration
	// tombstone is set if the record's value is null.
	tombstone bool
	// nextValue is an index in the record's values, and nextEvent in the events of the value before that one.
	nextValue, nextEvent int
	// changes counts the changes that have been read, or are being read.
	changes int
	// rereadsEvent is set between the two changes of an update that moves its row to another key.
	rereadsEvent bool
}

// useSettings resolves the settings that name fields for the lineage.
func (w *workspace) useSettings(l *schema.Lineage) error {
	s := w.settingsOf(l)
	if s.err != nil {
		return plan.Refusal("a schema shows that two names in the settings are of one field, and so " + s.err.Error())
	}
	if s.masks != w.masks {
		w.masker = s.masks.Masker(&w.scratch)
	}
	w.fieldSettings, w.settingsLineage = s.fieldSettings, l
	return nil
}

// overrideContext returns the context for converting values that p decoded. p is nil for JSON without a schema.
func (w *workspace) overrideContext(p *plan.Plan) override.Context {
	return w.change.overrideContext(p, &w.scratch)
}

// awaitsWrapping reports whether the change's row is a whole value with a type override, which has yet to be put
// into its one column.
func (w *workspace) awaitsWrapping() bool {
	return w.wholeValueOverridden && !w.change.declared.wrapped && w.change.event.Op == envelope.None
}

// checksChanges reports whether the change is part of a stream of change events that is to be
// checked against the table's settings.
func (w *workspace) checksChanges() bool {
	c := &w.change
	return !w.options.Replay && (c.event.Op != envelope.None || c.tombstone && c.decoding.HoldsEvents())
}

// recordDerivedKeys stores that the table's keys are not those that Kafka compacts the topic by.
func (w *workspace) recordDerivedKeys() {
	if !w.change.decoding.DerivedKeys {
		w.decoding.Edit().DerivedKeys = true
	}
}

// splitMove turns an update into the delete of its old key, and has its event read again. The second time, it
// leaves the update as it is. columns names the row's key columns.
func (w *workspace) splitMove(oldKey []byte, oldFields column.Value, columns []string) {
	c, m := &w.change, &w.move
	c.move = m
	if w.record.rereadsEvent {
		w.record.rereadsEvent = false
		return
	}
	w.record.rereadsEvent = true
	w.record.nextEvent--

	e := &c.event
	*m = keyMove{certain: e.OldRow != envelope.OldRowUnsure || e.AlwaysHasOldRow() || c.relation.absent}
	m.columns = columns
	m.needsRows = !m.certain || e.Partial || w.options.MergesRows() || w.placeholder.In(e.After)
	m.newKey, m.newFields = w.scratch.Keep(append(w.scratch.Bytes, c.key...)), c.fields
	c.op, c.row = schema.Delete, nil
	c.key, c.fields = oldKey, oldFields
}
