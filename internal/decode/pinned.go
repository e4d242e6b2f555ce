package decode

import (
	"fmt"
	"maps"

	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/pin"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

func (d *Decoder) setUpPins() (err error) {
	types := maps.Clone(d.options.Columns)
	if whole, ok := types["."]; ok {
		delete(types, ".")
		types[valueColumn], d.wholePinned = whole, true
	}
	if d.pins, err = pin.Parse(types); err != nil {
		return fmt.Errorf("columns: %w", err)
	}
	return nil
}

// applyPins converts the row of an upsert, which must be complete.
func (r *reader) applyPins() (err error) {
	c := &r.change
	if r.pins == nil || c.op != schema.Upsert {
		return nil
	}
	if r.wholePinned && !c.declared.wrapped && c.event.Op == envelope.None {
		r.wrap()
	}
	r.pinned, err = r.pins.Apply(r.pinned[:0], c.row, r.pinContext(c.declared.plan))
	c.row = r.pinned
	return err
}

// pinContext returns the context for values that p decoded, or JSON if it is nil.
func (r *reader) pinContext(p *plan.Plan) pin.Context {
	return pin.Context{Scratch: &r.scratch, BareDebezium: p == nil && r.change.choice.Debezium}
}
