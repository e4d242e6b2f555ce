package decode

import (
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/pin"
	"github.com/frazil-io/frazil/internal/schema"
)

// This file parses the JSON that a record holds as text, where columns says json. That is done before
// a row takes anything from its key's previous one, whose values have been parsed already.

// parseValues parses the whole of each value, or the way to its exploded list.
func (r *reader) parseValues() error {
	parser := pin.JSONParser{Scratch: &r.scratch}
	err := r.replaceValues(func(dst, v column.Value) (column.Value, error) {
		return parser.Append(dst, v, r.valuePins)
	})
	if err != nil {
		return err
	}
	if p := r.record.declared.plan; p != nil && p.Type.Kind != schema.Struct {
		r.record.declared.plan = nil // It declares only the text.
	}
	if r.mergesRepeats() {
		r.values = r.mergeRepeats(r.values)
	}
	return nil
}

// parseFields parses those of the change's row, and of its old row if a key may be taken from that.
func (r *reader) parseFields() (err error) {
	c, s := &r.change, &r.shaping
	if !r.pins.ParsesJSON() || r.awaitsWrapping() {
		return nil
	}
	if c.event.Before != nil && len(r.options.Key) > 0 {
		// Text that does not parse there is a filler, or its row was a reject.
		if s.before, err = r.appendParsed(s.before[:0], c.event.Before, r.placeholder.Is); err == nil {
			c.event.Before = s.before
		}
	}
	if c.row == nil {
		return nil
	}
	s.row, err = r.appendParsed(s.row[:0], c.row, r.placeholder.Is)
	c.row = s.row
	return err
}

// parsePatched parses the fields of a row that a patch has made, apart from those that it took from previous.
func (r *run) parsePatched(c *change, previous column.Value) (err error) {
	if !c.incomplete || c.event.After != nil || !r.pins.ParsesJSON() {
		return nil
	}
	// A value that was carried still points at the previous row's own bytes.
	carried := map[*byte]bool{}
	for i := range previous {
		if len(previous[i].Bytes) > 0 {
			carried[&previous[i].Bytes[0]] = true
		}
	}
	r.shaping.row, err = r.appendParsed(r.shaping.row[:0], c.row, func(text column.Value) bool {
		return len(text[0].Bytes) == 0 || carried[&text[0].Bytes[0]]
	})
	c.row = r.shaping.row
	return err
}

func (r *reader) appendParsed(dst, row column.Value, keeps func(column.Value) bool) (column.Value, error) {
	if err := r.scratch.Hold(len(row) * copyBytes); err != nil {
		return dst, err
	}
	dst, err := pin.JSONParser{Scratch: &r.scratch, Keeps: keeps}.Append(dst, row, r.pins)
	if err == nil && r.mergesRepeats() {
		dst = r.mergeRepeats(dst)
	}
	return dst, err
}
