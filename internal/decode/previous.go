package decode

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sort"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/decode/registry"
	"github.com/frazil-io/frazil/internal/schema"
)

// maxPreviousKeys bounds how many rows a run asks for.
const maxPreviousKeys = 2048

// previousRows holds the latest row of each key that a run needs one for: at
// first the table's, and then the run's own.
type previousRows struct {
	keys     [][]byte
	keyBytes int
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
	// replaced is what the rows of a record with several have overwritten, in case it must be taken back.
	replaced []replacedRow
	// tooLarge is set if the rows that the first record needs do not fit in memory together.
	tooLarge bool
}

type replacedRow struct {
	entry      *previousRow
	was        previousRow
	notedBytes int
}

type previousRow struct {
	row column.Value // nil if the key has none
	// written is set if the row is the run's own, from a record in partition.
	written   bool
	partition int32
	// inTable is set if the key had a row before the run.
	inTable bool
}

// lookAhead finds what a leading run of the records needs of previous rows. The
// first record is known to need one.
func (d *call) lookAhead(ctx context.Context, from State, records []column.Record) (*previousRows, error) {
	p := &previousRows{rows: map[string]*previousRow{}, sources: map[string]bool{}}
	r, choice, lineage := d.newReader(), from.Decoding, from.Schema.Lineage
	maxKeys := int(d.previousKeys.Load())
	for ; p.records < len(records) && len(p.keys) < maxKeys && p.keyBytes < d.memory.batch; p.records++ {
		c, err := r.first(ctx, &records[p.records], &choice, lineage)
		for ; c != nil && !c.truncate; c, err = r.next(ctx, &choice) {
			choice, lineage = *c.choice.DecodeSettings, c.lineage
			if !c.wantsPrevious() {
				continue
			}
			if p.records > 0 && d.options.ranksRows() && p.rows[string(c.key)] != nil {
				return p, nil // So will the run end: see previousOf.
			}
			p.want(c, d.placeholder)
		}
		if p.records == 0 && r.scratch.Exceeded() && d.memory.limit() < d.memory.most {
			// A run has at least one record, and needs the keys of all its rows.
			if err := d.memory.raise(ctx, r.scratch.Used()); err != nil {
				return nil, err
			}
			return d.lookAhead(ctx, from, records)
		}
		if c != nil || err != nil && (registry.IsOutage(ctx, err) || r.scratch.Exceeded()) {
			p.records++
			break
		}
	}
	return p, nil
}

// want adds what a change needs of its key's previous row.
func (p *previousRows) want(c *change, placeholder *debezium.Placeholder) {
	if p.rows[string(c.key)] == nil {
		p.rows[string(c.key)] = &previousRow{}
		p.keys = append(p.keys, append([]byte{}, c.key...))
		p.firstUses, p.keyBytes = append(p.firstUses, p.records), p.keyBytes+len(c.key)
	}
	p.whole = p.whole || c.incomplete && (c.row == nil || c.event.Partial) || c.folds || c.revises || c.move != nil
	if c.doubt != nil || c.move != nil {
		p.existence = true
		for i := 1; i < len(c.fields); i += len(c.fields.At(i)) {
			p.sources[string(c.fields[i].Name)] = true
		}
	}
	for i := 1; i < len(c.row); i += len(c.row.At(i)) {
		if name := c.row[i].Name; placeholder.Is(c.row.At(i)) && !p.sources[string(name)] {
			p.sources[string(name)] = true
		}
	}
}

// ranksRows reports whether a record may lose to an earlier one of its partition.
func (o *Options) ranksRows() bool { return o.OrderBy != "" || o.Merge == MergeFirst }

func (c *change) wantsPrevious() bool {
	needs := c.incomplete || c.folds || c.revises || c.doubt != nil || c.move != nil && c.move.needsRows
	return needs && c.key != nil && c.choice.Mode == schema.Keyed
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
		ofFirstRecord := sort.SearchInts(p.firstUses, 1)
		if ofFirstRecord >= len(p.keys) {
			err := p.load(s, inPieces(previous, int(d.options.Memory.Size())/workPerBatchByte))
			if p.tooLarge = errors.Is(err, column.ErrRowsTooLarge); p.tooLarge {
				return nil
			}
			return err
		}
		fewer := max(len(p.keys)/2, ofFirstRecord)
		for _, key := range p.keys[fewer:] {
			delete(p.rows, string(key))
		}
		p.keys, p.records = p.keys[:fewer], p.firstUses[fewer]
		d.previousKeys.Store(int64(fewer))
	}
}

// inPieces returns a Previous that asks previous for as few keys at a time as it must, and reads at most so many bytes.
func inPieces(previous Previous, maxBytes int) Previous {
	return func(keys [][]byte, sources []string) (all []column.Value, _ error) {
		for piece, bytes := len(keys), 0; len(all) < len(keys); {
			rows, err := previous(keys[len(all):min(len(all)+piece, len(keys))], sources)
			if errors.Is(err, column.ErrRowsTooLarge) && piece > 1 {
				piece /= 2
				continue
			}
			if err != nil {
				return nil, err
			}
			for _, row := range rows {
				bytes += row.Bytes()
			}
			if bytes > maxBytes {
				return nil, column.ErrRowsTooLarge
			}
			all = append(all, rows...)
		}
		return all, nil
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
		*p.rows[string(p.keys[i])] = previousRow{row: row, inTable: row != nil}
	}
	return nil
}

// note keeps the needed part of an accepted change, if its key is among the rows'.
// If it is undoable, takeBack restores what it replaces.
func (p *previousRows) note(c *change, partition int32, undoable bool) {
	entry := p.rows[string(c.key)]
	if entry == nil || c.key == nil {
		return
	}
	if undoable {
		p.replaced = append(p.replaced, replacedRow{entry, *entry, p.notedBytes})
	}
	if entry.written {
		p.notedBytes -= entry.row.Bytes()
	}
	*entry = previousRow{written: true, partition: partition, inTable: entry.inTable}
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

// mark starts a record whose changes may be taken back.
func (p *previousRows) mark() {
	clear(p.replaced)
	p.replaced = p.replaced[:0]
}

// takeBack undoes what has been noted since the mark.
func (p *previousRows) takeBack() {
	for _, r := range slices.Backward(p.replaced) {
		*r.entry, p.notedBytes = r.was, r.notedBytes
	}
	p.mark()
}

// previousOf returns the row that the change follows, if it needs that and there is one. That is the row
// of its key, or of the key that it has just left.
func (r *run) previousOf(c *change, partition int32) (column.Value, error) {
	if !c.wantsPrevious() {
		return nil, nil
	}
	row, err := r.rowOf(c.key, c, partition)
	if err != nil {
		return nil, err
	}
	if c.move != nil && c.op == schema.Upsert {
		row = r.arrive(c, row)
	}
	if !c.incomplete && !c.folds {
		return row, nil
	}
	// A small record may stand for a large row, and one that is merged into again and again may grow.
	return row, r.scratch.Hold(len(row)*r.scratch.ValueBytes + row.Size()*r.scratch.TextBytes)
}

// rowOf returns the row of a key that the change needs, or nil if there is none.
func (r *run) rowOf(key []byte, c *change, partition int32) (column.Value, error) {
	if r.previous == nil {
		r.wantsPrevious = true
		return nil, errEndOfRun
	}
	entry := r.previous.rows[string(key)]
	if entry == nil || r.previous.tooLarge || (c.doubt != nil || c.move != nil) && !r.previous.existence {
		if r.taken > 0 {
			return nil, errEndOfRun
		}
		// Only a lack of memory keeps a run from having the rows that its first record needs.
		return nil, r.scratch.Hold(r.scratch.Limit + 1)
	}
	// Only the table can say whether a row of this run won its key, if it came from another partition or
	// has an order of its own. The rows of one record cannot be parted, and so count in their order.
	undecided := entry.written && !r.options.Folds() && (entry.partition != partition || r.options.ranksRows())
	if r.earlierRows > 0 && (undecided || r.previous.notedBytes > workPerBatchByte*r.memory.batch) {
		return nil, errEndOfRun
	}
	return entry.row, nil
}
