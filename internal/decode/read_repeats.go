package decode

import (
	"bytes"
	"errors"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/json"
)

// A JSON object may name a field twice. If the values agree, or under on_repeated_field: last, the last one is
// kept. Other repeats are left in the value, and any step that would have to choose between them fails with
// column.ErrRepeated.
//
// A column builder notices a repeat at no cost. So a record is first read without looking for repeats, and is read
// again with its repeats merged only if that fails.

const repeatedAdvice = ", with different values: set on_repeated_field: last to keep the last"

// errRepeatedInMasked names no field, since a name may be the key of a map.
var errRepeatedInMasked = errors.New(column.ErrRepeatedField.Error() + repeatedAdvice)

// repeatMerger finds and merges the fields that an object repeats.
type repeatMerger struct {
	*workspace
	// assumesNone is set during the first reading of a record.
	assumesNone bool
	// disagreed is set once a repeat has been left in.
	disagreed      bool
	finder         column.RepeatFinder
	merger         json.RepeatMerger
	earlier, later []byte
}

func (m *repeatMerger) isEnabled() bool { return !m.assumesNone }

// checkEnvelope fails if the struct v, which gave the events, repeats a field that decides what they do. A column
// builder would not notice, since it sees only their rows.
func (m *repeatMerger) checkEnvelope(v column.Value, events []envelope.Event) error {
	if m.record.declared.plan != nil {
		return nil // Serializers write each field of a schema once.
	}
	usesOldRow := len(m.options.Key) > 0 || m.options.accumulates()
	if len(events) == 1 && (events[0].RowPath == "after" || events[0].Flat) && !usesOldRow {
		return m.finder.CheckFields(v)
	}
	return m.finder.Check(v)
}

// merge merges the repeated fields of some values in place, and returns what is left of them.
func (m *repeatMerger) merge(values column.Value) column.Value {
	return m.merger.Merge(values, m.dropsRepeat)
}

func (m *repeatMerger) dropsRepeat(earlier, later column.Value) bool {
	drops := m.options.KeepLastRepeated || m.agree(earlier, later)
	if !drops {
		m.disagreed = true
	}
	return drops
}

// agree compares two values as keys are compared: the order of fields and the notation of numbers do not count.
func (m *repeatMerger) agree(earlier, later column.Value) bool {
	if len(earlier) != len(later) {
		return false
	}
	var earlierOK, laterOK bool
	m.earlier, earlierOK = canonical.AppendExact(m.earlier[:0], earlier, &m.scratch)
	m.later, laterOK = canonical.AppendExact(m.later[:0], later, &m.scratch)
	return earlierOK && laterOK && bytes.Equal(m.earlier, m.later)
}
