package refresh

import (
	"bytes"
	"errors"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view/plan"
)

// This file stores the rows of a view that has a key.

var errNoKeyIndex = errors.New("the view's key index cannot be read")

// findStored returns the seq of the row with each key in the view's last commit, or zero.
func (s *store) findStored(keys *keyList) ([]uint64, error) {
	seqs := make([]uint64, len(keys.ends))
	reader, err := s.Stored.Table()
	if err != nil || countRows(s.Stored, table.Live) == 0 {
		return seqs, err
	}
	finder, ok := reader.Finder()
	if !ok {
		return nil, errNoKeyIndex
	}
	defer finder.Close()
	finder.FindEach(seqs, keys.at)
	return seqs, finder.Err()
}

// fetchStored calls do with some columns of the row of each seq that is not zero, and with its place among the seqs.
func (s *store) fetchStored(seqs []uint64, columns []schema.Field, do func(at int, row cell.Cell)) error {
	var (
		wanted []uint64
		places []int
	)
	for at, seq := range seqs {
		if seq != 0 {
			wanted, places = append(wanted, seq), append(places, at)
		}
	}
	return tableReader{lease: s.Stored, columns: columns}.fetch(s.ctx, wanted, func(i int, row cell.Cell) error {
		do(places[i], row)
		return nil
	})
}

// writeKeyed writes a batch for a view that has one row for each key.
func (s *store) writeKeyed(rows []cell.Cell) error {
	s.batchKeys.reset()
	for _, row := range rows {
		s.batchKeys.bytes = s.keys.append(s.batchKeys.bytes, row, s.key)
		s.batchKeys.end()
	}
	seqs, err := s.findStored(&s.batchKeys)
	if err != nil {
		return err
	}
	isWritten := make([]bool, len(rows))
	for i, number := range s.numbers {
		if s.plan.Grouped != nil {
			s.noteStanding(i, rows[i])
		}
		isWritten[i] = number == 1 // which is also plan.Shown
		switch {
		case s.kind == changedRows && number != 1 && (number != -1 || seqs[i] == 0):
			return ErrOutOfStep
		case isWritten[i]:
			s.seen.add(seqs[i])
		default:
			s.toDelete.add(seqs[i])
			seqs[i] = 0
		}
	}
	err = s.fetchStored(seqs, s.Schema.Fields, func(at int, stored cell.Cell) {
		isWritten[at] = !bytes.Equal(stored, rows[at])
	})
	for i := 0; i < len(rows) && err == nil; i++ {
		if isWritten[i] {
			err = s.upsert(s.batchKeys.at(i), rows[i])
		}
	}
	return err
}

// noteStanding keeps the totals of a group of the batch if it is hidden, and else forgets them.
func (s *store) noteStanding(i int, row cell.Cell) {
	if s.hidden.totals == nil {
		return
	}
	var totals cell.Cell
	if s.numbers[i] == plan.Hidden {
		for _, place := range s.plan.Grouped.Totals.Places {
			totals = cell.Append(totals, row.Part(place))
		}
	}
	s.hidden.set(s.batchKeys.at(i), totals)
}

// withStoredTotals returns the rows of Totals.ChangeSQL, each followed by the totals that its group has had.
func (s *store) withStoredTotals(gains []cell.Cell) (both rowList, _ error) {
	if s.plan.Grouped.HasHaving && s.hidden.totals == nil { // they have overflowed during this refresh
		return both, ErrOutOfStep
	}
	var (
		keys    keyList
		columns []schema.Field
		nulls   cell.Cell
		leading []int
	)
	for i := range s.key {
		leading = append(leading, i)
	}
	for _, place := range s.plan.Grouped.Totals.Places {
		columns, nulls = append(columns, s.Schema.Fields[place]), cell.AppendNull(nulls)
	}
	for _, gain := range gains {
		keys.bytes = s.keys.append(keys.bytes, gain, leading)
		keys.end()
	}
	seqs, err := s.findStored(&keys)
	if err != nil {
		return both, err
	}
	var joined cell.Cell
	add := func(at int, totals cell.Cell) {
		joined = append(append(joined[:0], gains[at]...), totals...)
		both.add(joined)
	}
	for at, seq := range seqs {
		if hidden := s.hidden.totals[string(keys.at(at))]; seq == 0 && hidden != nil {
			add(at, hidden)
		} else if seq == 0 {
			add(at, nulls)
		}
	}
	err = s.fetchStored(seqs, columns, add)
	return both, err
}
