package table_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

func TestAnIdleTableGivesUpTheCacheOfPreviousRows(t *testing.T) {
	const budget = 1 << 20
	files := &slowFS{FS: faultfs.New(0)}
	store, err := table.OpenStore(files, dataDir, time.Now)
	require.NoError(t, err)
	store.LimitRowMemory(budget)
	store.SetSmallChunkBytes(0) // the reads of chunks are counted by their files
	open := func(name string) *table.Writer {
		created, err := store.Create(name, defaults, progressAt(0))
		require.NoError(t, err)
		w, err := created.NewWriter(t.Context(), memory.Budgets{})
		require.NoError(t, err)
		require.NoError(t, event{records: noise(9999, 1)}.give(w, schema.Keyed))
		_, err = w.Previous(t.Context(), [][]byte{[]byte("9999")}, nil)
		require.NoError(t, err)
		return w
	}
	commit := func(w *table.Writer, firstID, count int) {
		require.NoError(t, event{records: noise(firstID, count)}.give(w, schema.Keyed))
		require.NoError(t, w.Commit())
	}
	cached := func(w *table.Writer, id int) bool {
		files.read.Store(0)
		rows, err := w.Previous(t.Context(), [][]byte{fmt.Append(nil, id)}, nil)
		require.NoError(t, err)
		require.NotNil(t, rows[0])
		return files.read.Load() == 0
	}
	idle, busy := open("idle"), open("busy")
	for id := 0; id < 2000; id += 50 {
		commit(idle, id, 50)
	}
	commit(busy, 0, 200)
	require.True(t, cached(busy, 0))
	require.True(t, cached(idle, 1999), "only the oldest rows go")
	require.False(t, cached(idle, 0))

	commit(idle, 2000, 2000)
	require.True(t, cached(busy, 0), "rows that can never fit push out no others")

	idle.Close()
	busy.Close()
}

func TestPreviousBoundsItsRows(t *testing.T) {
	r := newRig(t, schema.Keyed, defaults)
	r.writer.Close()
	w, err := r.table.NewWriter(t.Context(), memory.Budgets{LargeRecords: memory.NewPool(4)})
	r.must(err)
	r.must(event{records: noise(0, 2)}.give(w, schema.Keyed))
	for range 2 { // from the buffer, and then from a chunk
		_, err = w.Previous(t.Context(), [][]byte{[]byte("0"), []byte("1")}, nil)
		require.ErrorIs(t, err, column.ErrRowsTooLarge)
		rows, err := w.Previous(t.Context(), [][]byte{[]byte("1")}, nil)
		r.must(err)
		require.NotNil(t, rows[0], "one row is given whatever its size")
		r.must(w.Commit())
		w.Close()
		w, err = r.table.NewWriter(t.Context(), memory.Budgets{LargeRecords: memory.NewPool(4)})
		r.must(err)
	}
}
