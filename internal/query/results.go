package query

import (
	"encoding/binary"
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/query/cell"
)

// sweepEvery is how often the results of snapshots that are no longer current are dropped. They may hold erased rows.
const sweepEvery = 5 * time.Second

// resultKey is all that a result depends on, apart from its snapshots.
type resultKey struct {
	parseKey
	values string
}

// knownResult is a whole result of one batch, which holds for as long as its snapshots are current. It is immutable.
type knownResult struct {
	snapshots []snapshotID
	columns   []cell.Column
	rows      cell.Cell
}

type snapshotID struct {
	table, uuid string
	id          uint64
}

// resultKey reports false if the statement's result may not be used again.
func (s *statement) resultKey() (resultKey, bool) {
	if s.NoResultCache || s.explain != "" || s.names.varies || len(s.tables) == 0 || len(s.catalog)+len(s.moments) > 0 {
		return resultKey{}, false
	}
	var values []byte
	for _, p := range s.Params {
		length := int64(len(p.Text))
		if p.Null {
			length = -1 - length
		}
		values = append(binary.AppendVarint(values, length), p.Text...)
	}
	return resultKey{parseKeyOf(s.SQL, &s.Request), string(values)}, true
}

func (s *statement) snapshotIDs() []snapshotID {
	ids := make([]snapshotID, len(s.loads))
	for i, l := range s.loads {
		ids[i] = snapshotID{l.table, l.UUID(), l.Snapshot.ID}
	}
	return ids
}

// recall returns the statement's result over the snapshots that it has loaded, or nil if that is not known.
func (e *Engine) recall(s *statement) *knownResult {
	key, ok := s.resultKey()
	if !ok {
		return nil
	}
	if known, ok := e.results.get(key); ok && slices.Equal(known.snapshots, s.snapshotIDs()) {
		return known
	}
	return nil
}

// remember keeps a whole result. The statement must still have its leases.
func (e *Engine) remember(s *statement, columns []cell.Column, rows cell.Cell) {
	const entryBytes = 512
	if key, ok := s.resultKey(); ok {
		bytes := entryBytes + len(key.sql) + len(key.values) + columnsBytes(columns) + len(rows)
		e.results.add(key, &knownResult{s.snapshotIDs(), columns, rows}, bytes)
	}
}

// sweep drops what the caches no longer need, until the engine closes.
func (e *Engine) sweep() {
	ticker := time.NewTicker(sweepEvery)
	defer ticker.Stop()
	for {
		select {
		case now := <-ticker.C:
			e.numbers.Sweep(now)
			e.dropOutdatedResults()
		case <-e.closing.Done():
			return
		}
	}
}

// dropOutdatedResults drops those of other nodes' tables too.
func (e *Engine) dropOutdatedResults() {
	isOutdated := func(s snapshotID) bool {
		t, isHere := e.tables.Table(s.table)
		return !isHere || t.UUID() != s.uuid || t.Head().ID != s.id
	}
	e.results.removeIf(func(known *knownResult) bool { return slices.ContainsFunc(known.snapshots, isOutdated) })
}
