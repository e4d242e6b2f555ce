package table_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
	"github.com/frazil-io/frazil/internal/table"
)

const eraseWithin = time.Hour

// stored returns every row in the table's directory, superseded or not.
func (r *rig) stored() (rows []row) {
	chunks := r.table.Chunks()
	for id := range r.chunkFiles() {
		f, c, err := r.table.OpenChunk(r.Context(), id)
		r.must(err)
		r.must(f.Close())
		if !slices.Contains(chunks, c) {
			chunks = append(chunks, c)
		}
	}
	for _, c := range chunks {
		rows = append(rows, scan(r.T, r.table, []table.Part{{Chunk: c}})...)
	}
	return rows
}

func TestSupersededRowsLeaveEveryFileInTime(t *testing.T) {
	r, random := newRig(t, schema.Keyed, defaults.ErasingWithin(eraseWithin)), rand.New(rand.NewPCG(1, 1))
	// So many rows never change that no share of superseded ones calls for a compaction.
	current, died := map[int]string{}, map[string]time.Time{}
	var first []record
	for id := range 1000 {
		first, current[id] = append(first, upsert(id, named("n", long(0)))), fmt.Sprintf("id=%d n=0", id)
	}
	r.commit(first...)
	for step := 1; step <= 200; step++ {
		id := random.IntN(30)
		if step < 120 && random.IntN(3) == 0 {
			died[current[id]], current[id] = r.now(), fmt.Sprintf("id=%d n=%d", id, step)
			r.commit(upsert(id, named("n", long(step))))
		}
		if step%40 == 0 {
			r.must(r.open())
		}
		r.wait(r.options.MaintainEvery())
		r.maintain()
		require.False(t, r.table.EraseOverdue(), "step %d", step)
		for _, kept := range r.stored() {
			if at, superseded := died[kept.Value]; superseded {
				require.Less(t, r.now().Sub(at), eraseWithin, kept.Value)
			}
		}
	}
	require.Len(t, r.stored(), len(current))
	require.Len(t, r.rowsIn(table.Live), len(current))
}

func TestAMissedDeadlineShows(t *testing.T) {
	r := newRig(t, schema.Keyed, defaults.ErasingWithin(eraseWithin))
	r.commit(upsert(1, named("n", text("private"))), upsert(2))
	r.commit(tombstone(1))
	r.wait(eraseWithin + time.Minute) // with no maintenance
	holds := func() bool {
		return slices.ContainsFunc(r.stored(), func(kept row) bool { return strings.Contains(kept.Value, "id=1") })
	}
	for range 2 {
		require.True(t, holds())
		require.True(t, r.table.EraseOverdue())
		r.maintain()
	}
	r.wait(eraseWithin / 3)
	r.maintain()
	require.False(t, holds())
	require.False(t, r.table.EraseOverdue())
}

// hookFS calls its hooks, where they are set, before the calls that they are named for.
type hookFS struct {
	disk.FS
	beforeOpen   func(path string) error
	beforeRename func(to string)
}

func (h *hookFS) Open(path string) (disk.ReadFile, error) {
	if h.beforeOpen != nil {
		if err := h.beforeOpen(path); err != nil {
			return nil, err
		}
	}
	return h.FS.Open(path)
}

func (h *hookFS) Rename(from, to string) error {
	if h.beforeRename != nil {
		h.beforeRename(to)
	}
	return h.FS.Rename(from, to)
}

func TestAPurgeIsDoneEvenIfTheKeyIndexCannotBeRebuilt(t *testing.T) {
	files := &hookFS{FS: faultfs.New(0)}
	r := &rig{T: t, fs: files, dir: dataDir, options: defaults, mode: schema.Keyed}
	r.options.OrderBy = "version"
	r.must(r.open())
	r.commit(upsert(1, named("version", long(1))))
	lease := r.table.LeaseHead()
	defer lease.Release()

	// The column of order_by changes its type, so the key index is rebuilt after the rewrite.
	records := []record{upsert(2, named("version", text("b")))}
	next := widened(r.writer.Schema(), records)
	next.Lineage = &schema.Lineage{Purges: 1}
	files.beforeOpen = func(string) error {
		if r.table.Head().Cause == table.Rewrite {
			return syscall.EIO
		}
		return nil
	}
	err := r.writer.Append(t.Context(), batch(next, records), r.writer.Decoding())
	require.ErrorIs(t, err, table.ErrWriterPoisoned)

	files.beforeOpen = nil
	require.NotContains(t, r.chunkFiles(), liveParts(lease)[0].ID)
	require.ErrorIs(t, r.scanError(lease), table.ErrErased)
}

func TestAChunkThatExpiresDuringItsDownloadLeavesNoFile(t *testing.T) {
	files := &hookFS{FS: faultfs.New(0)}
	r := newRemoteRigOn(t, files, 1<<30)
	files.beforeRename = func(to string) {
		if strings.HasSuffix(to, ".parquet") {
			r.must(r.table.Restart(progressAt(0), 1, "a mask"))
		}
	}
	_, _, err := r.table.OpenChunk(t.Context(), r.parts[0].ID)
	require.Zero(t, r.localBytes())
	require.ErrorIs(t, err, table.ErrNoChunk)
}
