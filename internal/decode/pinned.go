package decode

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/explode"
	"github.com/frazil-io/frazil/internal/decode/pin"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// wholeValue is the path in columns of a record's whole value.
const wholeValue = string(explode.Whole)

// setUpPins parts the entries of columns into those that apply to a record's value before it gives
// rows, and those that apply to the rows. It leaves the latter in the options, by their paths in a row.
func (d *Decoder) setUpPins() (err error) {
	if d.explode, err = explode.ParsePath(d.options.Explode); err != nil {
		return fmt.Errorf("explode: %w", err)
	}
	ofRows, err := d.setUpValuePins()
	if err != nil {
		return fmt.Errorf("columns: %w", err)
	}
	d.options.Columns = d.pinsByRowPath(ofRows)

	types := maps.Clone(d.options.Columns)
	if whole, ok := types[wholeValue]; ok {
		delete(types, wholeValue)
		types[valueColumn], d.wholePinned = whole, true
	}
	if d.pins, err = pin.Parse(types); err != nil {
		return fmt.Errorf("columns: %w", err)
	}
	return nil
}

// setUpValuePins takes the entries that parse the whole value, or the way to the exploded list. It returns the others.
func (d *Decoder) setUpValuePins() (others map[string]string, err error) {
	others = maps.Clone(d.options.Columns)
	types := map[string]string{}
	var spelled []string
	for _, path := range slices.Sorted(maps.Keys(others)) {
		switch parses := pin.OnlyParses(others[path]); {
		case parses && path == wholeValue:
			types[valueColumn] = others[path]
		case parses && d.explode.PassesThrough(path):
			types[valueColumn+"."+path] = others[path]
		case path == string(d.explode) && path != wholeValue && path != "":
			return nil, fmt.Errorf("%q: its elements are the rows, so pin their fields, or %s if they are not objects",
				path, valueColumn)
		default:
			continue
		}
		spelled = append(spelled, fmt.Sprintf("%q: %s", path, pin.Normalize(others[path])))
		delete(others, path)
	}
	all, err := pin.Parse(types)
	if all != nil {
		d.valuePins, d.storedShaping.Parsed = all.Within(valueColumn), "{"+strings.Join(spelled, ", ")+"}"
	}
	return others, err
}

// pinsByRowPath lets an entry within the exploded list apply to the row's field. If the
// record's own field of that name has an entry too, it follows that field to its new name.
func (d *Decoder) pinsByRowPath(types map[string]string) map[string]string {
	byRowPath := maps.Clone(types)
	for path := range types {
		if _, inElement := d.explode.InElement(path); inElement {
			delete(byRowPath, path)
		}
	}
	outside := maps.Clone(byRowPath)
	for path, spelling := range types {
		inner, inElement := d.explode.InElement(path)
		if !inElement {
			continue
		}
		byRowPath[inner] = spelling
		if renamed := explode.ParentPrefix + inner; outside[inner] != "" && outside[renamed] == "" {
			byRowPath[renamed] = outside[inner]
		}
	}
	return byRowPath
}

// awaitsWrapping reports whether the pins of the change's row are those of a column that is yet to hold all of it.
func (r *reader) awaitsWrapping() bool {
	return r.wholePinned && !r.change.declared.wrapped && r.change.event.Op == envelope.None
}

// applyPins converts the row of an upsert, which must be complete.
func (r *reader) applyPins() (err error) {
	c := &r.change
	if r.pins == nil || c.op != schema.Upsert {
		return nil
	}
	if r.awaitsWrapping() {
		r.wrap()
		if err := r.parseFields(); err != nil {
			return err
		}
	}
	r.pinned, err = r.pins.Apply(r.pinned[:0], c.row, r.pinContext(c.declared.plan))
	c.row = r.pinned
	return err
}

// pinContext returns the context for values that p decoded, or JSON if it is nil.
func (r *reader) pinContext(p *plan.Plan) pin.Context {
	return r.change.pinContext(p, &r.scratch)
}

func (c *change) pinContext(p *plan.Plan, scratch *plan.Scratch) pin.Context {
	return pin.Context{Scratch: scratch, BareDebezium: p == nil && c.choice.Debezium}
}
