package decode

import (
	"context"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

// Row is a row that has no record to be decoded from: it was imported, or the table had stored it.
type Row struct {
	// Origin has the row's partition, offset, timestamp and headers. Its key and value are not used.
	Origin column.Record
	// Value is a struct.
	Value column.Value
	// Key is the canonical key, in the clear, or nil. For an imported row, the setting key replaces it.
	Key []byte
	// NeedsKey makes the table keyed, if nothing has decided its mode, even if this row has no key.
	NeedsKey bool
	// KeyFields is the struct of the columns that Key was made from, or nil.
	KeyFields column.Value
	// Type declares the columns, so that one has its type even if it is null in every row. It may be nil.
	// Rows of one type should share the pointer.
	Type *schema.Type
}

// DecodeRows is Decode for rows. They have no format, envelope or list to explode, and are never merged with their
// keys' previous rows. Renames, masks, type overrides, the setting key and the widening of the schema apply as they do
// to a record's row. Rows decide the table's mode, if nothing has, and leave to the records all that only those show.
//
// A row that fails is a reject whose reason starts with column.RowReason. Its value is the row as JSON,
// unless the table is masked.
func (d *Decoder) DecodeRows(ctx context.Context, from State, rows []Row) (Result, error) {
	records := make([]column.Record, len(rows))
	for i := range rows {
		records[i] = rows[i].Origin
		records[i].Key, records[i].Value, records[i].OversizeBytes = nil, nil, 0
	}
	c := &call{
		Decoder: d,
		stored:  from.Schema,
		cursors: d.formats.NewCursors(),
		memory:  newAllowance(d.options.Memory, nil, false),
		given:   givenRows{rows: rows},
	}
	defer c.memory.release()
	p := c.newPass(from, len(records), nil)
	p.direct = nil
	if err := p.consume(ctx, records); err != nil {
		return Result{}, err
	}
	return p.finish(), nil
}

// givenRows are the rows of a call of DecodeRows. It is empty in a call of Decode.
type givenRows struct {
	rows []Row
	// current is the row that stands for the current record, or nil.
	current *Row
	// plan declares the type declared, which is that of a recent row.
	declared *schema.Type
	plan     *plan.Plan
}

// moveTo makes row i the current one, if there are rows.
func (g *givenRows) moveTo(i int) {
	if g.rows == nil {
		return
	}
	g.current = &g.rows[i]
	if t := g.current.Type; t != g.declared {
		g.declared, g.plan = t, nil
		if t != nil {
			g.plan = &plan.Plan{Type: *t}
		}
	}
}

// rejected returns the record to store as the reject of the current row.
func (g *givenRows) rejected(origin *column.Record) *column.Record {
	rec := *origin
	rec.Value = g.current.Value.AppendJSON(nil)
	return &rec
}

// readGivenRow makes the change an upsert of the call's current row.
func (r *reader) readGivenRow(ctx context.Context) error {
	c, row := &r.change, r.given.current
	if err := r.keys.read(ctx, r.record.Record); err != nil { // This forgets the key that was read last.
		return err
	}
	r.record.changes++
	c.op, c.isGiven = schema.Upsert, true
	c.row, c.key, c.fields = row.Value, row.Key, row.KeyFields
	c.declared = declaration{plan: r.given.plan, wrapped: r.wholeValueOverridden}
	if r.masker != nil && r.options.KeyFormat != "" && fieldOf(serde.KeyColumn, c.fields) != nil {
		r.keys.hideKeyColumn()
	}
	cost := len(row.Value)*r.scratch.ValueBytes + textBytes*(row.Value.Size()+keyCopies*len(row.Key))
	if err := r.scratch.Hold(cost + rawCost(r.record.Record)); err != nil {
		return err
	}
	if err := r.renamer.rename(c); err != nil {
		return err
	}
	if err := r.embedded.parseFields(); err != nil {
		return err
	}
	if c.decoding.Mode == schema.Undecided {
		r.decideMode(r.decoding.Edit())
	}
	if c.decoding.Rules == 0 && c.decoding.Format == "" {
		r.decoding.Edit().Rules = schema.CurrentRules
	}
	if r.record.Partition == column.ImportedPartition && !c.decoding.Imported.HasRows {
		r.decoding.Edit().Imported.HasRows = true
	}
	return r.resolver.resolve()
}
