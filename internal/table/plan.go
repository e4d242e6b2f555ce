package table

import (
	"slices"

	"github.com/frazil-io/frazil/internal/schema"
)

const (
	maxRun = 64
	// Below lightRows, opening a chunk costs more than its rows do.
	lightRows = 1024

	minTargetBytes = 16 << 20
	maxTargetBytes = 256 << 20
	maxTargetRows  = 8 << 20

	// A chunk leaves when its newest row is due, so it may span only this part of
	// a retention, which is then how long its oldest row overstays.
	spansPerRetention = 8

	// The share of dead rows at which a view is compacted.
	deadShare           = 0.25
	deadShareCatchingUp = 0.9
	// Up to this share, dead rows are kept so that one chunk can serve the log too.
	deadShareShared = 0.1
)

// tiers says which chunks are worth merging. A merge joins at least minRun, and
// makes each at least growth times as heavy. So what cannot merge grows
// geometrically, and both the file count and a row's copies are logarithmic.
// The result is at most one of so many parts of its list, within the targets.
type tiers struct {
	minRun        int
	growth, parts int64
}

var (
	eager = tiers{minRun: 4, growth: 2, parts: 16}
	// lazy is for what is seldom read: the log, and a table that is catching up.
	lazy = tiers{minRun: 8, growth: 5, parts: 256}
)

// plan chooses the next chunks to replace. After a deadline come merges, which
// are the cheapest way to fewer files, and drop dead rows as they go.
func (t *Table) plan(s *Snapshot, catchingUp bool) (job, bool) {
	if p, ok := t.dueForErasure(s); ok {
		return job{Compact, []Namespace{Live}, []Part{p}}, true
	}
	for op := range schema.Op(schema.Ops) {
		v := CurrentNamespace(op)
		if run := t.findRun(s, v, op, catchingUp); run != nil {
			return t.mergeCurrent(s, v, run), true
		}
	}
	for _, v := range []Namespace{Live, Deleted} {
		if p, ok := t.deadest(s, v, catchingUp); ok {
			return job{Compact, []Namespace{v}, []Part{p}}, true
		}
	}
	for _, op := range []schema.Op{schema.Upsert, schema.Delete} {
		if run := t.findRun(s, Log, op, catchingUp); run != nil {
			return job{Merge, []Namespace{Log}, run}, true
		}
	}
	if catchingUp {
		return job{}, false
	}
	return t.unindexed(s)
}

// unindexed returns a job that copies a chunk from before its columns were
// indexed, for every view that has it.
func (t *Table) unindexed(s *Snapshot) (j job, ok bool) {
	for _, v := range []Namespace{Live, Deleted, Log} {
		for _, p := range s.Lists[v].Parts {
			if !ok && p.Lacks(t.options.BloomColumns, s.Schema) && t.damage(p.ID) == nil {
				j, ok = job{cause: Merge, parts: []Part{p}}, true
			}
			if ok && p.ID == j.parts[0].ID {
				j.views, j.parts[0] = append(j.views, v), p // the log comes last, and keeps the dead rows
			}
		}
	}
	return j, ok
}

func ofOp(parts []Part, op schema.Op) []Part {
	return slices.DeleteFunc(slices.Clone(parts), func(p Part) bool { return p.Op != op })
}

// findRun returns the longest run of the view's chunks of one op that is worth
// merging, or nil.
func (t *Table) findRun(s *Snapshot, v Namespace, op schema.Op, catchingUp bool) (best []Part) {
	parts := ofOp(s.Lists[v].Parts, op)
	tier := eager
	if v == Log || catchingUp {
		tier = lazy
	}
	target := min(max(s.Totals[v].Bytes/tier.parts, minTargetBytes), maxTargetBytes)
	for first := range parts {
		var bytes, weight, heaviest int64
		for last := first; last < min(len(parts), first+maxRun); last++ {
			p, run := parts[last], parts[first:last+1]
			rows := p.Rows
			if !catchingUp {
				rows -= p.SupersededRows()
			}
			bytes += p.Bytes * rows / p.Rows
			weight += max(rows, lightRows)
			heaviest = max(heaviest, rows)
			if bytes > target || weight > maxTargetRows || !t.brief(s, v, run) || t.damage(p.ID) != nil {
				break
			}
			if len(run) >= tier.minRun && len(run) > len(best) && tier.growth*heaviest <= weight {
				best = run
			}
		}
	}
	return best
}

// brief reports whether the run's rows are close enough in age to leave the
// view together.
func (t *Table) brief(s *Snapshot, v Namespace, run []Part) bool {
	retention := t.retention(s, v).Milliseconds()
	return retention == 0 || run[len(run)-1].NewestMillis-run[0].OldestMillis <= retention/spansPerRetention
}

// mergeCurrent merges a run of current chunks, for the log too if it has the
// same run and few of the rows are dead.
func (t *Table) mergeCurrent(s *Snapshot, v Namespace, run []Part) job {
	var sum Totals
	for _, p := range run {
		sum.count(p)
	}
	log := ofOp(s.Lists[Log].Parts, run[0].Op)
	first := slices.IndexFunc(log, func(p Part) bool { return p.ID == run[0].ID })
	if first >= 0 && float64(sum.Superseded) <= deadShareShared*float64(sum.Rows) && t.brief(s, Log, run) {
		log = log[first:min(len(log), first+len(run))]
		if slices.EqualFunc(log, run, func(a, b Part) bool { return a.ID == b.ID }) {
			return job{Merge, []Namespace{v, Log}, log}
		}
	}
	return job{Merge, []Namespace{v}, run}
}

// deadest returns the chunk to compact: one with no row alive, or the one with
// the highest share of dead rows if the view has too many.
func (t *Table) deadest(s *Snapshot, v Namespace, catchingUp bool) (worst Part, ok bool) {
	highest := 0.0
	for _, p := range s.Lists[v].Parts {
		share := float64(p.SupersededRows()) / float64(p.Rows)
		if share > highest && (share == 1 || t.damage(p.ID) == nil) {
			worst, highest = p, share
		}
	}
	limit := deadShare
	if catchingUp {
		limit = deadShareCatchingUp
	}
	totals := s.Totals[v]
	return worst, highest == 1 || highest > limit && float64(totals.Superseded) > limit*float64(totals.Rows)
}
