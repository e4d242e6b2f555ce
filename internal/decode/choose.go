package decode

import (
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/schema"
)

// choose notes in the change what its record settles about the table.
func (r *reader) choose() {
	c := &r.change
	if c.choice.Format != "" && (c.event.Op == envelope.None || knowsEnvelope(c.choice.DecodeSettings, &c.event)) {
		return
	}
	next := r.choice.Edit()
	if name := c.event.Envelope; c.event.Op != envelope.None {
		next.Debezium, next.MongoDB = next.Debezium || c.event.Debezium, next.MongoDB || c.event.Mongo
		if next.Envelope == "" && name != envelope.Debezium {
			next.Envelope = string(name)
		}
	}
	if next.Format == "" && !c.tombstone {
		next.Rules, next.Envelopes.Setting = schema.CurrentRules, string(r.envelopes.Setting)
		next.Format, next.IntegerKeys = r.record.format, r.keys.IsLong()
	}
	if next.Mode == schema.Undecided {
		if next.Mode, next.Why = r.mode(c); next.Mode == schema.Keyed {
			next.Key, next.OrderBy, next.Merge = r.options.keySetting(), r.options.OrderBy, r.options.mergeSetting()
		}
	}
}

// knowsEnvelope reports whether the choice says all that it can of the event's envelope.
func knowsEnvelope(choice *schema.DecodeSettings, e *envelope.Event) bool {
	return (choice.Envelope != "" || e.Envelope == envelope.Debezium) &&
		(choice.Debezium || !e.Debezium) && (choice.MongoDB || !e.Mongo)
}

func (d *Decoder) mode(first *change) (mode schema.Mode, why string) {
	switch o := &d.options; {
	case o.Mode != schema.Undecided:
		return o.Mode, "mode is set"
	case len(o.Key) > 0:
		return schema.Keyed, "key is set"
	case o.mergeSetting() != "":
		return schema.Keyed, "a merge rule is set"
	case d.namesEnvelope():
		return schema.Keyed, "envelope says that the topic holds " + d.envelopes.Setting.Title() + " events"
	case first.event.Op != envelope.None && (!o.Compacted || first.event.Envelope != envelope.Debezium):
		return schema.Keyed, "the topic holds " + first.event.Envelope.Title() + " events"
	case o.Compacted:
		return schema.Keyed, "the topic is compacted"
	case first.tombstone:
		return schema.Undecided, ""
	case d.envelopes.Setting == envelope.Off:
		return schema.Append, "the topic is not compacted, envelope is none, and key is not set"
	default:
		return schema.Append, "the topic is not compacted, holds no change events, and key is not set"
	}
}

// Keyed reports whether a table with the choice is keyed, or will be whatever its first record is.
func (d *Decoder) Keyed(choice schema.DecodeSettings) bool {
	mode := choice.Mode
	if mode == schema.Undecided {
		mode, _ = d.mode(&change{tombstone: true}) // a tombstone says nothing of the mode
	}
	return mode == schema.Keyed
}
