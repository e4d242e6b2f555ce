package table

import (
	"fmt"
	"path/filepath"
	"slices"

	"github.com/google/uuid"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

func (s *Store) directoryOf(name string) directory {
	return directory{fs: s.fs, path: filepath.Join(s.tablesDir(), name)}
}

// newTable returns a table at a checkpoint. files has the sorted names in its directory.
func (s *Store) newTable(id chunkstore.TableID, o Options, from checkpoint, files []string) *Table {
	dir := s.directoryOf(id.Name)
	remover := chunkstore.NewRemover(s.fs, s.now)
	chunks := chunkstore.New(chunkstore.Config{
		Table: id, FS: s.fs, Dir: dir.path, Now: s.now, Cache: s.cache, Remover: remover, Remote: s.remote,
	})
	for c := range from.snapshot.chunks() {
		chunks.Add(c, presenceAmong(files, chunks.Path(c.ID)))
	}
	reader := &Reader{
		History: newHistory(from), id: id, options: o, now: s.now, chunks: chunks, leases: newLeaseSet(id, chunks),
	}
	reader.rows = newRowKeeper(reader, dir, s.rowLimits, remover.Remove)
	log := &commitLog{table: reader, dir: dir, remover: remover}
	log.nextChunk.Store(from.snapshot.NextChunk)
	return &Table{
		Reader: reader, log: log,
		compactor: compactor{table: reader, log: log, cacheBytes: s.cache.LimitBytes()},
		expirer:   expirer{table: reader, log: log},
	}
}

func presenceAmong(sortedNames []string, path string) chunkstore.Presence {
	if _, found := slices.BinarySearch(sortedNames, filepath.Base(path)); found {
		return chunkstore.Found
	}
	return chunkstore.Absent
}

// Create makes an empty table with one snapshot. It refuses to replace a table
// that has any later commit, but may be tried again after an error.
func (s *Store) Create(name string, o Options, start Progress) (*Table, error) {
	id := chunkstore.TableID{Name: name, UUID: uuid.NewString()}
	first := checkpoint{snapshot: &Snapshot{Header: &Header{
		ID: 1, Millis: s.now().UnixMilli(), Cause: Create, Schema: schema.New(), Progress: start.Clone(),
		NextSeq: 1, NextChunk: 1, Checkpoint: 1, Oldest: 1, LogOldest: 1,
	}}}
	if err := s.directoryOf(name).create(id.UUID, first); err != nil {
		return nil, fmt.Errorf("create table %s: %w", name, err)
	}
	return s.newTable(id, o, first, nil), nil
}

// Open opens a table at its last commit. options is given the name of the table's source.
// It reads no chunk, so snapshots can be served before the key index is rebuilt.
func (s *Store) Open(name string, options func(source string) Options) (*Table, error) {
	t, err := s.open(name)
	if err == nil {
		err = t.rows.load()
	}
	if err != nil {
		return nil, fmt.Errorf("open table %s: %w", name, err)
	}
	t.options = options(t.Head().Progress.Source)
	return t, nil
}

func (s *Store) open(name string) (*Table, error) {
	dir := s.directoryOf(name)
	files, err := dir.listDurable()
	if err != nil {
		return nil, err
	}
	tableUUID, from, err := dir.readCheckpoint()
	if err != nil {
		return nil, err
	}
	t := s.newTable(chunkstore.TableID{Name: name, UUID: tableUUID}, Options{}, from, files)

	var others []string
	checkpointNumber := number(from.snapshot.ID)
	lastCovered := dir.commitPath(checkpointNumber)
	presence := func(id uint64) chunkstore.Presence { return presenceAmong(files, t.chunks.Path(id)) }
	for _, file := range files {
		path := filepath.Join(dir.path, file)
		if !isCommitFile(file) || path <= lastCovered {
			others = append(others, path)
			continue
		}
		c, err := dir.readCommit(path, t.Head().Header)
		if err != nil {
			return nil, err
		}
		t.log.publish(c, presence)
	}
	// A checkpoint is written only after the commit that asks for it.
	if t.Head().Checkpoint < checkpointNumber {
		return nil, missingFileError(dir.commitPathAfter(t.Head().Header))
	}
	t.log.nextChunk.Store(t.Head().NextChunk)
	t.expirer.removeExpiredChunks()

	inUse := map[string]bool{}
	for _, c := range t.Chunks() {
		inUse[t.chunks.Path(c.ID)] = true
	}
	dir.removeLeftovers(slices.DeleteFunc(others, func(path string) bool { return inUse[path] }))
	return t, nil
}

// Restore replaces whatever is stored under the name with an exported snapshot, and
// moves it to an epoch that the caller has claimed. The chunks stay remote.
//
// mask is the one that the settings give. A table that has never had a row takes
// it on. Any other table keeps the mask that its rows were stored under.
func (s *Store) Restore(name string, o Options, exported []byte, epoch uint64, mask string) (*Table, error) {
	t, err := s.restore(name, o, exported, epoch, mask)
	if err != nil {
		return nil, fmt.Errorf("restore table %s: %w", name, err)
	}
	return t, nil
}

func (s *Store) restore(name string, o Options, exported []byte, epoch uint64, mask string) (*Table, error) {
	dir := s.directoryOf(name)
	if err := dir.discard(); err != nil {
		return nil, err
	}
	tableUUID, from, err := decodeCheckpoint(exported)
	if err != nil {
		return nil, err
	}
	if err := disk.Replace(s.fs, dir.checkpointPath(), exported); err != nil {
		return nil, err
	}
	t := s.newTable(chunkstore.TableID{Name: name, UUID: tableUUID}, o, from, nil)
	err = t.log.commit(Restore, &commit{}, func(h *Header) {
		// Without this, the time would be estimated from this commit's.
		h.Progress.CaughtUpMillis = from.snapshot.CaughtUpAt().UnixMilli()
		if h.Blank() {
			h.Decoding.Mask = mask
		}
		restored := number(h.Parent)
		h.setHorizons(horizons{checkpoint: restored, oldest: restored, logOldest: restored})
		t.log.enterEpoch(epoch, h)
	})
	if err != nil {
		return nil, err
	}
	return t, dir.undiscard()
}

// Discard removes a table's files, in one atomic step. Files that are open can still be read.
func (s *Store) Discard(name string) error { return s.directoryOf(name).discard() }
