package indexed

import (
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/query/filter"
	"github.com/frazil-io/frazil/internal/table"
)

// maxRanges bounds the combinations of values that an index of several columns is asked for.
const maxRanges = 100_000

// candidate is a way to ask one index for the rows that may pass some tests.
type candidate struct {
	index  *table.IndexInfo
	ranges []table.IndexRange
	// used has the places of the tests that the ranges stand for. If there is none, they hold the whole index.
	used []int
	// fixed counts the index's first paths that have one value in all of the ranges.
	fixed int
}

// candidateOf returns the narrowest ranges of the index that the tests allow.
func candidateOf(index *table.IndexInfo, tests []filter.Test) candidate {
	c := candidate{index: index, ranges: []table.IndexRange{{}}}
	for i := range index.Paths {
		path := &index.Paths[i]
		at := slices.IndexFunc(tests, func(t filter.Test) bool { return t.Op == filter.OneOf && t.Is(path) })
		if at < 0 || len(c.ranges)*len(tests[at].Values) > maxRanges {
			c.addBounds(path, tests)
			break
		}
		c.addValues(tests[at].Values)
		c.used = append(c.used, at)
		if len(c.ranges) == 1 {
			c.fixed++
		}
	}
	return c
}

// addValues splits each range into one for each value of the next path.
func (c *candidate) addValues(values []column.Node) {
	split := make([]table.IndexRange, 0, len(c.ranges)*len(values))
	for _, r := range c.ranges {
		for i := range values {
			equal := values[i : i+1]
			if r.Equal != nil {
				equal = slices.Concat(r.Equal, equal)
			}
			split = append(split, table.IndexRange{Equal: equal})
		}
	}
	c.ranges = split
}

// addBounds gives each range the first lower and the first upper bound that the tests have for the next path.
func (c *candidate) addBounds(path *table.IndexPath, tests []filter.Test) {
	find := func(open, closed filter.Op) (bound column.Node, isOpen bool) {
		at := slices.IndexFunc(tests, func(t filter.Test) bool { return (t.Op == open || t.Op == closed) && t.Is(path) })
		if at < 0 {
			return column.Node{}, false
		}
		c.used = append(c.used, at)
		return tests[at].Values[0], tests[at].Op == open
	}
	lower, lowerIsOpen := find(filter.Greater, filter.AtLeast)
	upper, upperIsOpen := find(filter.Less, filter.AtMost)
	for i := range c.ranges {
		r := &c.ranges[i]
		r.Lower, r.LowerIsOpen, r.Upper, r.UpperIsOpen = lower, lowerIsOpen, upper, upperIsOpen
	}
}

// candidatesOf returns a candidate for each index that some test can use.
func candidatesOf(indexes []table.IndexInfo, tests []filter.Test) (all []candidate) {
	for i := range indexes {
		first := &indexes[i].Paths[0]
		if !slices.ContainsFunc(tests, func(t filter.Test) bool { return t.Is(first) }) {
			continue
		}
		if c := candidateOf(&indexes[i], tests); c.used != nil {
			all = append(all, c)
		}
	}
	// The key's index is built only once it is asked, so one that is there anyway goes first.
	slices.SortStableFunc(all, func(a, b candidate) int { return a.rank() - b.rank() })
	return all
}

func (c *candidate) rank() int {
	switch {
	case !c.hasOneValue():
		return 2
	case c.index.IsKey:
		return 1
	default:
		return 0
	}
}

// hasOneValue reports whether the ranges are one value of the index, whose rows come in the order of their seqs.
func (c *candidate) hasOneValue() bool { return c.fixed == len(c.index.Paths) }

// sortsBy reports whether the index gives the rows in the order of a path, and lacks none that is null there.
func (c *candidate) sortsBy(p *filter.Path, tests []filter.Test, s *table.Snapshot) bool {
	if c.hasOneValue() || !p.Is(&c.index.Paths[c.fixed]) {
		return false
	}
	isTested := slices.ContainsFunc(tests, func(t filter.Test) bool { return t.Op != filter.IsNull && t.Equal(p) })
	return isTested || !p.MayBeNull(s.Lists[table.Live].Parts)
}

// describe names the index for a user.
func (c *candidate) describe() string {
	switch {
	case c.index == nil:
		return "the list of the view's few rows"
	case c.index.IsKey:
		return "the key"
	default:
		return "the index on " + c.index.Name
	}
}
