package table_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// fetch reads the rows with the same seqs as some others.
func fetch(ctx context.Context, lease *table.Lease, like []row) ([]row, error) {
	seqs, got := make([]uint64, len(like)), make([]row, len(like))
	for i, r := range like {
		seqs[i] = r.Seq
	}
	decoder := column.NewRowDecoder(lease.Snapshot.Schema)
	return got, lease.Fetch(ctx, memory.Readers{}, seqs, func(at int, encoded column.EncodedRow) error {
		rows, ok := decoder.Columns([]column.EncodedRow{encoded}, nil)
		if !ok {
			return errors.New("the row does not fit its schema")
		}
		got[at] = rowsOf(rows)[0]
		return nil
	})
}

// rowsRig is a keyed table of 300 rows that has a row store. Every chunk has a file, whose reads are counted.
type rowsRig struct {
	*rig
	disk    *faultfs.FS
	counted *slowFS
}

func newRowsRig(t *testing.T, o table.Options) *rowsRig {
	files := faultfs.New(0)
	r := &rowsRig{disk: files, counted: &slowFS{FS: files}}
	r.rig = &rig{T: t, fs: r.counted, dir: dataDir, options: o, mode: schema.Keyed}
	r.prepare = func(s *table.Store) { s.SetSmallChunkBytes(0) }
	r.must(r.open())
	r.update(0, 300, 0)
	r.maintain()
	require.Empty(t, r.rowFiles(), "a table that nobody reads by seq has no row store")
	require.False(t, r.fetchesWithoutChunks())
	r.maintain()
	require.True(t, r.fetchesWithoutChunks())
	return r
}

func (r *rowsRig) update(firstID, count, version int) {
	var records []record
	for id := firstID; id < firstID+count; id++ {
		records = append(records, upsert(id, named("n", long(version))))
	}
	r.commit(records...)
}

func (r *rowsRig) rowFiles() []string {
	names, err := r.fs.List(tableDir)
	r.must(err)
	return slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".rows") })
}

// fetchesWithoutChunks checks every live row, and reports whether the row store had them all.
func (r *rowsRig) fetchesWithoutChunks() bool {
	return r.fetchesIn(r.table.LeaseHead(), r.rowsIn(table.Live))
}

func (r *rowsRig) fetchesIn(lease *table.Lease, want []row) bool {
	defer lease.Release()
	r.counted.read.Store(0)
	got, err := fetch(r.Context(), lease, want)
	r.must(err)
	require.Equal(r, want, got)
	return r.counted.read.Load() == 0
}

// settle lets the row store's pauses pass, and runs maintenance.
func (r *rowsRig) settle() {
	r.wait(2 * time.Minute)
	r.maintain()
}

func TestManyCommitsAndCompactionsLeaveTheRowStoresFilesAlone(t *testing.T) {
	r := newRowsRig(t, defaults)
	built := r.rowFiles()
	for step := range 60 {
		r.update(2*step, 2, 1)
		r.settle()
	}
	require.True(t, r.fetchesWithoutChunks())
	require.Equal(t, built, r.rowFiles())

	r.must(r.open())
	r.settle() // which writes the rows that were only in memory
	require.Contains(t, r.rowFiles(), built[0])
	require.True(t, r.fetchesWithoutChunks())
}

func TestSegmentsAreMergedAndLoseTheirSupersededRows(t *testing.T) {
	r := newRowsRig(t, defaults)
	for step := range 20 {
		r.update(1000+step, 1, 1)
		r.must(r.open())
		r.settle()
		require.Less(t, len(r.rowFiles()), 5)
	}
	require.Equal(t, 320, r.table.RowStoreRows())
	r.update(0, 280, 2)
	r.settle()
	require.Less(t, r.table.RowStoreRows(), 80, "the new rows are in memory, and the old ones are gone")
	require.True(t, r.fetchesWithoutChunks())
}

func TestADamagedSegmentIsBuiltAgain(t *testing.T) {
	r := newRowsRig(t, defaults)
	path := filepath.Join(tableDir, r.rowFiles()[0])
	contents, err := disk.Read(r.fs, path)
	r.must(err)
	contents[100]++
	r.must(disk.Replace(r.fs, path, contents))
	r.must(r.open())
	require.False(t, r.fetchesWithoutChunks())
	require.Empty(t, r.rowFiles())
	r.settle()
	require.True(t, r.fetchesWithoutChunks())
}

func TestErasureReachesTheRowStore(t *testing.T) {
	r := newRowsRig(t, defaults.ErasingWithin(eraseWithin))
	for _, restarts := range []bool{false, true} {
		before := r.table.RowStoreRows()
		r.commit(tombstone(before - 1))
		for waited := time.Duration(0); waited < eraseWithin; waited += r.options.MaintainEvery() {
			if restarts && waited == 10*r.options.MaintainEvery() {
				r.must(r.open())
			}
			r.wait(r.options.MaintainEvery())
			r.maintain()
			require.False(t, r.table.EraseOverdue())
		}
		require.Equal(t, before-1, r.table.RowStoreRows())
		require.Len(t, r.rowFiles(), 1)
	}

	r.commit(tombstone(0))
	require.False(t, r.table.RowStoreEraseOverdue(eraseWithin))
	r.wait(eraseWithin + time.Minute)
	require.True(t, r.table.RowStoreEraseOverdue(eraseWithin))
}

func TestANewMaskRemovesTheRowStoreAtOnce(t *testing.T) {
	r := newRowsRig(t, defaults)
	lease, rows := r.table.LeaseHead(), r.rowsIn(table.Live)
	defer lease.Release()
	r.writer.Close()
	r.must(r.table.Restart(progressAt(0), 1, "a mask"))
	require.Empty(t, r.rowFiles())
	_, err := fetch(t.Context(), lease, rows)
	require.ErrorIs(t, err, table.ErrErased)
}

func TestEachSideOfARewriteGetsItsOwnRows(t *testing.T) {
	r := newRowsRig(t, defaults)
	earlier, rows := r.table.LeaseHead(), r.rowsIn(table.Live)
	r.commit(upsert(1, named("n", text("wider"))))
	require.False(t, r.fetchesWithoutChunks())
	r.settle()
	require.True(t, r.fetchesWithoutChunks())
	require.False(t, r.fetchesIn(earlier, rows))
}

func TestRowsThatWereNeverCommittedAreForgotten(t *testing.T) {
	r := newRowsRig(t, defaults)
	previous := func() string {
		rows, err := r.writer.Previous(t.Context(), [][]byte{[]byte("1")}, nil)
		r.must(err)
		return fmt.Sprint(format(rows[0]), " ", rows[0].Field("late")[0].Kind)
	}
	r.must(event{records: []record{upsert(1, named("late", long(7)))}}.give(r.writer, r.mode))
	require.Equal(t, "id=1 late=7 long", previous())
	r.must(event{records: []record{upsert(2, named("late", text("x")))}}.give(r.writer, r.mode))
	require.Equal(t, "id=1 late=7 string", previous(), "the buffer was converted")

	r.writer.Close()
	var err error
	r.writer, err = r.table.NewWriter(t.Context(), memory.Budgets{})
	r.must(err)
	r.commit(tombstone(5), upsert(1, named("late", long(8))))
	require.Equal(t, "id=1 late=8 long", previous())
	require.True(t, r.fetchesWithoutChunks())
}

func TestTheRowStoreGivesWayOnAFullDisk(t *testing.T) {
	r := newRowsRig(t, defaults)
	r.disk.SetFull(true)
	r.settle()
	require.Empty(t, r.rowFiles())
	require.False(t, r.fetchesWithoutChunks())
	r.disk.SetFull(false)
	r.settle()
	require.True(t, r.fetchesWithoutChunks())
}

func TestARowStoreThatIsNotReadIsRemoved(t *testing.T) {
	r := newRowsRig(t, defaults)
	for _, wantFiles := range []int{1, 0} {
		r.wait(25 * time.Hour)
		r.maintain()
		require.Len(t, r.rowFiles(), wantFiles)
	}
}

func TestTheRowStoreCoversOnlyLocalChunks(t *testing.T) {
	r := newRemoteRig(t, 1<<30)
	lease := r.table.LeaseHead()
	defer lease.Release()
	_, err := fetch(t.Context(), lease, []row{{Seq: r.parts[1].Seqs.Min()}})
	r.must(err)
	maintainRows := func() {
		for range 3 {
			r.wait(time.Minute)
			r.must(r.table.MaintainRowStore(t.Context()))
		}
	}
	maintainRows()
	require.Equal(t, 1000, r.table.RowStoreRows())
	require.Equal(t, r.parts[1].Bytes, r.fetched.Load(), "it downloads nothing itself")

	r.must(r.fs.Remove(filepath.Join(tableDir, fmt.Sprintf("%016x.parquet", r.parts[1].ID))))
	r.table, err = r.store.Open("orders", func(string) table.Options { return r.options })
	r.must(err)
	require.Equal(t, 1000, r.table.RowStoreRows())
	maintainRows()
	require.Empty(t, r.table.RowStoreFiles())
}

func TestAChunkWhoseRowsAreReadFromTheRowStoreStaysInTheCache(t *testing.T) {
	r := newRemoteRig(t, 5<<19) // room for two chunks
	lease := r.table.LeaseHead()
	defer lease.Release()
	fetchFrom := func(part int) {
		_, err := fetch(t.Context(), lease, []row{{Seq: r.parts[part].Seqs.Min()}})
		r.must(err)
	}
	maintainRows := func() {
		r.wait(time.Minute)
		r.must(r.table.MaintainRowStore(t.Context()))
	}
	for _, part := range []int{0, 2, 0} {
		fetchFrom(part)
		maintainRows()
	}
	require.Equal(t, 2000, r.table.RowStoreRows())

	fetchFrom(3)
	require.Equal(t, []uint64{r.parts[0].ID, r.parts[3].ID}, slices.Sorted(maps.Keys(r.chunkFiles())))
}

func TestScatteredRowsComeFromTheRowStoreAsTheirChunksGiveThem(t *testing.T) {
	r := newRowsRig(t, defaults)
	lease, all := r.table.LeaseHead(), r.rowsIn(table.Live)
	defer lease.Release()
	want := []row{all[3], all[100], all[299]}
	r.commit(tombstone(3), tombstone(100), upsert(299, named("added", long(1))))
	r.counted.read.Store(0)
	var got []row
	seqs := chunk.SeqsOf([]uint64{want[0].Seq, want[1].Seq, want[2].Seq})
	for rows, err := range lease.ReadScattered(t.Context(), memory.Readers{}, liveParts(lease), seqs, nil) {
		r.must(err)
		got = append(got, rowsOf(rows)...)
	}
	require.Equal(t, want, got)
	require.Zero(t, r.counted.read.Load())
}

// Only a read by an index gives an append table a row store. Its rows have used half of their time when they expire.
func TestErasureReachesTheRowStoreOfAnAppendTable(t *testing.T) {
	r := newRig(t, schema.Append, defaults.ErasingWithin(eraseWithin))
	r.commit(upsert(0, named("note", text("secret"))))
	began := r.now()
	r.wait(eraseWithin * 7 / 16)
	r.commit(upsert(1, named("note", text("public"))))
	lease := r.table.LeaseHead()
	_, err := fetch(t.Context(), lease, r.rowsIn(table.Live))
	r.must(err)
	lease.Release()
	r.maintain()
	require.Equal(t, 2, r.table.RowStoreRows())
	for r.now().Sub(began) < eraseWithin*7/8 {
		r.wait(r.options.MaintainEvery())
		r.maintain()
	}
	require.Equal(t, 1, r.table.RowStoreRows())
}
