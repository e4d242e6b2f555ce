package refresh

import (
	"cmp"

	"github.com/frazil-io/frazil/internal/query/cell"
)

// A view with no key may have equal rows. Their keys are a hash of their values and a number, which counts from 0
// with no gaps. So a change only adds or deletes the last of them, and no stored row has to be read.

// copies are the equal rows of a batch.
type copies struct {
	row  cell.Cell
	hash rowHash
	// gain is how many of them the result has, or takes away.
	gain int64
	// first is the seq of copy 0, or zero if the view has none.
	first uint64
}

// writeCopies writes a batch for a view that has no key. A row that a change takes away must be in no other batch.
func (s *store) writeCopies(rows []cell.Cell) error {
	all := s.countCopies(rows)
	firsts := make([]uint64, len(all))
	s.batchKeys.reset()
	for _, c := range all {
		s.batchKeys.bytes = c.hash.appendKey(s.batchKeys.bytes, 0)
		s.batchKeys.end()
	}
	if err := s.Step.FindEach(firsts, s.batchKeys.at); err != nil {
		return err
	}
	w := copyWriter{store: s}
	for i := 0; i < len(all) && w.err == nil; i++ {
		w.copies, w.first = all[i], firsts[i]
		w.write()
	}
	return w.err
}

func (s *store) countCopies(rows []cell.Cell) []copies {
	if s.placeOfHash == nil {
		s.placeOfHash = make(map[rowHash]int, len(rows))
	}
	clear(s.placeOfHash)
	all := make([]copies, 0, len(rows))
	for i, row := range rows {
		hash := hashRow(row, s.seed)
		place, isRepeat := s.placeOfHash[hash]
		if !isRepeat {
			place, s.placeOfHash[hash] = len(all), len(all)
			all = append(all, copies{row: row, hash: hash})
		}
		all[place].gain += s.numbers[i]
	}
	return all
}

// copyWriter writes one set of copies after another, until it meets an error.
type copyWriter struct {
	*store
	copies
	copyKey []byte
	err     error
}

func (w *copyWriter) write() {
	had := w.count()
	if had+w.gain < 0 {
		w.err = ErrOutOfStep
		return
	}
	for number := had + w.gain; number < had; number++ {
		w.toDelete.add(w.find(number))
	}
	isStored := w.kind == everyRow
	for number := had; number < had+w.gain && w.err == nil; number++ {
		var seq uint64
		if isStored {
			seq = w.find(number)
		}
		isStored = seq != 0
		if isStored {
			w.seen.add(seq)
			continue
		}
		w.copyKey = w.hash.appendKey(w.copyKey[:0], number)
		w.err = cmp.Or(w.err, w.upsert(w.copyKey, w.row))
	}
}

// find returns the seq of a copy, or zero.
func (w *copyWriter) find(number int64) uint64 {
	if number == 0 || w.first == 0 {
		return w.first
	}
	var seq [1]uint64
	w.copyKey = w.hash.appendKey(w.copyKey[:0], number)
	w.err = cmp.Or(w.err, w.Step.FindEach(seq[:], func(int) []byte { return w.copyKey }))
	return seq[0]
}

// count returns how many copies the view has so far. In a full run those are the ones that earlier batches have had.
// It doubles its guess until that is too high, and then halves the gap.
func (w *copyWriter) count() int64 {
	has := func(number int64) bool {
		seq := w.find(number)
		return seq != 0 && (w.kind != everyRow || w.Step.IsOwn(seq) || w.seen.bits.Contains(seq))
	}
	present, absent := int64(-1), int64(0)
	for has(absent) {
		present, absent = absent, 2*absent+1
	}
	for absent-present > 1 {
		if middle := (present + absent) / 2; has(middle) {
			present = middle
		} else {
			absent = middle
		}
	}
	return absent
}
