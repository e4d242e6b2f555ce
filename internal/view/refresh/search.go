package refresh

import (
	"math"
	"slices"
	"sort"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view/plan"
)

// Search asks for the rows that have any of some values at a path, or one within a margin of those.
type Search struct {
	Path string
	Type schema.Type
	// Values has a cell for each, with no null and no repeat.
	Values  cell.Cell
	Margin  int64
	HasNull bool
}

// search is a Search that is ready to run.
type search struct {
	Search
	column plan.Column
	reader cell.Reader
	// values are sorted.
	values []column.Node
}

func prepare(asked Search) *search {
	q := &search{Search: asked, reader: cell.NewReader(schema.Field{Type: asked.Type})}
	for _, value := range asked.Values.Parts() {
		q.values = q.reader.Append(q.values, value)
	}
	slices.SortFunc(q.values, func(a, b column.Node) int { return a.Compare(&b) })
	return q
}

func (q *search) ranges() []table.IndexRange {
	ranges := make([]table.IndexRange, 0, len(q.values)+1)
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
	if q.HasNull {
		ranges = append(ranges, table.IndexRange{Equal: []column.Node{{}}})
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
		return q.HasNull
	}
	lower, upper := *value, *value
	if q.Margin > 0 {
		lower.Int, upper.Int = q.bounds(value.Int)
	}
	return q.hasValueBetween(&lower, &upper)
}

// hasValueBetween includes both bounds.
func (q *search) hasValueBetween(lower, upper *column.Node) bool {
	at := sort.Search(len(q.values), func(i int) bool { return q.values[i].Compare(lower) >= 0 })
	return at < len(q.values) && q.values[at].Compare(upper) <= 0
}
