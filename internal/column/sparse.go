package column

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/schema"
)

// A wide table's records often have few of its fields. So that work follows the values and not rows times columns,
// a top-level leaf column of such a table may be sparse: an Arrow array that is run-end encoded. Each of its runs
// is one value, or any number of nulls. System columns are never sparse.
const (
	// maxNarrowFields is the most columns of its own that a table can have and not be wide.
	maxNarrowFields = 128
	// minGapRows is the fewest nulls in a row that a builder keeps as one run.
	minGapRows = 16
	// minRowsPerRun is the mean length of its runs from which a column is sparse.
	minRowsPerRun = 8
	// sparseArrayBytes is what the objects of a sparse column take, apart from their buffers.
	sparseArrayBytes = 1 << 10
)

// CanBeSparse reports whether the column at a position in the schema's layout may be sparse.
func CanBeSparse(s *schema.Schema, place int) bool {
	return len(s.Fields) > maxNarrowFields && place < len(s.Fields) && !s.Fields[place].Type.Stored().Nested()
}

// IsWorthSparse reports whether a column with so many rows and runs is better sparse.
func IsWorthSparse(rows, runs int) bool { return rows >= minGapRows && runs*minRowsPerRun <= rows }

// MaxBatchRows returns how many rows one batch may have, which bounds its memory in a very wide table.
func MaxBatchRows(s *schema.Schema) int {
	const maxCells = 1 << 20
	return max(maxCells/DenseColumns(s), 1)
}

// DenseColumns counts the schema's leaves that take room in every row, even where they are null. It is at least 1.
func DenseColumns(s *schema.Schema) int {
	n := 0
	for place, f := range s.Fields {
		if !CanBeSparse(s, place) {
			n += f.Type.Columns()
		}
	}
	return max(n, 1)
}

// NewSparse returns a sparse column, given the value of each run and the row before which it ends.
func NewSparse(values arrow.ArrayData, ends []int32) arrow.Array {
	endsData := array.NewData(arrow.PrimitiveTypes.Int32, len(ends), int32Buffers(ends), nil, 0, 0)
	t := arrow.RunEndEncodedOf(arrow.PrimitiveTypes.Int32, values.DataType())
	parts := []arrow.ArrayData{endsData, values}
	return array.NewRunEndEncodedData(array.NewData(t, int(ends[len(ends)-1]), nil, parts, 0, 0))
}

// RunEnds returns where each run of a sparse column ends.
func RunEnds(a *array.RunEndEncoded) []int32 { return a.RunEndsArr().(*array.Int32).Int32Values() }

// RunAt returns the index of the run that holds a row.
func RunAt(ends []int32, row int) int {
	run, _ := slices.BinarySearch(ends, int32(row+1))
	return run
}

// Locate returns the array and the position that hold value i of a column, which may be sparse.
func Locate(column arrow.Array, i int) (arrow.Array, int) {
	if sparse, ok := column.(*array.RunEndEncoded); ok {
		return sparse.Values(), RunAt(RunEnds(sparse), i)
	}
	return column, i
}

// Dense returns a column of type t with a place for each row. That is the column itself, unless it is sparse.
func Dense(t schema.Type, column arrow.Array) arrow.Array {
	sparse, ok := column.(*array.RunEndEncoded)
	if !ok {
		return column
	}
	out := newVector(t, sparse.Len())
	for run, end := range RunEnds(sparse) {
		if sparse.Values().IsNull(run) {
			continue
		}
		n := leaf(t, sparse.Values(), run)
		out.pad(int(end) - 1)
		if out.width == 0 {
			out.addBytes(n.Bytes)
		} else {
			out.addLeaf(&n)
		}
	}
	return out.array(sparse.Len())
}

// SparseNulls returns a sparse column of n nulls. Columns of one type share it, so n must not change between calls.
func (z *Zeros) SparseNulls(t arrow.DataType, n int) arrow.Array {
	if z.sparse == nil {
		z.sparse = map[arrow.DataType]arrow.Array{}
	}
	if z.sparse[t] == nil {
		z.sparse[t] = NewSparse(z.Nulls(t, 1), []int32{int32(n)})
	}
	return z.sparse[t]
}

// gap is one null in a vector that stands for a long run of them.
type gap struct {
	at      int32 // its index in the vector
	skipped int32 // how many rows the vector has left out, in this gap and all earlier ones
}

// rows returns how many rows the vector covers, with those that it has left out.
func (v *vector) rows() int { return v.len() + v.skipped }

// skipTo adds nulls until the vector covers n rows. If it can be sparse, many nulls become one gap.
func (v *vector) skipTo(n int) {
	missing := n - v.rows()
	if v.canBeSparse && missing >= minGapRows {
		v.skipped += missing - 1
		v.gaps = append(v.gaps, gap{int32(v.len()), int32(v.skipped)})
	}
	v.pad(n - v.skipped)
}

// dropGapsFrom forgets the gaps that reach past n rows, and returns how many values to keep for those rows.
func (v *vector) dropGapsFrom(n int) int {
	keep := v.len()
	for last := len(v.gaps) - 1; last >= 0 && int(v.gaps[last].at+v.gaps[last].skipped) >= n; last-- {
		keep = int(v.gaps[last].at)
		v.gaps = v.gaps[:last]
		v.skipped = 0
		if last > 0 {
			v.skipped = int(v.gaps[last-1].skipped)
		}
	}
	return min(keep, n-v.skipped)
}

// staysSparse reports whether the vector would be finished as a sparse column of n rows.
func (v *vector) staysSparse(n int) bool { return v.canBeSparse && IsWorthSparse(n, v.len()+1) }

// column returns the vector as a top-level column of n rows, which is sparse if that is worthwhile.
func (v *vector) column(n int, zeros *Zeros) arrow.Array {
	isSparse := v.staysSparse(n)
	switch {
	case !isSparse && v.skipped == 0:
		return v.sharedArray(n, zeros)
	case v.len() == 0:
		return zeros.SparseNulls(v.typ.Arrow(), n)
	}
	v.skipTo(n)
	ends, gaps := make([]int32, v.len()), v.gaps
	var skipped int32
	for i := range int32(len(ends)) {
		if len(gaps) > 0 && gaps[0].at == i {
			skipped, gaps = gaps[0].skipped, gaps[1:]
		}
		ends[i] = i + 1 + skipped
	}
	sparse := NewSparse(v.finish(v.typ.Arrow(), v.len(), zeros), ends)
	if isSparse {
		return sparse
	}
	return Dense(v.typ, sparse)
}
