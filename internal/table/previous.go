package table

import (
	"cmp"
	"context"
	"slices"
	"sort"
	"sync"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// writerRows is one writer's part of the cache behind Previous: the last upserts that
// it committed. A key that is looked up is about to be written again, so the rows
// that are wanted often are always among the newest. A table that never looks up
// a row keeps none.
type writerRows struct {
	budget *memory.Budget
	// maxValueBytes bounds the rows that one call of Previous returns. Zero is no bound.
	maxValueBytes int64
	// shared is nil until the writer first looks up a row. Its lock guards the fields below.
	shared *rowCache
	rows   []column.Rows
	// ages holds the value of shared.kept when each batch of rows was added.
	ages []uint64
}

func newWriterRows(budgets memory.Budgets) writerRows {
	return writerRows{budget: budgets.Rows, maxValueBytes: budgets.LargeRecords.Size() / 4}
}

// rowCache is that cache for all the tables of a store. When it is full the oldest rows go,
// whichever table they are of, so an idle table cannot keep it from the others.
type rowCache struct {
	mu      sync.RWMutex
	holders []*writerRows // those that have any rows
	kept    uint64        // counts the batches of rows that were ever added
	bytes   int
}

func (r *writerRows) keep(all []column.Rows) {
	if r.shared == nil {
		return
	}
	r.shared.mu.Lock()
	defer r.shared.mu.Unlock()
	for _, rows := range all {
		if !r.shared.makeRoom(r.budget, rows.Bytes()) {
			continue
		}
		if len(r.rows) == 0 {
			r.shared.holders = append(r.shared.holders, r)
		}
		r.shared.kept++
		r.shared.bytes += rows.Bytes()
		r.rows, r.ages = append(r.rows, rows), append(r.ages, r.shared.kept)
	}
}

// makeRoom takes bytes from the budget, and drops the oldest rows if it must.
// It drops none for rows that would not fit even so.
func (s *rowCache) makeRoom(budget *memory.Budget, bytes int) bool {
	if beyond := bytes - s.bytes; beyond > 0 {
		if !budget.Take(beyond) {
			return false
		}
		budget.Give(beyond)
	}
	for !budget.Take(bytes) {
		if len(s.holders) == 0 {
			return false
		}
		slices.MinFunc(s.holders, func(a, b *writerRows) int { return cmp.Compare(a.ages[0], b.ages[0]) }).dropLocked(1)
	}
	return true
}

// clear lets go of all the writer's rows.
func (r *writerRows) clear() {
	if r.shared != nil {
		r.shared.mu.Lock()
		defer r.shared.mu.Unlock()
		r.dropLocked(len(r.rows))
	}
}

// dropLocked lets go of the n oldest batches of rows.
func (r *writerRows) dropLocked(n int) {
	for _, rows := range r.rows[:n] {
		r.budget.Give(rows.Bytes())
		r.shared.bytes -= rows.Bytes()
	}
	clear(r.rows[:n])
	r.rows, r.ages = r.rows[n:], r.ages[n:]
	if len(r.rows) == 0 {
		r.shared.holders = slices.DeleteFunc(r.shared.holders, func(holder *writerRows) bool { return holder == r })
	}
}

// find returns the batch that has the row with the seq, and the row's place in it.
func (r *writerRows) find(seq uint64) (rows column.Rows, i int, ok bool) {
	r.shared.mu.RLock()
	defer r.shared.mu.RUnlock()
	return findSeq(r.rows, seq)
}

// findSeq returns the place of the seq among batches of rows in seq order.
func findSeq(all []column.Rows, seq uint64) (rows column.Rows, i int, ok bool) {
	batch := sort.Search(len(all), func(batch int) bool { return uint64(all[batch].Seqs()[0]) > seq }) - 1
	if batch < 0 {
		return rows, 0, false
	}
	i, ok = slices.BinarySearch(all[batch].Seqs(), int64(seq))
	return all[batch], i, ok
}

// Previous returns the current row of each canonical key, or nil if it has
// none. A row holds at least the columns with the source names, or all if that
// is nil. Each chunk is opened once. Its error is column.ErrRowsTooLarge if the
// rows of more than one key would take too much memory: ask for fewer.
func (w *Writer) Previous(ctx context.Context, keys [][]byte, sources []string) ([]column.Value, error) {
	if err := w.commitStaged(); err != nil {
		return nil, err
	}
	if w.recent.shared == nil {
		w.recent.shared = w.table.rowCache
	}
	var (
		out    = make([]column.Value, len(keys))
		stored = map[uint64][]int{} // the places in out that each seq fills
		seqs   []uint64
		bytes  int64
	)
	fits := func(row column.Value) bool {
		bytes += int64(row.Bytes())
		return len(keys) == 1 || w.recent.maxValueBytes == 0 || bytes <= w.recent.maxValueBytes
	}
	for at, key := range keys {
		e, ok := w.index.Get(w.index.Hash(key))
		if !ok || e.Deleted {
			continue
		}
		rows, i, ok := findSeq(w.buffer[schema.Upsert], e.Seq)
		if !ok {
			rows, i, ok = w.recent.find(e.Seq)
		}
		if !ok {
			stored[e.Seq] = append(stored[e.Seq], at)
			seqs = append(seqs, e.Seq)
			continue
		}
		out[at] = rows.AppendRow(nil, i)
		if !fits(out[at]) {
			return nil, column.ErrRowsTooLarge
		}
	}
	pick := func(f schema.Field) bool {
		return f.ID > schema.HeadersID && (sources == nil || slices.Contains(sources, f.Source))
	}
	lease := w.table.LeaseHead()
	defer lease.Release()
	for rows, err := range lease.Read(ctx, lease.Snapshot.Lists[Live].Parts, chunk.SeqsOf(seqs), pick) {
		if err != nil {
			return nil, err
		}
		for i, seq := range rows.Seqs() {
			row := rows.AppendRow(nil, i).Clone() // or it would hold its whole page
			if !fits(row) {
				return nil, column.ErrRowsTooLarge
			}
			for _, at := range stored[uint64(seq)] {
				out[at] = row
			}
		}
	}
	return out, nil
}

// PreviousIn returns Previous with its context given, as a decoder calls it.
func (w *Writer) PreviousIn(ctx context.Context) func(keys [][]byte, sources []string) ([]column.Value, error) {
	return func(keys [][]byte, sources []string) ([]column.Value, error) { return w.Previous(ctx, keys, sources) }
}
