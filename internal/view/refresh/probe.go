package refresh

import (
	"errors"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/view/plan"
)

// match is how the rows of a selection are had. A few are found by an index, and read. Many are left to DuckDB, which
// scans the chunks that may have them, and keeps the rows that pass the filters. With no filter that is every row.
type match struct {
	isRead bool
	// These are the rows that were read: those in both states, only in the old one, and only in the new one.
	kept, removed, added rowList
	filters              []*search
}

// matchOf is for a selection of the kind Matching or All.
func (s *selector) matchOf(selection *plan.Selection) (*match, error) {
	if m := s.matches[selection]; m != nil {
		return m, nil
	}
	m := &match{}
	for i := range selection.Probes {
		q, err := s.searchOf(&selection.Probes[i], &s.uses[selection.Use])
		if err != nil {
			return nil, err
		} else if q != nil {
			m.filters = append(m.filters, q)
		}
	}
	s.matches[selection] = m
	err := s.readMatches(selection, m)
	if errors.Is(err, errNoRoom) || errors.Is(err, table.ErrNoIndex) {
		return m, nil
	}
	return m, err
}

// readMatches reads the rows if they are few. It asks only the new snapshot's
// index: the old rows are the new ones, less the added and plus the removed.
func (s *selector) readMatches(selection *plan.Selection, m *match) error {
	u := &s.uses[selection.Use]
	for _, q := range m.filters {
		if len(q.values) == 0 && !q.HasNull {
			m.isRead = true
			return nil
		}
	}
	most := u.new.mostToRead(countAlive(partsPassing(u.new, m.filters)))
	if hasOldRows(selection) && u.removed.rows == nil && u.removed.seqs.Len() > int64(most) {
		return nil
	}
	best, seqs, err := s.findFewest(u.new, m.filters, most)
	if best == nil || err != nil {
		return err
	}
	err = s.read(u.new, seqs.AndNot(u.added.seqs), &m.kept)
	if err == nil && hasNewRows(selection) {
		err = s.read(u.new, seqs.And(u.added.seqs), &m.added)
	}
	if err == nil && hasOldRows(selection) {
		err = s.addRemoved(m, u, best)
	}
	m.isRead = err == nil
	return err
}

func (s *selector) addRemoved(m *match, u *useState, q *search) error {
	if err := s.load(&u.removed); err != nil {
		return err
	}
	var value column.Value
	for _, row := range u.removed.rows.cells.Parts() {
		value = q.reader.Append(value[:0], cellAt(row, q.column.Places))
		if q.matches(&value[0]) {
			m.removed.add(row)
		}
	}
	return nil
}

// findFewest returns a search that finds about the fewest rows, and those. It returns nil if each finds too many.
func (s *selector) findFewest(in tableReader, searches []*search, most int) (*search, chunk.Seqs, error) {
	// Raising the limit in steps keeps the cost of the poor searches within that of the best.
	const firstLimit, growth = 64, 8
	for limit := firstLimit; ; limit *= growth {
		if len(searches) <= 1 || limit > most {
			limit = most
		}
		for _, q := range searches {
			if len(q.values) > limit && q.Margin == 0 {
				continue
			}
			found, err := in.find(s.ctx, q, limit)
			if err != nil || !found.More {
				return q, chunk.SeqsOf(found.Seqs), err
			}
		}
		if limit == most {
			return nil, chunk.Seqs{}, nil
		}
	}
}

// searchOf returns nil if the values of a probe of a use are not known, or are too many to narrow its rows.
func (s *selector) searchOf(probe *plan.Probe, of *useState) (*search, error) {
	values := valueSet{seen: map[string]struct{}{}, freeBytes: s.freeValueBytes}
	for _, from := range probe.From {
		isKnown, err := s.addValues(&values, from, max(fewRows, countRows(of.new.lease, of.Namespace)))
		if errors.Is(err, errNoRoom) || values.freeBytes < 0 {
			return nil, nil
		} else if !isKnown || err != nil {
			return nil, err
		}
	}
	s.freeValueBytes = values.freeBytes
	q := prepare(Search{
		Path: probe.Column.Path, Type: probe.Column.Type, Values: values.cells, Margin: probe.Margin,
		HasNull: values.hasNull && probe.NullsMatter,
	})
	q.column = probe.Column
	return q, nil
}

// addValues reports false if the rows with the values are left to a scan, or are changes of more than so many rows.
func (s *selector) addValues(to *valueSet, from plan.Values, most int64) (isKnown bool, _ error) {
	u := &s.uses[from.Of.Use]
	switch {
	case from.Of.Kind == plan.None, from.Of.Term >= 0 && !s.hasChanged(from.Of.Term):
		return true, nil
	case from.Of.Kind != plan.Changed:
		m, err := s.matchOf(from.Of)
		if err != nil || !m.isRead {
			return false, err
		}
		to.addFrom(from.Column.Places, m.kept, m.removed, m.added)
		return true, nil
	case u.removed.seqs.Len()+u.added.seqs.Len() > most:
		return false, nil
	}
	for _, d := range []*delta{&u.removed, &u.added} {
		if err := s.addValuesOfDelta(to, d, from.Column.Places); err != nil {
			return false, err
		}
	}
	return true, nil
}

// addValuesOfDelta reads only the one column of rows that DuckDB is going to scan.
func (s *selector) addValuesOfDelta(to *valueSet, d *delta, places []int) error {
	if d.rows != nil || d.isFew() {
		err := s.load(d)
		if err == nil {
			to.addFrom(places, *d.rows)
		}
		return err
	}
	one := d.reader
	one.columns = one.columns[places[0] : places[0]+1]
	return one.read(s.ctx, d.seqs, max(s.freeBytes, to.freeBytes), func(row cell.Cell) {
		to.add(cellAt(row.Part(0), places[1:]))
	})
}

func cellAt(within cell.Cell, places []int) cell.Cell {
	for _, place := range places {
		within = within.Part(place)
	}
	return within
}

// valueSet collects distinct values, for as long as there is memory.
type valueSet struct {
	cells     cell.Cell
	hasNull   bool
	seen      map[string]struct{}
	freeBytes int
}

// bytesPerValue is about what a value takes in the set, in its search and in the search's ranges, beside its own bytes.
const bytesPerValue = 160

func (v *valueSet) add(value cell.Cell) {
	v.hasNull = v.hasNull || value == nil
	if _, isSeen := v.seen[string(value)]; value != nil && !isSeen && v.freeBytes >= 0 {
		v.seen[string(value)], v.cells = struct{}{}, cell.Append(v.cells, value)
		v.freeBytes -= bytesPerValue + 2*len(value)
	}
}

func (v *valueSet) addFrom(places []int, lists ...rowList) {
	for _, list := range lists {
		for _, row := range list.cells.Parts() {
			v.add(cellAt(row, places))
		}
	}
}
