package table

import (
	"cmp"
	"slices"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// Namespace is one of the ways to read a snapshot.
type Namespace uint8

// The views.
const (
	Live     Namespace = iota // the latest row of each key, or every row of an append table
	Log                       // every upsert and delete
	Deleted                   // the keys that are gone
	Rejected                  // the records that did not decode
	// Namespaces is the number of views.
	Namespaces = 4
)

var namespaceNames = [Namespaces]string{"live", "log", "deleted", "rejected"}

// String returns the view's name, which is its namespace.
func (v Namespace) String() string { return namespaceNames[v] }

// ParseNamespace returns the view with the name.
func ParseNamespace(name string) (Namespace, bool) {
	i := slices.Index(namespaceNames[:], name)
	return Namespace(i), i >= 0
}

// Schema returns the view's schema, given the table's.
func (v Namespace) Schema(s *schema.Schema) *schema.Schema {
	if v == Rejected {
		return schema.Rejects
	}
	return s
}

// CurrentNamespace returns the view that holds the current chunks of an op.
// Those three views are the current list, split by op.
func CurrentNamespace(op schema.Op) Namespace {
	return [schema.Ops]Namespace{Live, Deleted, Rejected}[op]
}

// Snapshot is the table at a commit. It is immutable, and shares all that the
// commit left alone with the snapshot before it.
type Snapshot struct {
	*Header
	Lists [Namespaces]List
}

// List holds the chunks of a view in seq order. Two chunks of the same op
// never interleave, and a seq is in a list at most once.
type List struct {
	Parts []Part
	// Changed is the id of the last commit that added or retired a chunk of each
	// size class, or changed the schema that they are read under. What describes
	// the large chunks can outlast many commits.
	Changed [Classes]uint64
}

// Part is a chunk in a list, with its superseded rows. The log has none.
//
// The superseded are kept in two disjoint sets, so that a commit which kills a
// few rows of a large chunk changes only a small one.
type Part struct {
	*chunk.Chunk
	Older, Recent SupersededSet
	// SupersededMillis is a time before which none of them had died.
	SupersededMillis int64
}

// SupersededSet is a set of superseded seqs within one chunk.
type SupersededSet struct {
	Seqs chunk.Seqs `json:"seqs"`
	// At is the id of the commit that gave the set these seqs, or zero if it is
	// empty. It names the set for as long as it does not change.
	At uint64 `json:"at"`
}

// Classes is the number of size classes.
const Classes = 2

// Class returns the part's size class: 0 for small and 1 for large.
func (p Part) Class() int {
	if p.Rows >= 64<<10 || p.Bytes >= 4<<20 {
		return 1
	}
	return 0
}

// Superseded returns all of the part's superseded seqs.
func (p Part) Superseded() chunk.Seqs { return p.Older.Seqs.Or(p.Recent.Seqs) }

// SupersededRows counts them.
func (p Part) SupersededRows() int64 { return p.Older.Seqs.Len() + p.Recent.Seqs.Len() }

// supersede returns the part with those of the seqs that it holds superseded by
// the commit at. They died at millis, or later.
func (p Part) supersede(seqs chunk.Seqs, at uint64, millis int64) Part {
	if seqs = seqs.And(p.Seqs); seqs.IsZero() {
		return p
	}
	if p.Older.At == 0 {
		p.SupersededMillis = millis
	}
	recent := p.Recent.Seqs.Or(seqs)
	// Each commit pays for the recent set and each fold for the base, so the sum
	// is least when the one grows as the square root of the other.
	if base, n := p.Older.Seqs.Len(), recent.Len(); base < 4096 || n*n > 256*base {
		p.Older, p.Recent = SupersededSet{p.Older.Seqs.Or(recent), at}, SupersededSet{}
	} else {
		p.Recent = SupersededSet{recent, at}
	}
	return p
}

// apply returns the snapshot that c makes of s, and the totals for its header.
func (s *Snapshot) apply(c *commit) (*Snapshot, [Namespaces]Totals) {
	next := &Snapshot{Header: c.header}
	var totals [Namespaces]Totals
	for v := range Namespace(Namespaces) {
		next.Lists[v] = s.Lists[v].apply(c, v, &totals[v])
		if v.Schema(next.Schema).ID != v.Schema(s.Schema).ID {
			next.Lists[v].Changed = [Classes]uint64{next.ID, next.ID}
		}
	}
	return next, totals
}

func (l List) apply(c *commit, v Namespace, t *Totals) List {
	id := c.header.ID
	superseded := c.superseded
	if v == Log {
		superseded = chunk.Seqs{}
	}
	next := List{Parts: make([]Part, 0, len(l.Parts)+1), Changed: l.Changed}
	var carried chunk.Seqs // rows stay dead in whichever chunk takes them over
	carriedMillis := c.header.Millis
	for _, p := range l.Parts {
		if _, retired := slices.BinarySearch(c.removed[v], p.ID); !retired {
			kept := p.supersede(superseded, id, c.header.Millis)
			next.Parts = append(next.Parts, kept)
			t.AddedSuperseded += kept.SupersededRows() - p.SupersededRows()
			continue
		}
		if p.Older.At != 0 {
			carried, carriedMillis = carried.Or(p.Superseded()), min(carriedMillis, max(p.SupersededMillis, c.purgedMillis))
		}
		next.Changed[p.Class()] = id
		t.RemovedChunks++
		t.RemovedRows += p.Rows
	}
	for _, added := range c.added[v] {
		p := Part{Chunk: added}.supersede(superseded.Or(carried), id, carriedMillis)
		at, _ := slices.BinarySearchFunc(next.Parts, p, func(a, b Part) int { return cmp.Compare(a.Seqs.Min(), b.Seqs.Min()) })
		next.Parts = slices.Insert(next.Parts, at, p)
		next.Changed[p.Class()] = id
		t.AddedChunks++
		t.AddedRows += p.Rows
		t.AddedSuperseded += p.SupersededRows()
	}
	for _, p := range next.Parts {
		t.count(p)
	}
	return next
}

// Totals sums up the list's parts.
func (l List) Totals() (t Totals) {
	for _, p := range l.Parts {
		t.count(p)
	}
	return t
}

func (t *Totals) count(p Part) {
	t.Chunks++
	t.Bytes += p.Bytes
	t.Rows += p.Rows
	t.Superseded += p.SupersededRows()
	if p.Older.At != 0 {
		t.ChunksWithSuperseded++
		t.SupersededSets++
	}
	if p.Recent.At != 0 {
		t.SupersededSets++
	}
}

// Alive returns the part's seqs that are not superseded.
func (p Part) Alive() chunk.Seqs { return p.Seqs.AndNot(p.Older.Seqs).AndNot(p.Recent.Seqs) }

// Alive returns the list's seqs that are not superseded.
func (l List) Alive() (seqs chunk.Seqs) {
	for _, p := range l.Parts {
		seqs = seqs.Or(p.Alive())
	}
	return seqs
}
