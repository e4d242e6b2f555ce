package runner_test

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/frazil-io/frazil/internal/table"
)

// model holds the runners to the promises. It is told of every answer that a client gets.
type model struct {
	sim *simulation
	// reusesNames is set if tables are dropped and renamed, so that a name's epochs start again.
	reusesNames bool

	mu sync.Mutex
	// shown has the position and the rows of every snapshot that any node has served.
	shown map[snapshotID]string
	// These three are by table.
	claims     map[string][]claim
	uuids      map[string]string
	usedEpochs map[string][]uint64
	// declaredComplete has the tables for which a user has ever run mark-complete.
	declaredComplete map[string]bool
}

type snapshotID struct {
	uuid string
	id   uint64
}

// claim is the taking over of a table, on a confirmation from some generation between from and to.
type claim struct {
	epoch    uint64
	from, to int
}

// checkClaim holds a node that was entitled earlier from claiming a table later.
func (m *model) checkClaim(name string, c claim) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.sim.count("restore")
	for _, other := range m.claims[name] {
		if other.epoch < c.epoch && c.to < other.from || c.epoch < other.epoch && other.to < c.from {
			m.sim.failf("table %s was claimed out of order: %+v and %+v", name, other, c)
		}
	}
	m.claims[name] = append(m.claims[name], c)
}

// checkEpoch holds two nodes from writing in the same epoch.
func (m *model) checkEpoch(name string, epoch uint64) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if slices.Contains(m.usedEpochs[name], epoch) {
		m.sim.failf("epoch %d of table %s was begun twice", epoch, name)
	}
	m.usedEpochs[name] = append(m.usedEpochs[name], epoch)
}

func (m *model) declareComplete(name string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.declaredComplete[name] = true
}

// checkFresh holds an answer that is not marked stale to everything that the source had when the request arrived.
func (m *model) checkFresh(name string, snapshot *table.Snapshot, atArrival logState) {
	now, at := m.sim.sources[name].state(), snapshot.Progress.Positions[0]
	if now.term != atArrival.term {
		return // some of those records may be gone
	}
	m.sim.count("fresh read")
	if at.Offset < atArrival.end() || !now.holds(at) {
		m.sim.failf("a fresh read of %s is at %+v, and the log had %d records in term %d", name, at, atArrival.end(), now.term)
	}
}

// checkSnapshot holds any answer, stale or not, to being exact, stable and never silently wrong.
// applied is the config file that was in force when the request arrived.
func (m *model) checkSnapshot(ctx context.Context, p *process, applied *configFile, name string, loaded table.Loaded) {
	s := loaded.Snapshot
	// Each new mask is the one before and another letter.
	if mask := s.Decoding.Mask; !s.Blank() && (mask < applied.maskID || mask > p.file.Load().maskID) {
		m.sim.failf("%s served rows of %s that were stored under other masks", p.node.name, name)
	}
	rows, err := readRows(context.WithValue(ctx, auditing{}, true), loaded)
	if err != nil {
		if m.sim.isSettled.Load() && ctx.Err() == nil {
			m.sim.failf("cannot read %s: %v", name, err)
		}
		return // the disk has failed, or the table has moved
	}
	at := s.Progress.Positions[0]

	m.mu.Lock()
	defer m.mu.Unlock()
	id, contents := snapshotID{loaded.UUID(), s.ID}, fmt.Sprint(at, rows)
	if earlier, ok := m.shown[id]; ok && earlier != contents {
		m.sim.failf("snapshot %v of %s was %s, and is now %s", id, name, earlier, contents)
	}
	m.shown[id] = contents
	if m.sim.isCluster() && cmp.Or(m.uuids[name], id.uuid) != id.uuid {
		m.sim.failf("the cluster has served two tables called %s", name)
	}
	m.uuids[name] = id.uuid

	hasGap := s.Progress.Unavailable > 0
	if hasGap && !s.Progress.Incomplete() && !m.declaredComplete[name] {
		m.sim.failf("snapshot %d of %s has passed a gap, and is not marked incomplete", s.ID, name)
	}
	want := m.sim.sources[name].valuesBetween(max(s.Progress.Unavailable-1, 0), at)
	if hasGap { // only the keys that were written since are certain
		maps.DeleteFunc(rows, func(key, _ int) bool {
			_, isWritten := want[key]
			return !isWritten
		})
	} else {
		m.sim.count("exact read")
	}
	maps.DeleteFunc(want, func(_, value int) bool { return value == 0 })
	if !maps.Equal(rows, want) {
		m.sim.failf("snapshot %d of %s at %+v has %v, and should have %v", s.ID, name, at, rows, want)
	}
}

func readRows(ctx context.Context, loaded table.Loaded) (map[int]int, error) {
	values := map[int]int{}
	for rows, err := range loaded.Scan(ctx, loaded.Snapshot.Lists[table.Live].Parts, nil) {
		if err != nil {
			return nil, err
		}
		for i := range rows.Len {
			row := rows.AppendRow(nil, i)
			values[int(row.Field("key")[0].Int)] += int(row.Field("value")[0].Int) // so that a second row would show
		}
	}
	return values, nil
}
