package valueindex

import "slices"

const (
	// A run is merged with those after it once they weigh this share of it. So each run is three times the size
	// of the next, and a search reads few. A build merges only many at once, and leaves the rest until its end.
	mergeShare         = 0.5
	mergeShareBuilding = 8
	// A smaller run counts as this large, since it costs a search almost as much.
	lightRunBytes = 64 << 10
)

// Planner chooses the next runs to merge. It changes nothing.
type Planner struct {
	Runs []*Run
	// Survivors counts the rows of each run that a merge would keep.
	Survivors []int64
	// IsBuilding is set while many rows are still to be added.
	IsBuilding bool
	// MustFlush is set if the runs in memory are to move to a file.
	MustFlush bool
}

// Merge is some neighbouring runs, given by their seqs, and about the size of the run that replaces them.
type Merge struct {
	First, End uint64
	Bytes      int64
}

// Next returns the merge that is most worth doing, among those that write about maxBytes or less.
func (p Planner) Next(maxBytes int64) (Merge, bool) {
	share, count := mergeShare, len(p.Runs)
	if p.IsBuilding {
		share = mergeShareBuilding
	}
	for !p.MustFlush && count > 0 && p.Runs[count-1].IsInMemory() {
		count--
	}
	firstInMemory := slices.IndexFunc(p.Runs[:count], (*Run).IsInMemory)
	for from, r := range p.Runs[:count] {
		to, weight := from+1, p.weight(from)
		for ; to < count && weight+p.weight(to) <= maxBytes; to++ {
			weight += p.weight(to)
		}
		isOutweighed := float64(weight-p.weight(from)) >= share*float64(p.weight(from))
		switch {
		case isOutweighed || from == firstInMemory:
			return Merge{r.First, p.Runs[to-1].End, weight}, true
		case 2*p.Survivors[from] < r.Rows && p.weight(from) <= maxBytes:
			return Merge{r.First, r.End, p.weight(from)}, true
		}
	}
	return Merge{}, false
}

func (p Planner) weight(i int) int64 {
	r := p.Runs[i]
	bytes := int64(float64(r.Bytes) * float64(p.Survivors[i]) / float64(max(r.Rows, 1)))
	if r.IsInMemory() {
		return max(bytes, 1)
	}
	return max(bytes, lightRunBytes)
}
