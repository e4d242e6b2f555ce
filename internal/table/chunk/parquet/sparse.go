package parquet

import (
	"sort"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/frazil-io/frazil/internal/column"
)

// assembleSparse makes a sparse column of so many rows from the first of the assembler's leaves.
func (a *assembler) assembleSparse(t arrow.DataType, rows int) (arrow.Array, error) {
	if a.starts == nil {
		a.starts = make([]int64, len(a.spans)+1)
		for i, s := range a.spans {
			a.starts[i+1] = a.starts[i] + s.To - s.From
		}
	}
	ends, err := a.leaves[0].takeRuns(a.spans, a.starts)
	if err != nil || len(ends) == 0 {
		return a.zeros.SparseNulls(t, rows), err
	}
	ends = a.leaves[0].addNullsUpTo(ends, int32(rows))
	a.taken = true
	values, err := a.assemble(arrow.Field{Type: t, Nullable: true}, depth{}, len(ends))
	if err != nil {
		return nil, err
	}
	return column.NewSparse(values, ends), nil
}

// takeRuns is take for a sparse leaf, in time that follows its values and not the rows or the spans. taken gets an
// entry for each value, and one for the nulls before it, and the result says where each of those runs ends.
// starts has the position of each span among the rows that are read.
func (r *leafReader) takeRuns(spans []Span, starts []int64) (ends []int32, err error) {
	spanAt := func(row int64) int { return sort.Search(len(spans), func(i int) bool { return spans[i].To > row }) }
	for from, to := spans[0].From, spans[len(spans)-1].To; from < to; from = r.row {
		from = max(from, spans[spanAt(from)].From)
		if from >= r.end {
			if err := r.seekPage(from); err != nil {
				return nil, err
			}
		}
		r.row = min(r.end, to)
		for r.value < len(r.present) && r.pages[0].rows.From+int64(r.present[r.value]) < r.row {
			row := r.pages[0].rows.From + int64(r.present[r.value])
			r.value++
			if s := spanAt(row); spans[s].From <= row {
				position := int32(starts[s] + row - spans[s].From)
				ends = append(r.addNullsUpTo(ends, position), position+1)
				r.taken.defs = append(r.taken.defs, 1)
				r.keepValues(r.value - 1)
			}
		}
	}
	return ends, nil
}

func (r *leafReader) addNullsUpTo(ends []int32, position int32) []int32 {
	if position == 0 || len(ends) > 0 && ends[len(ends)-1] == position {
		return ends
	}
	r.taken.defs = append(r.taken.defs, 0)
	return append(ends, position)
}
