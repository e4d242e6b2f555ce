package refresh

import (
	"errors"
	"math"
	"slices"
	"sort"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/view/plan"
)

// search is a probe whose values are known.
type search struct {
	*plan.Probe
	reader cell.Reader
	// values are sorted, and have no null and no repeat.
	values []column.Node
}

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
		if found != nil && len(found.values) == 0 {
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
		if value = best.reader.Append(value[:0], cellAt(row, best.Column)); best.matches(&value[0]) {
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
	limit, most := growth*len(searches[0].values), mostToRead(in)
	for ; ; limit *= growth {
		if len(searches) == 1 || limit > most {
			limit = most
		}
		for _, q := range searches {
			index, err := in.lease.WantIndex(q.Column.Path)
			if err != nil {
				return nil, chunk.Seqs{}, err
			}
			found, err := in.lease.FindIndexed(s.ctx, table.IndexQuery{Index: index, Ranges: q.ranges(), Limit: limit}, nil)
			if err != nil || !found.More {
				return q, chunk.SeqsOf(found.Seqs), err
			}
		}
		if limit == most {
			return nil, chunk.Seqs{}, nil
		}
	}
}

// searchOf returns nil if the probe has more values than the limit, or ones that no index can look for.
func (s *selector) searchOf(probe *plan.Probe, limit int) (*search, error) {
	q := &search{Probe: probe, reader: cell.NewReader(schema.Field{Type: probe.Column.Type})}
	for _, from := range probe.From {
		lists, err := s.listsOf(from.Of, limit)
		if lists == nil {
			return nil, err
		}
		for _, list := range lists {
			for _, row := range list.cells.Parts() {
				value := cellAt(row, from.Column)
				if value == nil && probe.NullsMatter {
					return nil, nil
				} else if value != nil {
					q.values = q.reader.Append(q.values, value)
				}
			}
		}
	}
	slices.SortFunc(q.values, func(a, b column.Node) int { return a.Compare(&b) })
	q.values = slices.CompactFunc(q.values, func(a, b column.Node) bool { return a.Compare(&b) == 0 })
	if len(q.values) > limit {
		return nil, nil
	}
	return q, nil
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

func (q *search) ranges() []table.IndexRange {
	ranges := make([]table.IndexRange, 0, len(q.values))
	for i, value := range q.values {
		if q.Margin == 0 {
			ranges = append(ranges, table.IndexRange{Equal: q.values[i : i+1]})
			continue
		}
		lower, upper := value, value
		lower.Int, upper.Int = q.bounds(value.Int)
		if last := len(ranges) - 1; last >= 0 && lower.Int <= ranges[last].Upper.Int {
			ranges[last].Upper = upper
		} else {
			ranges = append(ranges, table.IndexRange{Lower: lower, Upper: upper})
		}
	}
	return ranges
}

// bounds returns the least and the greatest number within the margin of another.
func (q *search) bounds(n int64) (lower, upper int64) {
	return max(n, math.MinInt64+q.Margin) - q.Margin, min(n, math.MaxInt64-q.Margin) + q.Margin
}

// matches reports whether the search finds a row with the value.
func (q *search) matches(value *column.Node) bool {
	if value.Kind == schema.Null {
		return false
	}
	lower, upper := *value, *value
	if q.Margin > 0 {
		lower.Int, upper.Int = q.bounds(value.Int)
	}
	at := sort.Search(len(q.values), func(i int) bool { return q.values[i].Compare(&lower) >= 0 })
	return at < len(q.values) && q.values[at].Compare(&upper) <= 0
}
