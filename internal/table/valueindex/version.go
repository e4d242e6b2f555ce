package valueindex

import (
	"slices"
	"sync/atomic"
)

// Version is the runs of an index at one moment. They stay readable until Release.
type Version struct {
	// Runs cover the seqs from firstSeq up to End, in order and without gaps.
	Runs []*Run
	// marks rise in both of their fields.
	marks   []mark
	holders atomic.Int32
}

// mark says that from a seq on, the runs may lack rows which were live before the snapshot with an id.
type mark struct{ seq, snapshotID uint64 }

const (
	firstSeq = 1
	maxMarks = 256
)

// End returns the first seq that the runs do not cover.
func (v *Version) End() uint64 {
	if len(v.Runs) == 0 {
		return firstSeq
	}
	return v.Runs[len(v.Runs)-1].End
}

// EndFor returns the seq up to which the runs have every row that is live in the snapshot with the id.
func (v *Version) EndFor(snapshotID uint64) uint64 {
	end := v.End()
	for i := len(v.marks) - 1; i >= 0 && v.marks[i].snapshotID > snapshotID; i-- {
		end = min(end, v.marks[i].seq)
	}
	return end
}

// withMark returns a copy of the marks that also says what added does, and has none that another implies.
func withMark(marks []mark, added mark) []mark {
	implies := func(a, b mark) bool { return a.seq <= b.seq && a.snapshotID >= b.snapshotID }
	if slices.ContainsFunc(marks, func(m mark) bool { return implies(m, added) }) {
		return marks
	}
	marks = slices.DeleteFunc(slices.Clone(marks), func(m mark) bool { return implies(added, m) })
	at := len(marks)
	for at > 0 && marks[at-1].seq > added.seq {
		at--
	}
	marks = slices.Insert(marks, at, added)
	if len(marks) > maxMarks {
		marks[1].seq = marks[0].seq
		return marks[1:]
	}
	return marks
}

func newVersion(runs []*Run, marks []mark) *Version {
	v := &Version{Runs: runs, marks: marks}
	v.holders.Store(1)
	for _, r := range runs {
		r.holders.Add(1)
	}
	return v
}

// tryHold holds the version, unless its last holder has released it.
func (v *Version) tryHold() bool {
	for {
		holders := v.holders.Load()
		if holders == 0 || v.holders.CompareAndSwap(holders, holders+1) {
			return holders > 0
		}
	}
}

// Release ends one hold on the version.
func (v *Version) Release() {
	if v.holders.Add(-1) == 0 {
		for _, r := range v.Runs {
			r.Release()
		}
	}
}
