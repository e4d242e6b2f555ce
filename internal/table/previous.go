package table

import (
	"slices"
	"sort"

	"github.com/frazil-io/frazil/internal/chunk"
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/memory"
	"github.com/frazil-io/frazil/internal/schema"
)

// recent is the cache behind Previous: the last upserts that were committed.
// A key that is looked up is about to be written again, so the rows that are
// wanted often are always among the newest. A table that never looks up a row
// keeps none.
type recent struct {
	wanted bool
	rows   []column.Rows
	budget *memory.Budget
}

func (r *recent) keep(all []column.Rows) {
	if !r.wanted {
		return
	}
	for _, rows := range all {
		room := r.budget.Take(rows.Bytes())
		for ; !room && len(r.rows) > 0; room = r.budget.Take(rows.Bytes()) {
			r.drop(1)
		}
		if room {
			r.rows = append(r.rows, rows)
		}
	}
}

// drop lets go of the n oldest runs of rows.
func (r *recent) drop(n int) {
	for _, rows := range r.rows[:n] {
		r.budget.Give(rows.Bytes())
	}
	r.rows = slices.Delete(r.rows, 0, n)
}

// findSeq returns the place of the seq among runs of rows in seq order.
func findSeq(all []column.Rows, seq uint64) (rows column.Rows, i int, ok bool) {
	run := sort.Search(len(all), func(run int) bool { return uint64(all[run].Seqs()[0]) > seq }) - 1
	if run < 0 {
		return rows, 0, false
	}
	i, ok = slices.BinarySearch(all[run].Seqs(), int64(seq))
	return all[run], i, ok
}

// Previous returns the current row of each canonical key, or nil if it has
// none. A row holds at least the columns with the source names, or all if that
// is nil. Each chunk is opened once.
func (w *Writer) Previous(keys [][]byte, sources []string) ([]column.Value, error) {
	if err := w.commitStaged(); err != nil {
		return nil, err
	}
	w.recent.wanted = true
	var (
		out    = make([]column.Value, len(keys))
		stored = map[uint64][]int{} // the places in out that each seq fills
		seqs   []uint64
	)
	for at, key := range keys {
		e, ok := w.index.Get(w.index.Hash(key))
		if !ok || e.Deleted {
			continue
		}
		rows, i, ok := findSeq(w.buffer[schema.Upsert], e.Seq)
		if !ok {
			rows, i, ok = findSeq(w.recent.rows, e.Seq)
		}
		if ok {
			out[at] = rows.AppendRow(nil, i)
		} else {
			stored[e.Seq], seqs = append(stored[e.Seq], at), append(seqs, e.Seq)
		}
	}
	pick := func(f schema.Field) bool {
		return f.ID > schema.HeadersID && (sources == nil || slices.Contains(sources, f.Source))
	}
	err := w.table.Fetch(w.table.Head(), chunk.SeqsOf(seqs), pick, func(rows column.Rows, i int) {
		row := rows.AppendRow(nil, i).Clone() // or it would hold its whole page
		for _, at := range stored[uint64(rows.Seqs()[i])] {
			out[at] = row
		}
	})
	return out, err
}

// Fetch calls found for each of the seqs that the snapshot's live chunks hold.
func (t *Table) Fetch(s *Snapshot, seqs chunk.Seqs, pick chunk.Pick, found func(rows column.Rows, i int)) error {
	for rows, err := range t.Read(s.Lists[Live].Parts, seqs, pick) {
		if err != nil {
			return err
		}
		for i := range rows.Len {
			found(rows, i)
		}
	}
	return nil
}
