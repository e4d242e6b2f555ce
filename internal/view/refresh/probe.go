package refresh

import (
	"bytes"
	"errors"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/view/plan"
)

// match returns the rows of a Matching selection, or nil if it is of another kind or its use must be scanned.
func (s *selector) match(selection *plan.Selection) (*matchedRows, error) {
	matched, isKnown := s.matched[selection]
	if isKnown || selection.Kind != plan.Matching {
		return matched, nil
	}
	matched, err := s.findMatches(selection)
	if errors.Is(err, errNoRoom) || errors.Is(err, table.ErrNoIndex) {
		matched, err = nil, nil
	}
	s.matched[selection] = matched
	return matched, err
}

// findMatches asks only the index of the new snapshot. The old rows are the new ones, less the added and plus the removed.
func (s *selector) findMatches(selection *plan.Selection) (*matchedRows, error) {
	u := &s.uses[selection.Use]
	var searches []*search
	for i := range selection.Probes {
		found, err := s.searchOf(&selection.Probes[i], mostToRead(u.new))
		if err != nil {
			return nil, err
		}
		if found != nil && len(found.values) == 0 && !found.HasNull {
			return &matchedRows{}, nil
		} else if found != nil {
			searches = append(searches, found)
		}
	}
	best, seqs, err := s.findFewest(u.new, searches)
	if best == nil || err != nil {
		return nil, err
	}
	matched := &matchedRows{}
	err = s.read(u.new, seqs.AndNot(u.added.seqs), &matched.kept)
	if err == nil && hasNewRows(selection) {
		err = s.read(u.new, seqs.And(u.added.seqs), &matched.added)
	}
	if err != nil || !hasOldRows(selection) {
		return matched, err
	}
	if u.removed.seqs.Len() > int64(mostToRead(u.old)) {
		return nil, nil
	}
	if err := s.load(&u.removed); err != nil {
		return nil, err
	}
	var value column.Value
	for _, row := range u.removed.rows.cells.Parts() {
		if value = best.reader.Append(value[:0], cellAt(row, best.column)); best.matches(&value[0]) {
			matched.removed.add(row)
		}
	}
	return matched, nil
}

// findFewest returns a search that finds about the fewest rows, and those. It returns nil if each finds too many.
func (s *selector) findFewest(in tableReader, searches []*search) (*search, chunk.Seqs, error) {
	if searches == nil {
		return nil, chunk.Seqs{}, nil
	}
	// Raising the limit in steps keeps the cost of the poor searches within that of the best.
	const growth = 8
	limit, most := growth*(len(searches[0].values)+1), mostToRead(in)
	for ; ; limit *= growth {
		if len(searches) == 1 || limit > most {
			limit = most
		}
		for _, q := range searches {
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

// searchOf returns nil if the probe's values are more than the limit, or are not known.
func (s *selector) searchOf(probe *plan.Probe, limit int) (*search, error) {
	q := Search{Path: probe.Column.Path, Type: probe.Column.Type, Margin: probe.Margin}
	for _, from := range probe.From {
		lists, err := s.listsOf(from.Of, limit)
		if lists == nil {
			return nil, err
		}
		for _, list := range lists {
			var last cell.Cell
			for _, row := range list.cells.Parts() {
				value := cellAt(row, from.Column)
				q.HasNull = q.HasNull || value == nil && probe.NullsMatter
				if value != nil && (last == nil || !bytes.Equal(value, last)) {
					q.Values, last = cell.Append(q.Values, value), value
				}
			}
		}
	}
	prepared := prepare(q)
	prepared.column = probe.Column
	if len(prepared.values) > limit {
		return nil, nil
	}
	return prepared, nil
}

// listsOf returns all the rows of a selection, or nil if they are not in memory and are too many to be worth reading.
func (s *selector) listsOf(selection *plan.Selection, limit int) ([]rowList, error) {
	u := &s.uses[selection.Use]
	switch {
	case selection.Kind == plan.None, selection.Term >= 0 && !s.hasChanged(selection.Term):
		return []rowList{}, nil
	case selection.Kind != plan.Changed:
		matched, err := s.match(selection)
		if matched == nil {
			return nil, err
		}
		return []rowList{matched.kept, matched.removed, matched.added}, nil
	case max(u.removed.seqs.Len(), u.added.seqs.Len()) > int64(limit):
		return nil, nil
	}
	if err := errors.Join(s.load(&u.removed), s.load(&u.added)); err != nil {
		return nil, err
	}
	return []rowList{*u.removed.rows, *u.added.rows}, nil
}

func cellAt(row cell.Cell, c plan.Column) cell.Cell {
	for _, place := range c.Places {
		row = row.Part(place)
	}
	return row
}
