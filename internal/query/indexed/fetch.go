package indexed

import (
	"context"
	"iter"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// numbersAtOnce is how many rows are looked for in the cache of numbers together.
const numbersAtOnce = 2048

// fetch calls do for each seq, in any order, once the set's row has its picked columns.
func (s *rowSet) fetch(ctx context.Context, seqs []uint64, do func(at int) error) error {
	columns := s.numberColumns(seqs)
	if columns == nil {
		return s.table.FetchColumns(ctx, s.table.Readers, seqs, &s.row, s.decoder, do)
	}
	var (
		missing []uint64
		places  []int
	)
	for first := 0; first < len(seqs); first += numbersAtOnce {
		batch := seqs[first:min(first+numbersAtOnce, len(seqs))]
		for i := range columns {
			if err := columns[i].gather(ctx, s.table, batch); err != nil {
				return err
			}
		}
		for at, seq := range batch {
			if !s.setRow(columns, at) {
				missing, places = append(missing, seq), append(places, first+at)
			} else if err := do(first + at); err != nil {
				return err
			}
		}
	}
	return s.table.FetchColumns(ctx, s.table.Readers, missing, &s.row, s.decoder, func(i int) error {
		return do(places[i])
	})
}

// setRow reports whether the cache has all columns of a row.
func (s *rowSet) setRow(columns []numberColumn, at int) bool {
	s.row.Begin()
	for i := range columns {
		if !columns[i].set(&s.row, at) {
			return false
		}
	}
	return true
}

// numberColumns returns the picked columns if the cache of numbers is worth trying for the seqs, and otherwise nil.
func (s *rowSet) numberColumns(seqs []uint64) (columns []numberColumn) {
	if len(seqs) <= fewRows {
		return nil
	}
	for place := range s.layout {
		if !s.row.IsPicked(place) {
			continue
		}
		if !isNumber(&s.layout[place].Type) {
			return nil
		}
		columns = append(columns, numberColumn{place: place, field: &s.layout[place]})
	}
	return columns
}

// isNumber reports whether 64 bits hold every value of the type.
func isNumber(t *schema.Type) bool {
	const longDigits = 18
	return t.Kind >= schema.Bool && t.Kind <= schema.Timestamptz && t.Precision <= longDigits
}

// numberColumn is what the cache has of one column, for each of some seqs.
type numberColumn struct {
	place int
	field *schema.Field
	pages []*page
	codes []uint64
}

// gather finds the pages and the codes. The seqs of one page are best given together.
func (c *numberColumn) gather(ctx context.Context, t Table, seqs []uint64) error {
	if c.codes == nil { // no later batch is larger
		c.pages, c.codes = make([]*page, len(seqs)), make([]uint64, len(seqs))
	}
	for from, to := range pageRuns(seqs) {
		p := emptyPage
		if s := t.Numbers.slot(c.key(t, seqs[from])); s != nil {
			p = s.page.Load()
		}
		for i := from; i < to; i++ {
			c.pages[i] = p
		}
	}
	for i, seq := range seqs { // a loop that does nothing else lets the waits for memory overlap
		c.codes[i] = c.pages[i].code(seq)
	}
	for from, to := range pageRuns(seqs) {
		if !slices.Contains(c.codes[from:to], unknownCode) {
			continue
		}
		if err := c.loadIfDue(ctx, t, seqs, from, to); err != nil {
			return err
		}
	}
	return nil
}

func (c *numberColumn) key(t Table, seq uint64) pageKey {
	return pageKey{t.UUID(), t.Snapshot.LogStart, c.field.ID, seq / pageSeqs}
}

// loadIfDue counts the misses among some seqs of one page, and loads that page once it has had enough.
func (c *numberColumn) loadIfDue(ctx context.Context, t Table, seqs []uint64, from, to int) error {
	key, misses := c.key(t, seqs[from]), int64(0)
	for _, code := range c.codes[from:to] {
		if code == unknownCode {
			misses++
		}
	}
	s := t.Numbers.slot(key)
	if s == nil || s.misses.Add(misses) < readsPerPage || !t.Numbers.hasRoomForPage() || s.misses.Swap(0) < readsPerPage {
		return nil
	}
	loaded, err := loadPage(ctx, t, c.field, key.number)
	if err != nil {
		return err
	}
	t.Numbers.store(key, s, loaded)
	for i := from; i < to; i++ {
		c.pages[i], c.codes[i] = loaded, loaded.code(seqs[i])
	}
	return nil
}

// pageRuns yields the start and the end of each run of seqs that are in one page.
func pageRuns(seqs []uint64) iter.Seq2[int, int] {
	return func(yield func(int, int) bool) {
		from := 0
		for to := 1; to <= len(seqs); to++ {
			if to < len(seqs) && seqs[to]/pageSeqs == seqs[from]/pageSeqs {
				continue
			}
			if !yield(from, to) {
				return
			}
			from = to
		}
	}
}

// set gives a row the value of seq i, and reports whether the cache has it.
func (c *numberColumn) set(row *column.Row, i int) bool {
	if c.codes[i] == unknownCode {
		return false
	}
	row.Set(c.place, c.pages[i].value(c.codes[i], &c.field.Type))
	return true
}
