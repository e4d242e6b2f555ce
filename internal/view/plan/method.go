package plan

import (
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/status"
)

// methodOf returns the most work that any of the terms takes, and why.
func (p *planner) methodOf(terms []Term) (status.Method, string) {
	method, reason := status.ChangedRows, "each row of the result comes from one row of a table"
	var scans []string
	for _, t := range terms {
		isMatching := func(s *Selection) bool { return s.Kind == Matching || s.Kind == All }
		switch {
		case t.Obstacle != "":
			return status.FullRun, t.Obstacle
		case t.recombines:
			method = status.TouchedGroups
			reason = "it has a window, or else a DISTINCT, a LIMIT or an aggregate that is not its last step"
		case method == status.ChangedRows && slices.ContainsFunc(t.Selections, isMatching):
			method, reason = status.MatchingRows, "it joins tables, and an index finds the rows that a change matches"
		}
		scans = append(scans, t.scans...)
	}
	return method, reason + describeScans(scans)
}

func describeScans(tables []string) string {
	if len(tables) == 0 {
		return ""
	}
	slices.Sort(tables)
	return ". Some changes scan " + strings.Join(slices.Compact(tables), " and ") +
		", because no equality of two plain columns of one type leads there"
}

// methodOfGrouped takes the reason why totals do not follow every change, or "" if they do.
func (p *planner) methodOfGrouped(built *Plan, needsGroups string, scans []string) (status.Method, string) {
	method, reason := p.methodOf(built.Terms)
	mayRemove := slices.ContainsFunc(p.uses, func(u Use) bool { return !u.isAppendOnly }) ||
		slices.ContainsFunc(built.Terms, func(t Term) bool { return !t.IsLinear })
	switch {
	case method == status.FullRun:
		return method, reason
	case method == status.ChangedRows && needsGroups == "":
		return method, "each change is added to the totals of its group"
	case needsGroups == "":
		return method, reason + ". Each change is then added to the totals of its group"
	case built.Grouped.Totals != nil && !mayRemove:
		return method, "its tables only gain rows, which are added to the totals of their groups. " +
			"When rows pass their retention, those groups are worked out again"
	case slices.Contains(built.Grouped.Obstacles, noGroupIndex):
		return status.FullRun, needsGroups + ", and " + noGroupIndex
	default:
		for _, t := range built.Terms {
			scans = append(scans, t.scans...)
		}
		return status.TouchedGroups, needsGroups + describeScans(scans)
	}
}
