package refresh

import (
	"slices"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/table"
)

// A view with no key may have equal rows. Their keys are a hash of their values and a number, so a change
// only adds or deletes the last of them, and no stored row has to be read.

// writeCopies writes a batch for a view that has no key. The number of a row says how many copies it has, or gains.
func (s *store) writeCopies(rows []cell.Cell) error {
	s.batchKeys.reset()
	for _, row := range rows {
		s.batchKeys.bytes = appendRowHash(s.batchKeys.bytes, row, s.seed)
		s.batchKeys.end()
	}
	firsts, err := s.findStored(&s.batchKeys)
	had, isInStep := make([]int64, len(rows)), true
	if err == nil && slices.ContainsFunc(firsts, func(seq uint64) bool { return seq != 0 }) {
		err = s.withFinder(func(f table.Finder) {
			for i, first := range firsts {
				if first != 0 {
					had[i] = s.settleCopies(copies{f, s.batchKeys.at(i), nil}, s.numbers[i])
				}
			}
		})
	}
	var key []byte
	for i := 0; i < len(rows) && err == nil; i++ {
		wanted := s.wantedCopies(had[i], s.numbers[i])
		isInStep = isInStep && wanted >= 0
		for number := had[i]; number < wanted && err == nil; number++ {
			key = appendCopyKey(key[:0], s.batchKeys.at(i), number)
			err = s.upsert(key, rows[i])
		}
	}
	if !isInStep {
		return ErrOutOfStep
	}
	return err
}

func (s *store) wantedCopies(had, number int64) int64 {
	if s.kind == everyRow {
		return number
	}
	return had + number
}

// settleCopies notes which stored copies of a row stay or go, and returns how many there are.
func (s *store) settleCopies(c copies, number int64) (had int64) {
	had = c.count()
	wanted := max(s.wantedCopies(had, number), 0)
	if s.kind == everyRow {
		for n := range min(had, wanted) {
			s.seen.add(c.find(n))
		}
		return had
	}
	for n := wanted; n < had; n++ {
		s.doomed.add(c.find(n))
	}
	return had
}

// copies are the stored rows with one hash, of which there is at least one.
type copies struct {
	finder    table.Finder
	hash, key []byte
}

func (c *copies) find(number int64) uint64 {
	c.key = appendCopyKey(c.key[:0], c.hash, number)
	return c.finder.Find(c.key)
}

// count doubles its guess until that is too high, and then halves the gap.
func (c *copies) count() int64 {
	present, absent := int64(0), int64(1)
	for c.find(absent) != 0 {
		present, absent = absent, 2*absent
	}
	for absent-present > 1 {
		if middle := (present + absent) / 2; c.find(middle) != 0 {
			present = middle
		} else {
			absent = middle
		}
	}
	return absent
}
