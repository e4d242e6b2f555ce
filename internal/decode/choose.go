package decode

import (
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/schema"
)

// choose notes in the change what its record settles about the table.
func (r *reader) choose(rec *column.Record) {
	c := &r.change
	isEvent := c.event.Op != envelope.None
	if was := c.choice; was.Format != "" && (was.Debezium || !isEvent) && (was.MongoDB || !c.event.Mongo) {
		return
	}
	next := r.nextChoice()
	next.Debezium, next.MongoDB = next.Debezium || isEvent, next.MongoDB || c.event.Mongo
	if next.Format == "" && !c.tombstone {
		next.Rules = schema.CurrentRules
		next.Format, next.IntegerKeys = r.record.format, len(rec.Key) == longBytes && isHexForm(c.key)
	}
	if next.Mode == schema.Undecided {
		if next.Mode, next.Why = r.mode(c); next.Mode == schema.Keyed {
			next.Key, next.OrderBy, next.Merge = r.options.keySetting(), r.options.OrderBy, r.options.mergeSetting()
		}
	}
}

func (d *Decoder) mode(first *change) (mode schema.Mode, why string) {
	switch o := &d.options; {
	case o.Mode != schema.Undecided:
		return o.Mode, "mode is set"
	case len(o.Key) > 0:
		return schema.Keyed, "key is set"
	case o.mergeSetting() != "":
		return schema.Keyed, "a merge rule is set"
	case o.Compacted:
		return schema.Keyed, "the topic is compacted"
	case first.event.Op != envelope.None:
		return schema.Keyed, "the topic holds Debezium events"
	case first.tombstone:
		return schema.Undecided, ""
	default:
		return schema.Append, "the topic is not compacted, holds no Debezium events, and key is not set"
	}
}

// Keyed reports whether a table with the choice is keyed, or will be whatever its first record is.
func (d *Decoder) Keyed(choice schema.Choice) bool {
	mode := choice.Mode
	if mode == schema.Undecided {
		mode, _ = d.mode(&change{tombstone: true}) // a tombstone says nothing of the mode
	}
	return mode == schema.Keyed
}
