package table

import (
	"cmp"
	"slices"
	"sort"

	"github.com/frazil-io/frazil/internal/table/chunk"
)

// timeline says where a table's retained commits are, at one moment. It is immutable.
//
//	file:  base         history file             history file             journal
//	has:   [base] ───── commits [checkpoint] ─── commits [latest] ─────── recent commits, up to the head
//
// Only the two ends are in memory. Any other snapshot is made from the checkpoint
// before it and the commits of one history file, however long the history is.
// A read fails if expiry has removed its file meanwhile, and History then tries again.
type timeline struct {
	archive *archive
	// base is the earliest snapshot that can be described. Its chunks may have expired: see horizons.
	base *Snapshot
	// files has the spans of the history files, in order. The first may begin at or before the base.
	files []span
	// latest is the snapshot of the last checkpoint, and recent has the commits after it.
	latest *Snapshot
	recent []*commit
}

// fileWith returns the index of the file that has commit n, or the number of files if that commit is recent.
func (t timeline) fileWith(n uint64) int {
	i, _ := slices.BinarySearchFunc(t.files, n, func(s span, n uint64) int { return cmp.Compare(s.Last, n) })
	return i
}

// lastCheckpointUpTo returns the number of the last checkpoint that is no later than commit n, which is retained.
func (t timeline) lastCheckpointUpTo(n uint64) uint64 {
	if i := t.fileWith(n + 1); i > 0 {
		return t.files[i-1].Last
	}
	return number(t.base.ID)
}

// checkpoint returns the checkpoint with the number.
func (t timeline) checkpoint(n uint64) (checkpoint, error) {
	return t.archive.checkpoint(n, n == number(t.base.ID))
}

// snapshotOfCheckpoint is checkpoint for the snapshot alone.
func (t timeline) snapshotOfCheckpoint(n uint64) (*Snapshot, error) {
	switch n {
	case number(t.latest.ID):
		return t.latest, nil
	case number(t.base.ID):
		return t.base, nil
	}
	c, err := t.checkpoint(n)
	return c.snapshot, err
}

// commitsAfter returns the commits after number n, which is retained, up to the next checkpoint or the head.
func (t timeline) commitsAfter(n uint64) ([]*commit, error) {
	if latest := number(t.latest.ID); n >= latest {
		return t.recent[min(n-latest, uint64(len(t.recent))):], nil
	}
	last := t.files[t.fileWith(n+1)].Last
	commits, err := t.archive.commits(last)
	if err != nil {
		return nil, err
	}
	if last-n > uint64(len(commits)) {
		return nil, ErrNoSnapshot
	}
	return commits[uint64(len(commits))-(last-n):], nil
}

// commitsBetween returns the commits after number from, up to number to. No checkpoint lies between the two.
func (t timeline) commitsBetween(from, to uint64) ([]*commit, error) {
	if from == to {
		return nil, nil
	}
	commits, err := t.commitsAfter(from)
	if err != nil {
		return nil, err
	}
	if to-from > uint64(len(commits)) {
		return nil, ErrNoSnapshot
	}
	return commits[:to-from], nil
}

// headers returns the headers up to that of s whose numbers keep accepts, oldest first. It can
// find only those that s may list: the ones that the checkpoint before s lists, and all since.
func (t timeline) headers(s *Snapshot, keep func(n uint64) bool) ([]*Header, error) {
	if s.ID < t.base.ID {
		return nil, ErrNoSnapshot
	}
	start := t.lastCheckpointUpTo(number(s.ID))
	from, err := t.checkpoint(start)
	if err != nil {
		return nil, err
	}
	start = number(from.snapshot.ID) // the base may have moved on
	if start > number(s.ID) {
		return nil, ErrNoSnapshot
	}
	commits, err := t.commitsBetween(start, number(s.ID))
	if err != nil {
		return nil, err
	}
	var out []*Header
	add := func(header *Header) {
		if keep(number(header.ID)) {
			out = append(out, header)
		}
	}
	for _, header := range from.earlier {
		add(header)
	}
	add(from.snapshot.Header)
	for _, c := range commits {
		add(c.header)
	}
	return out, nil
}

// commitsOfFile returns the retained commits of files[i], or the recent commits if i is the number of files.
func (t timeline) commitsOfFile(i int) ([]*commit, error) {
	if i == len(t.files) {
		return t.recent, nil
	}
	return t.commitsAfter(max(t.files[i].First-1, number(t.base.ID)))
}

// firstCommitAfterTime returns the header of the first commit that is later than the time, or nil.
func (t timeline) firstCommitAfterTime(millis int64) (*Header, error) {
	commits, err := t.commitsOfFile(sort.Search(len(t.files), func(i int) bool { return t.files[i].LastMillis > millis }))
	i := sort.Search(len(commits), func(i int) bool { return commits[i].header.Millis > millis })
	if i == len(commits) {
		return nil, err
	}
	return commits[i].header, nil
}

// shownBy sums up the retained commits that readers had seen by the time.
func (t timeline) shownBy(millis int64) (shown span, err error) {
	whole := 0
	for whole < len(t.files) && t.files[whole].ShownMillis <= millis {
		shown = shown.then(t.files[whole])
		whole++
	}
	commits, err := t.commitsOfFile(whole)
	for _, c := range commits {
		next := c.span()
		if next.ShownMillis > millis {
			break
		}
		shown = shown.then(next)
	}
	return shown, err
}

// firstChangeMillis returns the time of the first retained commit that is a change, or zero. It reads no file.
func (t timeline) firstChangeMillis() int64 { return firstChangeMillis(nil, t.files, t.recent) }

// firstChangeMillisAfter is firstChangeMillis for the commits after number n, which is retained.
func (t timeline) firstChangeMillisAfter(n uint64) (int64, error) {
	commits, err := t.commitsAfter(n)
	if i := t.fileWith(n + 1); i < len(t.files) {
		return firstChangeMillis(commits, t.files[i+1:], t.recent), err
	}
	return firstChangeMillis(commits, nil, nil), err
}

// firstChangeMillis looks through some commits, then some spans, and then some more commits.
func firstChangeMillis(first []*commit, spans []span, last []*commit) int64 {
	isChange := func(c *commit) bool { return c.header.Cause != ExpireSnapshots }
	if i := slices.IndexFunc(first, isChange); i >= 0 {
		return first[i].header.Millis
	}
	if i := slices.IndexFunc(spans, func(s span) bool { return s.LastChange != 0 }); i >= 0 {
		return spans[i].FirstChangeMillis
	}
	if i := slices.IndexFunc(last, isChange); i >= 0 {
		return last[i].header.Millis
	}
	return 0
}

// addedChunk returns the chunk with the id, if a retained commit in a history file added it, or else ErrNoChunk.
func (t timeline) addedChunk(id uint64) (*chunk.Chunk, error) {
	for i, file := range t.files {
		if id < file.MinChunk || id > file.MaxChunk {
			continue
		}
		commits, err := t.commitsOfFile(i)
		if err != nil {
			return nil, err
		}
		for _, c := range commits {
			for _, list := range c.added {
				if at := slices.IndexFunc(list, func(added *chunk.Chunk) bool { return added.ID == id }); at >= 0 {
					return list[at], nil
				}
			}
		}
	}
	return nil, ErrNoChunk
}
