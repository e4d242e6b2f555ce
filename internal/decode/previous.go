package decode

import (
	"context"
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/mongo"
	"github.com/frazil-io/frazil/internal/schema"
)

// maxPreviousKeys bounds how many rows a run asks for.
const maxPreviousKeys = 2048

// previousRows holds the latest row of each key that a run needs one for: at
// first the table's, and then the run's own.
type previousRows struct {
	keys [][]byte
	// records is how many records the rows serve, and firstUses which is the first to need each key.
	records   int
	firstUses []int
	rows      map[string]*previousRow
	// sources are the columns that are needed, unless whole is set.
	sources map[string]bool
	whole   bool
	// existence is set if it matters whether a key has a row, even with none of those columns.
	existence bool
	// notedBytes is the size of the run's own rows.
	notedBytes int
	buffer     column.Value
}

type previousRow struct {
	row column.Value // nil if the key has none
	// written is set if the row is the run's own, from a record in partition.
	written   bool
	partition int32
}

// lookAhead finds what a leading run of the records needs of previous rows. The
// first record is known to need one.
func (d *call) lookAhead(ctx context.Context, choice schema.Choice, records []column.Record) *previousRows {
	p := &previousRows{rows: map[string]*previousRow{}, sources: map[string]bool{}}
	r := d.newReader()
	maxKeys, keyBytes := int(d.previousKeys.Load()), 0
	for ; p.records < len(records) && len(p.keys) < maxKeys && keyBytes < d.memory.batch; p.records++ {
		c, err := r.read(ctx, &records[p.records], &choice)
		if err != nil && (isOutage(ctx, err) || r.scratch.Exceeded()) || c.truncate {
			p.records++
			break
		}
		if err != nil || !c.wantsPrevious() {
			continue
		}
		if p.rows[string(c.key)] == nil {
			p.rows[string(c.key)] = &previousRow{}
			p.keys = append(p.keys, append([]byte{}, c.key...))
			p.firstUses, keyBytes = append(p.firstUses, p.records), keyBytes+len(c.key)
		} else if d.options.ranksRows() {
			break // So will the run: see previousOf.
		}
		p.whole = p.whole || c.incomplete && c.row == nil || c.folds || c.revises
		if c.doubt != nil {
			p.existence = true
			for i := 1; i < len(c.fields); i += len(c.fields.At(i)) {
				p.sources[string(c.fields[i].Name)] = true
			}
		}
		for i := 1; i < len(c.row); i += len(c.row.At(i)) {
			if name := c.row[i].Name; d.placeholder.Is(c.row.At(i)) && !p.sources[string(name)] {
				p.sources[string(name)] = true
			}
		}
	}
	return p
}

// ranksRows reports whether a record may lose to an earlier one of its partition.
func (o *Options) ranksRows() bool { return o.OrderBy != "" || o.Merge == MergeFirst }

func (c *change) wantsPrevious() bool {
	return (c.incomplete || c.folds || c.revises || c.doubt != nil) && c.key != nil && c.choice.Mode == schema.Keyed
}

// load reads the rows from a table of the schema, or as many of the first as fit in memory.
func (d *Decoder) load(p *previousRows, s *schema.Schema, previous Previous) error {
	for tries := 0; ; tries++ {
		err := p.load(s, previous)
		if !errors.Is(err, column.ErrRowsTooLarge) || len(p.keys) == 1 {
			if asked := d.previousKeys.Load(); tries == 0 && len(p.keys) == int(asked) {
				d.previousKeys.Store(min(asked+asked/4+1, maxPreviousKeys))
			}
			return err
		}
		fewer := len(p.keys) / 2
		for _, key := range p.keys[fewer:] {
			delete(p.rows, string(key))
		}
		p.keys, p.records = p.keys[:fewer], p.firstUses[fewer]
		d.previousKeys.Store(int64(fewer))
	}
}

func (p *previousRows) load(s *schema.Schema, previous Previous) error {
	var sources []string
	if !p.whole {
		sources = []string{}
		for _, f := range s.Fields {
			if p.sources[f.Source] {
				sources = append(sources, f.Source)
			}
		}
		if len(sources) == 0 && !p.existence {
			return nil
		}
	}
	rows, err := previous(p.keys, sources)
	if err != nil {
		return fmt.Errorf("read previous rows: %w", err)
	}
	for i, row := range rows {
		p.rows[string(p.keys[i])].row = row
	}
	return nil
}

// note keeps the needed part of an accepted change, if its key is among the rows'.
func (p *previousRows) note(c *change, partition int32) {
	entry := p.rows[string(c.key)]
	if entry == nil || c.key == nil {
		return
	}
	if entry.written {
		p.notedBytes -= entry.row.Bytes()
	}
	*entry = previousRow{written: true, partition: partition}
	if c.op != schema.Upsert {
		return
	}
	p.buffer = append(p.buffer[:0], c.row[0])
	for i := 1; i < len(c.row); i += len(c.row.At(i)) {
		if p.whole || p.sources[string(c.row[i].Name)] {
			p.buffer = append(p.buffer, c.row.At(i)...)
		}
	}
	// The row also gets those fields of its key that its value lacks.
	for i := 1; i < len(c.fields) && (p.whole || p.existence); i += len(c.fields.At(i)) {
		if c.row.Field(string(c.fields[i].Name)) == nil {
			p.buffer = append(p.buffer, c.fields.At(i)...)
		}
	}
	p.buffer.Close(0)
	entry.row = p.buffer.Clone()
	p.notedBytes += entry.row.Bytes()
}

var errNoDocument = errors.New(`field "updateDescription": the update lists only what changed, and the table has no row to apply that to; ` +
	"snapshot the collection, or set the connector's capture.mode to change_streams_update_full")

// previousOf returns the row of the change's key, if it needs that and there is one.
func (r *run) previousOf(c *change, partition int32) (column.Value, error) {
	if !c.wantsPrevious() {
		return nil, nil
	}
	if r.previous == nil {
		r.wantsPrevious = true
		return nil, errEndOfRun
	}
	// Only the table can say whether a row of this run won its key, if it came
	// from another partition or has an order of its own.
	entry := r.previous.rows[string(c.key)]
	if entry == nil || r.previous.notedBytes > workPerBatchByte*r.memory.batch ||
		c.doubt != nil && !r.previous.existence ||
		entry.written && !r.options.Folds() && (entry.partition != partition || r.options.ranksRows()) {
		return nil, errEndOfRun
	}
	if !c.incomplete && !c.folds {
		return entry.row, nil
	}
	// A small record may stand for a large row, and one that is merged into again and again may grow.
	return entry.row, r.scratch.Hold(len(entry.row)*r.scratch.ValueBytes + entry.row.Size()*r.scratch.TextBytes)
}

// complete gives the change what it lacks from its previous row, and counts the
// placeholders that stay null.
func (r *run) complete(c *change, previous column.Value) (unavailable int, err error) {
	switch {
	case !c.incomplete:
		return 0, nil
	case c.row != nil:
		unavailable = r.fillPlaceholders(c, previous)
	case previous == nil:
		return 0, errNoDocument
	default:
		r.completed, err = mongo.Patch(r.completed[:0], previous, c.event.Changes, &r.scratch)
		if err != nil && r.masks != nil {
			err = fmt.Errorf("%w; if that part is masked, set the connector's capture.mode to change_streams_update_full", err)
		}
	}
	c.row = r.completed
	return unavailable, err
}

// fillPlaceholders writes the row to r.completed with previous values for its placeholders.
func (r *run) fillPlaceholders(c *change, previous column.Value) (unavailable int) {
	r.completed = append(r.completed[:0], c.row[0])
	for i := 1; i < len(c.row); i += len(c.row.At(i)) {
		field, name := c.row.At(i), c.row[i].Name
		if !r.placeholder.Is(field) {
			r.completed = append(r.completed, field...)
		} else if kept := fieldOf(string(name), previous); kept != nil {
			r.completed = append(r.completed, kept...)
		} else {
			r.completed = append(r.completed, column.Node{Name: name})
			if r.masks == nil || !r.masks.Drops(string(name)) {
				unavailable++
			}
		}
	}
	r.completed.Close(0)
	return unavailable
}
