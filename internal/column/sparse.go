package column

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"
)

// RunEnds returns where each run of a sparse column ends.
func RunEnds(a *array.RunEndEncoded) []int32 { return a.RunEndsArr().(*array.Int32).Int32Values() }

// RunAt returns the index of the run that holds a row.
func RunAt(ends []int32, row int) int {
	run, _ := slices.BinarySearch(ends, int32(row+1))
	return run
}
