package table

import (
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// commit is one atomic step from a snapshot to the next.
type commit struct {
	header     *Header
	added      [Namespaces][]*chunk.Chunk
	removed    [Namespaces][]uint64 // chunk ids, sorted
	superseded chunk.Seqs
	// purgedMillis is set if the added chunks leave out all rows that were dead by then.
	purgedMillis int64
	// shownMillis is when readers first saw the commit, if this process made it.
	// On a busy disk that is long after the time in its header.
	shownMillis int64
}

// chunks returns the chunks that the commit adds, each once.
func (c *commit) chunks() []*chunk.Chunk {
	var out []*chunk.Chunk
	for _, added := range slices.Concat(c.added[:]...) {
		if !slices.Contains(out, added) {
			out = append(out, added)
		}
	}
	return out
}

// commit makes c durable and then current. edit, if not nil, changes the
// header, which starts as a copy of the one before.
//
// After an error the commit may or may not be on disk. No reader has seen it,
// so either is sound: the next commit takes its file's name, and until then its
// chunks must stay.
func (t *Table) commit(cause Cause, c *commit, edit func(*Header)) error {
	t.committing.Lock()
	defer t.committing.Unlock()

	head := t.Head()
	c.header = t.successor(head.Header, cause)
	if edit != nil {
		edit(c.header)
	}
	chunks := c.chunks()
	for _, added := range chunks {
		added.Added, added.FirstRow = c.header.ID, c.header.NextRow
		c.header.NextRow += added.Rows
		if cause == Ingest {
			added.OldestMillis, added.NewestMillis = c.header.Millis, c.header.Millis
		}
	}
	for _, ids := range c.removed {
		slices.Sort(ids)
	}

	contents, err := encodeCommit(c, head.Schema)
	if err == nil && len(chunks) > 0 {
		err = t.fs.SyncDir(t.dir) // the chunks' names must not be lost if the commit's is kept
	}
	if err == nil {
		err = disk.Replace(t.fs, t.nextCommitPath(), contents)
	}
	if err != nil {
		return fmt.Errorf("commit to table %s: %w", t.name, err)
	}
	c.shownMillis = t.now().UnixMilli()
	t.publish(c, true)
	t.removeUnwanted()
	return nil
}

func (t *Table) successor(previous *Header, cause Cause) *Header {
	h := *previous
	h.ID, h.Parent, h.Cause = previous.ID+1, previous.ID, cause
	h.Millis = max(t.now().UnixMilli(), previous.Millis+1)
	h.NextChunk, h.FirstRow, h.Totals = t.nextChunk.Load(), h.NextRow, [Namespaces]Totals{}
	if n, listed := number(h.ID), uint64(t.options.MaxSnapshots); n > listed {
		h.LogOldest = max(h.LogOldest, n-listed+1)
	}
	return &h
}

// publish shows a durable commit to readers. Its chunks need no check before
// their first use if this process wrote them.
func (t *Table) publish(c *commit, written bool) {
	next, totals := t.Head().apply(c)
	c.header.Totals = totals

	t.mu.Lock()
	defer t.mu.Unlock()
	for _, added := range c.chunks() {
		t.files[added.ID] = newFile(added, written)
	}
	t.history.add(c, next)
	t.head.Store(next)
	t.announceLocked()
}
