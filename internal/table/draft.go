package table

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table/chunk"
	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

const (
	copySuffix = ".copy"
	// unusedDraftLasts is how long copies wait for a rewrite that may never be taken up again.
	unusedDraftLasts = 10 * time.Minute
)

// Draft holds the chunks that a rewrite has copied so far, which no commit names yet. Each that has a
// file of its own is described in a file beside it, so that the rewrite goes on from there after a crash.
// They can be moved to the remote, so that a rewrite needs less disk than the table takes.
//
// Its exported methods are safe for concurrent use. The caller of the others holds Table.replacing.
type Draft struct {
	log *commitLog

	mu     sync.Mutex
	copies map[copyKey]*draftCopy
	usedAt time.Time
}

// copyKey says what a copy was made of, and how.
type copyKey struct {
	// Rewrite identifies the conversion, and Rows the rows that were taken from the chunk Source.
	Rewrite string `json:"rewrite"`
	Source  uint64 `json:"source"`
	Rows    uint64 `json:"rows"`
}

type draftCopy struct {
	chunk *chunk.Chunk
	// isSmall is set if the commit log has its bytes, in memory. Otherwise presence describes its file.
	isSmall  bool
	presence chunkstore.Presence
	// isUnchecked is set for one that an earlier process left, until it has been compared with its checksum.
	isUnchecked bool
}

// storedCopy is the file that describes a copy.
type storedCopy struct {
	Key copyKey `json:"key"`
	// LogStart is the table's when the copy was made. A later one means that the rewrite is over.
	LogStart uint64       `json:"log_start"`
	Chunk    *chunk.Chunk `json:"chunk"`
}

func newDraft(log *commitLog) *Draft { return &Draft{log: log, copies: map[copyKey]*draftCopy{}} }

func (d *Draft) descriptionPath(id uint64) string { return d.log.dir.numberedPath(id, copySuffix) }

// load takes up the copies that an earlier process left, and returns the paths of their files.
// names has the sorted names in the table's directory. A copy that cannot be used is made again.
func (d *Draft) load(names []string, hasRemote bool) (paths []string, err error) {
	t, dir := d.log.table, d.log.dir
	for _, id := range numbersOf(names, copySuffix) {
		packed, err := disk.Read(dir.fs, d.descriptionPath(id))
		if err != nil {
			return nil, err
		}
		stored, _, damage := unpack[storedCopy](packed)
		presence := presenceAmong(names, t.chunks.Path(id))
		if damage != nil || stored.LogStart != t.Head().LogStart || presence == chunkstore.Absent && !hasRemote {
			// Nothing may describe a later chunk that takes this id.
			if err := errors.Join(dir.fs.Remove(d.descriptionPath(id)), dir.fs.SyncDir(dir.path)); err != nil {
				return nil, err
			}
			continue
		}
		d.copies[stored.Key] = &draftCopy{chunk: stored.Chunk, presence: presence, isUnchecked: true}
		d.log.nextChunk.Store(max(d.log.nextChunk.Load(), id+1))
		paths = append(paths, t.chunks.Path(id))
	}
	d.usedAt = t.now()
	return paths, nil
}

// add keeps a chunk that has just been written. After an error it has given the chunk up.
func (d *Draft) add(key copyKey, c *chunk.Chunk) error {
	isSmall := len(d.log.smallBytesOf([]*chunk.Chunk{c})) > 0
	if !isSmall {
		packed, _, err := pack(storedCopy{key, d.log.table.Head().LogStart, c})
		if err == nil {
			err = d.log.dir.fs.SyncDir(d.log.dir.path) // the chunk's name must not be lost if its description is not
		}
		if err == nil {
			err = disk.Replace(d.log.dir.fs, d.descriptionPath(c.ID), packed)
		}
		if err != nil {
			d.log.remover.Remove(d.descriptionPath(c.ID))
			d.log.abandon([]*chunk.Chunk{c})
			return err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.copies[key] = &draftCopy{chunk: c, isSmall: isSmall, presence: chunkstore.Written}
	return nil
}

// find returns the copy with the key, and reports whether there is one.
func (d *Draft) find(key copyKey) (_ draftCopy, ok bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.usedAt = d.log.table.now()
	if c := d.copies[key]; c != nil {
		return *c, true
	}
	return draftCopy{}, false
}

// take removes the copies that match from the draft, and their descriptions from the disk.
func (d *Draft) take(matches func(copyKey, *draftCopy) bool) (taken []*chunk.Chunk) {
	var described []uint64
	d.mu.Lock()
	maps.DeleteFunc(d.copies, func(key copyKey, c *draftCopy) bool {
		isTaken := matches(key, c)
		if isTaken {
			taken = append(taken, c.chunk)
		}
		if isTaken && !c.isSmall {
			described = append(described, c.chunk.ID)
		}
		return isTaken
	})
	d.mu.Unlock()
	slices.Sort(described) // so that a simulation is repeatable
	for _, id := range described {
		d.log.remover.Remove(d.descriptionPath(id))
	}
	slices.SortFunc(taken, byChunkID)
	return taken
}

func byChunkID(a, b *chunk.Chunk) int { return cmp.Compare(a.ID, b.ID) }

// discard removes the copies that match, with their files.
func (d *Draft) discard(matches func(copyKey, *draftCopy) bool) {
	if taken := d.take(matches); len(taken) > 0 {
		d.log.abandon(taken)
	}
}

func (d *Draft) discardAll() { d.discard(func(copyKey, *draftCopy) bool { return true }) }

// discardUnneeded removes the copies of chunks that the table no longer has, whose rows may be due for erasure.
// Unless a user has asked for the rewrite, it removes all of them once they have long been unused.
func (d *Draft) discardUnneeded(isRequested bool) {
	d.mu.Lock()
	isEmpty, unusedFor := len(d.copies) == 0, d.log.table.now().Sub(d.usedAt)
	d.mu.Unlock()
	if isEmpty {
		return
	}
	isWanted := map[uint64]bool{}
	for c := range d.log.table.Head().chunks() {
		isWanted[c.ID] = isRequested || unusedFor < unusedDraftLasts
	}
	d.discard(func(key copyKey, _ *draftCopy) bool { return !isWanted[key.Source] })
}

// discardDamaged checks the copies that an earlier process left, since their sources are about to be replaced.
func (d *Draft) discardDamaged(ctx context.Context) error {
	for _, c := range d.chunksWhere(func(c *draftCopy) bool { return c.isUnchecked }) {
		switch err := d.check(ctx, c); {
		case errors.Is(err, chunk.ErrDamaged), errors.Is(err, fs.ErrNotExist):
			d.discard(func(_ copyKey, other *draftCopy) bool { return other.chunk == c })
		case err != nil:
			return err
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.copies {
		c.isUnchecked = false
	}
	return nil
}

// check compares a copy with its checksum: its file if it has one, and otherwise what the remote has.
func (d *Draft) check(ctx context.Context, c *chunk.Chunk) error {
	if !slices.Contains(d.LocalChunks(), c) {
		return d.log.table.chunks.CheckRemote(ctx, c)
	}
	file, err := d.Open(c)
	if err == nil {
		_ = file.Close()
	}
	return err
}

func (d *Draft) chunksWhere(matches func(*draftCopy) bool) (chunks []*chunk.Chunk) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.copies {
		if matches(c) {
			chunks = append(chunks, c.chunk)
		}
	}
	slices.SortFunc(chunks, byChunkID)
	return chunks
}

// Chunks returns every copy. Their remote copies must be kept. Call it before
// Table.Chunks, so as not to miss those that a commit is just moving there.
func (d *Draft) Chunks() []*chunk.Chunk { return d.chunksWhere(func(*draftCopy) bool { return true }) }

// LocalChunks returns the copies that have a file in the data directory.
func (d *Draft) LocalChunks() []*chunk.Chunk {
	return d.chunksWhere(func(c *draftCopy) bool { return !c.isSmall && c.presence != chunkstore.Absent })
}

// Open opens the file of a local copy, and checks it. The caller must close it.
func (d *Draft) Open(c *chunk.Chunk) (disk.ReadFile, error) {
	files, path := d.log.dir.fs, d.log.table.chunks.Path(c.ID)
	checked, err := files.Open(path)
	if err != nil {
		return nil, err
	}
	defer checked.Close()
	if err := c.Check(checked); err != nil {
		return nil, err
	}
	return files.Open(path)
}

// Evict removes the file of a copy that the remote has. It must not run beside the rewrite's commit.
func (d *Draft) Evict(id uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, c := range d.copies {
		if c.chunk.ID == id && chunkstore.TryRemove(d.log.dir.fs, d.log.table.chunks.Path(id)) {
			c.presence = chunkstore.Absent
		}
	}
}
