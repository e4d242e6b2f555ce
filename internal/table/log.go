package table

import (
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

// commit is one atomic step from a snapshot to the next.
type commit struct {
	header     *Header
	added      [Namespaces][]*chunk.Chunk
	removed    [Namespaces][]uint64 // chunk ids, sorted
	superseded chunk.Seqs
	// purgedMillis is set if the added chunks leave out all rows that had been superseded by then.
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

// commitLog makes each change to a table durable, and then visible. It is safe for concurrent use.
type commitLog struct {
	table     *Reader
	dir       directory
	remover   *chunkstore.Remover
	nextChunk atomic.Uint64

	mu sync.Mutex // is held for the whole of a commit
	// abandoned has the ids of the chunks that a failed commit may name on disk.
	abandoned []uint64
}

// writeChunk writes and syncs a chunk that no commit names yet. It returns nil if there are no rows.
func (l *commitLog) writeChunk(
	op schema.Op, s *schema.Schema, rows iter.Seq2[column.Rows, error],
) (*chunk.Chunk, error) {
	id := l.nextChunk.Add(1) - 1
	return l.table.chunks.Write(id, op, s.For(op), rows, l.table.options.BloomColumns)
}

// commit makes c durable and then current. edit, if not nil, changes the
// header, which starts as a copy of the one before.
//
// After an error the commit may or may not be on disk. No reader has seen it, so either
// is correct: the next commit takes its file's name, and until then its chunks must stay.
func (l *commitLog) commit(cause Cause, c *commit, edit func(*Header)) error {
	l.mu.Lock()
	defer l.mu.Unlock()

	head := l.table.Head()
	c.header = l.nextHeader(head.Header, cause)
	if edit != nil {
		edit(c.header)
	}
	if c.header.StartsLog() {
		c.header.LogStart = c.header.ID
	}
	for _, added := range c.chunks() {
		added.Added = c.header.ID
		added.FirstRow = c.header.NextRow
		c.header.NextRow += added.Rows
		if cause == Ingest {
			added.OldestMillis, added.NewestMillis = c.header.Millis, c.header.Millis
		}
	}
	for _, ids := range c.removed {
		slices.Sort(ids)
	}
	if err := l.dir.writeCommit(c, head.Header); err != nil {
		return fmt.Errorf("commit to table %s: %w", l.table.Name(), err)
	}
	c.shownMillis = l.table.now().UnixMilli()
	l.publish(c, func(uint64) chunkstore.Presence { return chunkstore.Written })
	l.remover.Retry()
	l.removeAbandonedLocked()
	return nil
}

func (l *commitLog) nextHeader(previous *Header, cause Cause) *Header {
	h := *previous
	h.ID = previous.ID + 1
	h.Parent = previous.ID
	h.Cause = cause
	h.Millis = max(l.table.now().UnixMilli(), previous.Millis+1)
	h.NextChunk = l.nextChunk.Load()
	h.FirstRow = previous.NextRow
	h.Totals = [Namespaces]Totals{}
	if n, listed := number(h.ID), uint64(l.table.options.MaxSnapshots); n > listed {
		h.LogOldest = max(h.LogOldest, n-listed+1)
	}
	return &h
}

// enterEpoch makes h, the header of a commit that is being made, the first of an epoch.
func (l *commitLog) enterEpoch(epoch uint64, h *Header) {
	epoch <<= epochShift
	h.ID = epoch | number(h.ID)
	h.NextSeq = epoch | 1
	h.NextChunk = epoch | number(h.NextChunk)
	l.nextChunk.Store(h.NextChunk)
}

// publish shows a durable commit to readers. presence says what is known of the file of each added chunk.
func (l *commitLog) publish(c *commit, presence func(id uint64) chunkstore.Presence) {
	next, totals := l.table.Head().apply(c)
	c.header.Totals = totals
	for _, added := range c.chunks() {
		l.table.chunks.Add(added, presence(added.ID))
	}
	l.table.addCommit(c, next)
}

// abandon gives up chunks that a failed commit may name. Their files are removed
// as soon as it is certain that no such commit is on disk.
func (l *commitLog) abandon(chunks []*chunk.Chunk) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range chunks {
		l.abandoned = append(l.abandoned, c.ID)
	}
	if len(l.abandoned) > 0 && l.dir.tryRemoveCommitAfter(l.table.Head().Header) {
		l.removeAbandonedLocked()
	}
}

func (l *commitLog) removeAbandonedLocked() {
	for _, id := range l.abandoned {
		l.remover.Remove(l.table.chunks.Path(id))
	}
	l.abandoned = nil
}

// removeUnneededFiles removes the files that earlier errors left behind.
func (l *commitLog) removeUnneededFiles() {
	l.remover.Retry()
	l.abandon(nil)
}

// writeCheckpoint brings the checkpoint up to the commit that the head asks for, and
// removes the files of the commits that it then covers. Only one call may run at a time.
func (l *commitLog) writeCheckpoint() error {
	history := l.table.History
	before := number(history.checkpointed().ID)
	s, err := history.AtOrAfter(history.Head().Checkpoint)
	if err != nil || number(s.ID) == before {
		return err
	}
	next, err := history.checkpointAt(s)
	if err != nil {
		return err
	}
	if err := l.dir.writeCheckpoint(l.table.UUID(), next); err != nil {
		return err
	}
	history.advanceCheckpoint(next)
	for n := before + 1; n <= number(s.ID); n++ {
		l.remover.Remove(l.dir.commitPath(n))
	}
	return nil
}
