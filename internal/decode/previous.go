package decode

import (
	"fmt"
	"iter"
	"slices"
	"unsafe"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/schema"
)

// maxPreviousKeys bounds how many previous rows are read for one batch.
const maxPreviousKeys = 2048

// previousNeeds says which parts of previous rows are needed.
type previousNeeds struct {
	// sources are the columns that are needed, unless whole is set.
	sources map[string]bool
	whole   bool
	// existence is set if it matters whether a key has a row, even with none of those columns.
	existence bool
}

func (c *change) needsWholeRow() bool {
	return c.incomplete && (c.row == nil || c.event.Partial) || c.merges || c.revises || c.move != nil
}

func (c *change) needsExistence() bool { return c.pendingRefusal != nil || c.move != nil }

// neededSources yields the names of the columns that a change needs, if it does not need the whole row.
func neededSources(c *change, placeholder *debezium.Placeholder) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for i := 1; i < len(c.fields) && c.needsExistence(); i += len(c.fields.At(i)) {
			if !yield(c.fields[i].Name) {
				return
			}
		}
		for i := 1; i < len(c.row); i += len(c.row.At(i)) {
			if placeholder.Is(c.row.At(i)) && !yield(c.row[i].Name) {
				return
			}
		}
	}
}

// covers reports whether the needs include those of a change.
func (n *previousNeeds) covers(c *change, placeholder *debezium.Placeholder) bool {
	if c.needsExistence() && !n.existence {
		return false
	}
	if n.whole || c.needsWholeRow() {
		return n.whole
	}
	for name := range neededSources(c, placeholder) {
		if !n.sources[string(name)] {
			return false
		}
	}
	return true
}

// previousRows holds the latest row of each key that a batch needs one for: at first the table's, and then the
// batch's own.
type previousRows struct {
	previousNeeds
	// guessed is set if the keys and the needs are a guess.
	guessed bool

	keys     [][]byte
	keyText  []byte // holds the keys
	keyBytes int
	// entries has the entry of each key. spare is memory for more.
	entries []*previousRow
	spare   []previousRow
	// skipped counts the batch's records before those that the rows serve.
	skipped int
	// records is how many records the rows serve, and firstUses which is the first to need each key.
	records   int
	firstUses []int
	rows      map[string]*previousRow
	// writtenBytes is the size of the batch's own rows.
	writtenBytes int
	buffer       column.Value
	// replaced is what a record with several rows has overwritten, in case it must be rolled back.
	replaced []replacedRow
	// tooLarge is set if the rows that the first record needs do not fit in memory together.
	tooLarge bool
}

type replacedRow struct {
	entry        *previousRow
	was          previousRow
	writtenBytes int
}

type previousRow struct {
	row column.Value // nil if the key has none
	// written is set if the row is the batch's own, from a record in partition.
	written   bool
	partition int32
	// inTable is set if the key had a row before the batch.
	inTable bool
	// lastUse is the last record that is expected to need the row. dropped is set
	// once that record has replaced it, since the new row is then not kept.
	lastUse int
	dropped bool
}

// want adds what a change needs of its key's previous row.
func (p *previousRows) want(c *change, placeholder *debezium.Placeholder) {
	p.wantKey(c.key)
	p.whole = p.whole || c.needsWholeRow()
	p.existence = p.existence || c.needsExistence()
	for name := range neededSources(c, placeholder) {
		if !p.sources[string(name)] {
			p.sources[string(name)] = true
		}
	}
}

// wantKey adds a key whose row the next record needs.
func (p *previousRows) wantKey(key []byte) {
	entry := p.rows[string(key)]
	if entry == nil {
		const entriesAtOnce = 64
		if len(p.spare) == 0 {
			p.spare = make([]previousRow, entriesAtOnce)
		}
		entry, p.spare = &p.spare[0], p.spare[1:]
		p.keyText = append(p.keyText, key...) // as it grows, the earlier keys stay where they are
		kept := slices.Clip(p.keyText[len(p.keyText)-len(key):])
		p.rows[unsafe.String(unsafe.SliceData(kept), len(kept))] = entry
		p.keys = append(p.keys, kept)
		p.entries = append(p.entries, entry)
		p.firstUses = append(p.firstUses, p.records)
		p.keyBytes += len(key)
	}
	entry.lastUse = p.records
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
		p.entries[i].row, p.entries[i].inTable = row, row != nil
	}
	return nil
}

// update keeps the needed part of an accepted change, if a later one is to need it. record is the change's place
// in the batch. If it is undoable, rollBack restores what it replaces.
func (p *previousRows) update(c *change, record int, partition int32, undoable bool) {
	entry := p.rows[string(c.key)]
	if entry == nil || c.key == nil {
		return
	}
	if undoable {
		p.replaced = append(p.replaced, replacedRow{entry, *entry, p.writtenBytes})
	}
	if entry.written {
		p.writtenBytes -= entry.row.Bytes()
	}
	*entry = previousRow{written: true, partition: partition, inTable: entry.inTable, lastUse: entry.lastUse}
	entry.dropped = !undoable && record-p.skipped >= entry.lastUse
	if c.op != schema.Upsert || entry.dropped {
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
	p.writtenBytes += entry.row.Bytes()
}

// savepoint starts a record whose changes may be rolled back.
func (p *previousRows) savepoint() {
	clear(p.replaced)
	p.replaced = p.replaced[:0]
}

// rollBack undoes the updates since the savepoint.
func (p *previousRows) rollBack() {
	for _, r := range slices.Backward(p.replaced) {
		*r.entry, p.writtenBytes = r.was, r.writtenBytes
	}
	p.savepoint()
}

// previousLookup gives each change the previous row that it needs, or ends the batch if that is not known.
type previousLookup struct {
	*workspace
	batch *batchBuilder
	// loaded is nil in a first pass. wanted is then set once a change has asked for a row.
	loaded *previousRows
	wanted bool
	// served counts the rows that were given. guessedWrong is set if a change needed what a guess had left out.
	served       int
	guessedWrong bool
}

// previousOf returns the row that the change follows, if it needs that and there is one. That is the row
// of its key, or of the key that it has just left.
func (l *previousLookup) previousOf(c *change, partition int32) (column.Value, error) {
	if !c.wantsPrevious() {
		return nil, nil
	}
	row, err := l.rowOf(c.key, c, partition)
	if err != nil {
		return nil, err
	}
	if c.move != nil && c.op == schema.Upsert {
		row = l.rowBeforeMove(c, row)
	}
	if !c.incomplete && !c.merges {
		return row, nil
	}
	// A small record may stand for a large row, and one that is merged into again and again may grow.
	return row, l.scratch.Hold(len(row)*l.scratch.ValueBytes + row.Size()*l.scratch.TextBytes)
}

// rowOf returns the row of a key that the change needs, or nil if there is none.
func (l *previousLookup) rowOf(key []byte, c *change, partition int32) (column.Value, error) {
	if l.loaded == nil {
		l.wanted = true
		return nil, errEndOfBatch
	}
	entry := l.loaded.rows[string(key)]
	isMissing := entry == nil || entry.dropped
	if l.loaded.guessed && (isMissing || !l.loaded.covers(c, l.placeholder)) {
		l.guessedWrong = true
		return nil, errEndOfBatch
	}
	if isMissing || l.loaded.tooLarge || c.needsExistence() && !l.loaded.existence {
		if l.batch.consumed > 0 {
			return nil, errEndOfBatch
		}
		// Only a lack of memory keeps a batch from having the rows that its first record needs.
		return nil, l.scratch.Hold(l.scratch.Limit + 1)
	}
	// Only the table can say whether a row of this batch won its key, if it came from another partition or
	// has an order of its own. The rows of one record cannot be separated, and so count in their order.
	undecided := entry.written && !l.options.MergesRows() && (entry.partition != partition || l.options.ranksRows())
	if l.batch.earlierRows > 0 && (undecided || l.loaded.writtenBytes > workPerBatchByte*l.memory.batch) {
		return nil, errEndOfBatch
	}
	l.served++
	return entry.row, nil
}

// rowBeforeMove returns the row that the second half of a move follows. own is the row of its new key, or nil.
func (l *previousLookup) rowBeforeMove(c *change, own column.Value) column.Value {
	m := c.move
	if !m.confirmed && c.relation.outside && !l.options.Replay {
		c.pendingRefusal = errUnplacedUpdate
	} else if m.suspected {
		l.decoding.Warn(warnUnconfirmedMove)
	}
	if m.row != nil {
		return m.row
	}
	return own
}
