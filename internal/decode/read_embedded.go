package decode

import (
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/override"
)

// embeddedJSONParser parses the fields that hold JSON as text, where the setting columns says json. That is done
// before a row takes anything from its key's previous row, whose values are parsed already.
type embeddedJSONParser struct {
	*workspace
	repeats *repeatMerger
	// row and before hold the change's row and old row, with their JSON parsed.
	row, before column.Value
}

// parseFields parses the fields of the change's row, and of its old row if a key may be taken from that.
func (p *embeddedJSONParser) parseFields() (err error) {
	c := &p.change
	if !p.overrides.ParsesJSON() || p.awaitsWrapping() {
		return nil
	}
	if c.event.Before != nil && len(p.options.Key) > 0 {
		// Text that does not parse there is a filler, or its row was a reject.
		if p.before, err = p.appendParsed(p.before[:0], c.event.Before, p.placeholder.Is); err == nil {
			c.event.Before = p.before
		}
	}
	if c.row == nil {
		return nil
	}
	p.row, err = p.appendParsed(p.row[:0], c.row, p.placeholder.Is)
	c.row = p.row
	return err
}

// parsePatched parses the fields of a row that a patch has made, apart from those that it took from previous.
func (p *embeddedJSONParser) parsePatched(c *change, previous column.Value) (err error) {
	if !c.incomplete || c.event.After != nil || !p.overrides.ParsesJSON() {
		return nil
	}
	// A value that was carried still points at the previous row's own bytes.
	carried := map[*byte]bool{}
	for i := range previous {
		if len(previous[i].Bytes) > 0 {
			carried[&previous[i].Bytes[0]] = true
		}
	}
	p.row, err = p.appendParsed(p.row[:0], c.row, func(text column.Value) bool {
		return len(text[0].Bytes) == 0 || carried[&text[0].Bytes[0]]
	})
	c.row = p.row
	return err
}

func (p *embeddedJSONParser) appendParsed(dst, row column.Value, keeps func(column.Value) bool) (column.Value, error) {
	if err := p.scratch.Hold(len(row) * copyBytes); err != nil {
		return dst, err
	}
	dst, err := override.JSONParser{Scratch: &p.scratch, Keeps: keeps}.Append(dst, row, p.overrides)
	if err == nil && p.repeats.isEnabled() {
		dst = p.repeats.merge(dst)
	}
	return dst, err
}
