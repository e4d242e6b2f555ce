package table_test

import (
	"bytes"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/valueindex"
)

func indexed(o table.Options, paths ...string) table.Options {
	o.Index = paths
	return o
}

func (r *rig) indexFiles() []string {
	names, err := r.fs.List(filepath.Join(r.dir, "tables", "orders"))
	r.must(err)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, valueindex.Suffix) })
}

func (r *rig) indexStates() (states []string) {
	var described status.Table
	r.table.DescribeIndexes(&described)
	for _, index := range described.Indexes {
		states = append(states, index.Name+" "+string(index.State))
	}
	return states
}

// flushIndexes lets so much time pass that the runs in memory go to files.
func (r *rig) flushIndexes() {
	for range 2 {
		r.maintain()
		r.wait(2 * time.Minute)
	}
	r.maintain()
}

// setGroups gives n of the rows from an id on the value group.
func (r *rig) setGroups(firstID, rows, group int) {
	records := make([]record, rows)
	for i := range records {
		records[i] = upsert(firstID+i, named("n", long(group)))
	}
	r.commit(records...)
}

func countIn(t *testing.T, lease *table.Lease, index string, value int) (int, error) {
	q := table.IndexQuery{Index: index, Ranges: []table.IndexRange{{Equal: long(value)}}}
	found, err := lease.FindIndexed(t.Context(), q, nil)
	return len(found.Seqs), err
}

func (r *rig) tryCount(index string, value int) (int, error) {
	lease := r.table.LeaseHead()
	defer lease.Release()
	return countIn(r.T, lease, index, value)
}

func (r *rig) count(index string, value int) int {
	r.Helper()
	n, err := r.tryCount(index, value)
	r.must(err)
	return n
}

func TestFilesStayFewAsALargeIndexIsBuiltAndAreUsedAgain(t *testing.T) {
	r := &rig{T: t, fs: disk.OS{}, dir: t.TempDir(), options: defaults, mode: schema.Append}
	r.prepare = func(s *table.Store) { s.LimitIndexMemory(512 << 10) } // which sorts 4,096 rows at a time
	r.must(r.open())
	for group := range 3 {
		r.setGroups(0, 35_000, group)
	}
	r.maintain()
	require.Empty(t, r.indexFiles())
	require.Empty(t, r.indexStates())

	r.options = indexed(defaults, "n", "nope")
	r.table.SetOptions(r.options)
	woken := false
	r.table.OnMaintenanceDue(func() { woken = true })
	_, err := r.tryCount("n", 1)
	require.ErrorIs(t, err, table.ErrIndexNotBuilt)
	require.True(t, woken)
	require.Equal(t, []string{"n building", "nope unmatched"}, r.indexStates())
	r.maintain()
	require.Equal(t, 35_000, r.count("n", 1))
	require.Equal(t, []string{"n ready", "nope unmatched"}, r.indexStates())
	r.flushIndexes()
	built := r.indexFiles()
	require.LessOrEqual(t, len(built), 3)

	r.table.Close()
	r.must(r.open())
	require.Equal(t, 35_000, r.count("n", 2))
	require.Equal(t, built, r.indexFiles())

	r.options = defaults
	r.must(r.open())
	require.Empty(t, r.indexFiles())
}

func TestCompactionLeavesAnIndexsFilesAlone(t *testing.T) {
	r := newRig(t, schema.Keyed, indexed(defaults, "n"))
	for group := range 3 {
		r.setGroups(100*group, 100, group)
	}
	r.flushIndexes()
	built, chunks := r.indexFiles(), len(r.table.Head().Lists[table.Live].Parts)
	require.Len(t, built, 1)
	r.setGroups(0, 90, 1)
	r.maintain()
	require.Less(t, len(r.table.Head().Lists[table.Live].Parts), chunks+1)
	require.Equal(t, built, r.indexFiles())
	require.Equal(t, []int{10, 190}, []int{r.count("n", 0), r.count("n", 1)})
}

func TestAnEarlierSnapshotGetsTheRowsThatTheIndexHasLeftOut(t *testing.T) {
	r := newRig(t, schema.Keyed, indexed(defaults, "n"))
	var leases []*table.Lease
	for group := range 6 {
		r.setGroups(0, 50, group)
		leases = append(leases, r.table.LeaseHead())
		if group%2 == 1 { // so the index never has the rows of the commit before
			require.Equal(t, 50, r.count("n", group))
		}
	}
	for range 2 {
		for at, lease := range leases {
			for group := range leases {
				n, err := countIn(t, lease, "n", group)
				r.must(err)
				require.Equal(t, map[bool]int{true: 50}[group == at], n)
			}
		}
		r.flushIndexes()
	}
}

func TestTheKeysIndexComesAndGoesWithDemand(t *testing.T) {
	r := newRig(t, schema.Keyed, defaults)
	r.setGroups(0, 50, 0)
	r.flushIndexes()
	require.Empty(t, r.indexFiles())
	require.Empty(t, r.indexStates())

	require.Equal(t, 1, r.count("(key)", 7))
	r.flushIndexes()
	r.must(r.open())
	for _, want := range [][]string{{"(key) ready"}, nil} {
		r.wait(25 * time.Hour)
		r.maintain()
		require.Equal(t, want, r.indexStates())
		require.Len(t, r.indexFiles(), len(want))
	}

	r.options.Prefix = []string{"id"}
	r.must(r.open())
	r.flushIndexes()
	require.Len(t, r.indexFiles(), 1)
}

func TestADamagedIndexIsBuiltAgain(t *testing.T) {
	r := newRig(t, schema.Keyed, indexed(defaults, "n"))
	r.setGroups(0, 300, 1)
	r.flushIndexes()
	path := filepath.Join(tableDir, r.indexFiles()[0])
	contents, err := disk.Read(r.fs, path)
	r.must(err)
	contents[20]++
	r.must(disk.Replace(r.fs, path, contents))
	r.must(r.open())
	_, err = r.tryCount("n", 1)
	require.ErrorIs(t, err, table.ErrNoIndex)
	require.ErrorContains(t, err, "damaged")
	r.maintain()
	require.Equal(t, 300, r.count("n", 1))
	require.NotContains(t, r.indexFiles(), filepath.Base(path))
}

func TestAnIndexWaitsForRoomOnTheDisk(t *testing.T) {
	r := newRig(t, schema.Keyed, indexed(defaults, "n"))
	r.prepare = func(s *table.Store) { s.LimitIndexMemory(4 << 10) }
	r.must(r.open())
	r.setGroups(0, 1000, 1)
	r.fs.(*faultfs.FS).SetFull(true)
	r.must(r.table.MaintainIndexes(t.Context()))
	require.Equal(t, []string{"n no_room"}, r.indexStates())
	_, err := r.tryCount("n", 1)
	require.ErrorContains(t, err, "too little room")
	r.fs.(*faultfs.FS).SetFull(false)
	r.maintain()
	require.Equal(t, 1000, r.count("n", 1))
}

func TestTheStatusWarnsOfManyDoubtfulRows(t *testing.T) {
	r := newRig(t, schema.Append, indexed(defaults, "note.a"))
	for _, warnings := range []int{0, 1} {
		r.commit(slices.Repeat([]record{upsert(1, named("note", text("not JSON")))}, 1000)...)
		r.flushIndexes()
		var described status.Table
		r.table.DescribeIndexes(&described)
		require.Len(t, described.Warnings, warnings)
	}
}

func TestAnIndexIsBuiltFromTheLakeAndThenNeedsNoChunk(t *testing.T) {
	r := newRemoteRig(t, 5<<19) // room for two chunks
	r.table.SetOptions(indexed(r.options, "id"))
	r.must(r.table.MaintainIndexes(t.Context()))
	require.LessOrEqual(t, len(r.chunkFiles()), 2)
	fetched := r.fetched.Load()
	require.Positive(t, fetched)
	lease := r.table.LeaseHead()
	defer lease.Release()
	found, err := lease.FindIndexed(t.Context(), table.IndexQuery{Index: "id", Ranges: []table.IndexRange{{}}}, nil)
	r.must(err)
	require.Len(t, found.Seqs, int(lease.Snapshot.Totals[table.Live].Rows))
	require.Equal(t, fetched, r.fetched.Load())
}

// indexHolds reports whether a file of an index, or any entry of one, has the text. Nothing else may start as that does.
func (r *rig) indexHolds(secret string) bool {
	for _, name := range r.indexFiles() {
		contents, err := disk.Read(r.fs, filepath.Join(tableDir, name))
		r.must(err)
		if bytes.Contains(contents, []byte(secret)) {
			return true
		}
	}
	return r.table.IndexEntriesHave([]byte(secret))
}

func TestErasureReachesTheIndexes(t *testing.T) {
	for _, c := range []struct {
		name string
		mode schema.Mode
		// before is called once the secret is indexed, and midway while it waits to be erased.
		before, midway func(*rig)
	}{
		{"in memory", schema.Keyed, func(*rig) {}, func(*rig) {}},
		{"in a file", schema.Keyed, (*rig).flushIndexes, func(*rig) {}},
		{"through a restart", schema.Keyed, (*rig).flushIndexes, func(r *rig) { r.must(r.open()) }},
		{"past its retention", schema.Append, func(*rig) {}, func(*rig) {}},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newRig(t, c.mode, indexed(defaults, "note").ErasingWithin(eraseWithin))
			records := []record{upsert(0, named("note", text("secret")))}
			for id := 1; id < 500; id++ { // so many that no share of superseded rows calls for a merge
				records = append(records, upsert(id, named("note", text("public"))))
			}
			r.commit(records...)
			r.must(r.table.MaintainIndexes(t.Context()))
			c.before(r)
			require.True(t, r.indexHolds("secret"))
			r.commit(tombstone(0))
			for step := range int(eraseWithin * 7 / 8 / r.options.MaintainEvery()) {
				if step == 5 {
					c.midway(r)
				}
				r.wait(r.options.MaintainEvery())
				r.maintain()
				require.False(t, r.table.EraseOverdue())
			}
			require.False(t, r.indexHolds("secret"))
			require.Equal(t, c.mode == schema.Keyed, r.indexHolds("public"))
		})
	}
}

func TestAnIndexThatCannotBeWrittenAgainIsErasedWhole(t *testing.T) {
	r := newRig(t, schema.Keyed, indexed(defaults, "note").ErasingWithin(eraseWithin))
	r.commit(upsert(0, named("note", text("secret"))), upsert(1, named("note", text("public"))))
	r.flushIndexes()
	r.commit(tombstone(0))
	require.False(t, r.table.IndexEraseOverdue())
	r.wait(eraseWithin + time.Minute)
	require.True(t, r.table.IndexEraseOverdue())
	r.fs.(*faultfs.FS).SetFull(true)
	r.must(r.table.MaintainIndexes(t.Context()))
	require.False(t, r.indexHolds("secret"))
	require.False(t, r.table.IndexEraseOverdue())
}

func TestANewMaskRemovesTheIndexesAtOnce(t *testing.T) {
	r := newRig(t, schema.Keyed, indexed(defaults, "n"))
	r.setGroups(0, 9, 1)
	r.flushIndexes()
	lease := r.table.LeaseHead()
	defer lease.Release()
	page, err := lease.PageIndexed(t.Context(), memory.Readers{}, table.IndexQuery{Index: "n", Ranges: []table.IndexRange{{}}, Limit: 1}, "")
	r.must(err)
	r.writer.Close()
	r.must(r.table.Restart(progressAt(0), 1, "a mask"))
	require.Empty(t, r.indexFiles())
	_, err = countIn(t, lease, "n", 1)
	require.ErrorIs(t, err, table.ErrErased)

	r.must(r.open())
	r.setGroups(0, 9, 1)
	later := r.table.LeaseHead()
	defer later.Release()
	_, err = later.PageIndexed(t.Context(), memory.Readers{}, table.IndexQuery{Index: "n", Limit: 1}, page.Next)
	require.ErrorIs(t, err, table.ErrPageOutdated)
}

// Each commit moves a tenth of the rows from one group to the other, so every snapshot has the same number in both together.
func TestReadersOfAnIndexRunBesideTheWriterAndMaintenance(t *testing.T) {
	const rows = 2000
	r := &rig{T: t, fs: disk.OS{}, dir: t.TempDir(), options: indexed(defaults, "n"), mode: schema.Keyed}
	r.must(r.open())
	r.setGroups(0, rows, 0)
	var (
		group   sync.WaitGroup
		isDone  atomic.Bool
		answers atomic.Int64
	)
	repeat := func(step func() error) {
		group.Go(func() {
			for !isDone.Load() {
				if err := step(); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	repeat(func() error {
		_, err := r.table.Maintain(t.Context(), false)
		time.Sleep(time.Millisecond)
		return err
	})
	for reader := range 3 {
		repeat(func() error {
			lease := r.table.LeaseHead()
			defer lease.Release()
			time.Sleep(time.Duration(reader) * 3 * time.Millisecond) // so that its snapshot is often not the newest
			zeros, err0 := countIn(t, lease, "n", 0)
			ones, err1 := countIn(t, lease, "n", 1)
			answers.Add(1)
			if err := errors.Join(err0, err1); err != nil || zeros+ones == rows {
				return err
			}
			return fmt.Errorf("snapshot %d has %d and %d rows", lease.Snapshot.ID, zeros, ones)
		})
	}
	for step := 0; (step < 100 || answers.Load() < 100) && !t.Failed(); step++ {
		r.setGroups(step*130%(rows-200), 200, step/7%2)
		r.wait(5 * time.Second)
	}
	isDone.Store(true)
	group.Wait()
}
