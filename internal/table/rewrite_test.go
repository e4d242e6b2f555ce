package table_test

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

func liveChunkIDs(s *table.Snapshot) (ids []uint64) {
	for _, p := range s.Lists[table.Live].Parts {
		ids = append(ids, p.ID)
	}
	return ids
}

func TestWideningCopiesOnlyTheChunksThatHaveAValue(t *testing.T) {
	for name, value := range map[string]func() column.Value{
		"by its statistics": func() column.Value { return long(7) },
		"by reading it":     func() column.Value { return nest(schema.List, long(7)) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, schema.Keyed, defaults)
			r.commit(upsert(1))
			r.commit(upsert(2, named("v", value())))
			r.commit(upsert(3), upsert(1))
			before := r.table.Head()
			r.commit(upsert(4, named("v", text("x"))))

			for range 2 {
				was, is := liveChunkIDs(before), liveChunkIDs(r.table.Head())
				require.Equal(t, []uint64{was[0], was[2]}, []uint64{is[0], is[2]})
				require.NotEqual(t, was[1], is[1])
				require.Len(t, r.rowsIn(table.Live), 4)
				rewrite, err := r.table.At(r.table.Head().Parent)
				r.must(err)
				require.Equal(t, int64(4), rewrite.Totals[table.Log].AddedRows, "a stream that starts here gets the whole log")
				for _, p := range rewrite.Lists[table.Log].Parts {
					require.Equal(t, rewrite.ID, p.Added)
				}
				earlier, err := r.table.At(before.ID)
				r.must(err)
				require.Equal(t, before.Lists[table.Live].Parts[0].Added, earlier.Lists[table.Live].Parts[0].Added)
				r.must(r.table.WriteCheckpoint(t.Context()))
				r.must(r.open())
			}
			r.wait(2 * defaults.History)
			r.maintain()
			require.Len(t, r.rowsIn(table.Live), 4)
		})
	}
}

// correctionRig has a table of three chunks, each in a file of its own, and a correction that rejects one of its rows.
type correctionRig struct {
	*rig
	files     *faultfs.FS
	converted int
}

func newCorrectionRig(t *testing.T, seed uint64, o table.Options) *correctionRig {
	r := &correctionRig{files: faultfs.New(seed)}
	r.rig = &rig{T: t, fs: r.files, dir: dataDir, options: o, mode: schema.Keyed}
	r.prepare = func(s *table.Store) { s.SetSmallChunkBytes(0) }
	r.must(r.open())
	for id := range 3 {
		r.commit(upsert(id, named("v", long(id))), upsert(id+10, named("v", long(id))))
	}
	r.must(r.table.RequestCorrection(table.CorrectionRequest{ID: "settings"}))
	return r
}

func (r *correctionRig) correct(ctx context.Context) error {
	head := r.table.Head()
	next, failed := widened(head.Schema, []record{upsert(0, named("v", text("")))}), chunk.SeqsOf([]uint64{4})
	return r.table.Correct(ctx, &table.Correction{
		ID: "settings", NextSeq: head.NextSeq, Schema: next, Decoding: head.Decoding, Progress: head.Progress,
		Winners: head.Lists[table.Live].Alive().AndNot(failed), Failed: failed, Rejected: failed,
		Convert: func(rows column.Rows) (column.Rows, error) {
			r.converted++
			return rows.Cast(next)
		},
		Reject: func(rows column.Rows, _ bool) (column.Rows, error) {
			return batch(next, slices.Repeat([]record{reject("failed")}, rows.Len)).Rows[schema.Reject], nil
		},
	}, r.writer.Close)
}

func (r *correctionRig) filesWith(suffix string) []string {
	names, err := r.fs.List(tableDir)
	r.must(err)
	return slices.DeleteFunc(names, func(name string) bool { return filepath.Ext(name) != suffix })
}

func TestACorrectionGoesOnAfterAFaultAtAnyWrite(t *testing.T) {
	resumed := 0
	for skip, isStruck := 0, true; isStruck; skip++ {
		for _, fault := range []faultfs.Fault{{Skip: skip}, {Skip: skip, Late: true}, {Skip: skip, Fatal: true}} {
			r := newCorrectionRig(t, uint64(skip), defaults)
			what := fmt.Sprintf("%+v", fault)
			r.files.Arm(fault)
			_ = r.correct(t.Context())
			isStruck = r.files.Faults() > 0
			r.files.Disarm()
			if fault.Fatal {
				r.files.Crash()
				r.store = nil
				r.must(r.open())
				require.NotNil(t, r.table.CorrectionRequest(), what)
			}
			if r.table.Head().Cause != table.Correct {
				require.Len(t, r.rowsIn(table.Live), 6, what)
				r.must(r.correct(t.Context()))
				resumed++
			}
			require.LessOrEqual(t, r.converted, 4, "at most one chunk is copied twice: %s", what)
			r.must(r.table.EndCorrection())

			r.files.Crash()
			r.store = nil
			r.must(r.open())
			require.Nil(t, r.table.CorrectionRequest(), what)
			require.Len(t, r.rowsIn(table.Live), 5, what)
			require.Len(t, r.rowsIn(table.Log), 5, what)
			require.Len(t, r.rowsIn(table.Rejected), 1, what)
			require.Equal(t, uint64(8), r.table.Head().NextSeq, what)
			require.Empty(t, r.filesWith(".copy"), what)
			require.Len(t, r.filesWith(".parquet"), 3+4, what)
		}
	}
	require.Greater(t, resumed, 30)
}

// interrupt stops the correction once it has copied so many rows.
func (r *correctionRig) interrupt(rows int64) {
	ctx, stop := context.WithCancel(r.Context())
	r.table.OnRewriteStep(func(_ context.Context, step table.RewriteStep) {
		if step.DoneRows >= rows {
			stop()
		}
	})
	require.ErrorIs(r, r.correct(ctx), context.Canceled)
}

func TestARewriteCountsRowsWithinAChunk(t *testing.T) {
	const rows = 70_000
	r := newRig(t, schema.Keyed, defaults)
	records := make([]record, rows)
	for id := range records {
		records[id] = upsert(id, named("v", long(id)))
	}
	r.commit(records...)
	require.Len(t, r.table.Head().Lists[table.Live].Parts, 1)

	var done []int64
	r.table.OnRewrittenRows(func(step table.RewriteStep) { done = append(done, step.DoneRows) })
	r.commit(upsert(0, named("v", text("x"))))
	require.Greater(t, len(done), 1)
	require.IsIncreasing(t, done)
	require.EqualValues(t, rows, done[len(done)-1])
}

func TestADamagedCopyIsMadeAgain(t *testing.T) {
	r := newCorrectionRig(t, 0, defaults)
	r.interrupt(2)
	copied := r.table.Draft().Chunks()[0]
	r.must(r.fs.Overwrite(filepath.Join(tableDir, fmt.Sprintf("%016x.parquet", copied.ID)), 10, []byte("damage")))
	r.must(r.open())
	r.must(r.correct(t.Context()))
	require.NotContains(t, liveChunkIDs(r.table.Head()), copied.ID)
	require.Len(t, r.rowsIn(table.Live), 5)
}

func TestCopiesGoWithTheirSources(t *testing.T) {
	options := defaults
	options.LogRetention = time.Minute
	r := newCorrectionRig(t, 0, options)
	r.interrupt(3)
	r.wait(time.Hour)
	r.maintain()
	require.Len(t, r.filesWith(".copy"), 2)

	r.commit(tombstone(0), tombstone(10)) // the rows of the first chunk, which may now be due for erasure
	r.maintain()
	require.Len(t, r.filesWith(".copy"), 1)
}

func TestCopiesThatNobodyHasAskedForGoAfterAWhile(t *testing.T) {
	r := newCorrectionRig(t, 0, defaults)
	r.interrupt(3)
	r.must(r.fs.Remove(filepath.Join(tableDir, "rebuild.json"))) // as after a widening that no record asks for again
	r.must(r.open())
	r.maintain()
	require.Len(t, r.filesWith(".copy"), 2)
	r.wait(time.Hour)
	r.maintain()
	require.Empty(t, r.filesWith(".copy"))
	require.Len(t, r.filesWith(".parquet"), 3)
}

func TestACopyThatTheRemoteHasLostIsMadeAgain(t *testing.T) {
	r := newCorrectionRig(t, 0, defaults)
	r.interrupt(3)
	kept, lost := r.table.Draft().Chunks()[0], r.table.Draft().Chunks()[1]
	contents, err := disk.Read(r.fs, filepath.Join(tableDir, fmt.Sprintf("%016x.parquet", kept.ID)))
	r.must(err)
	r.table.Draft().Evict(kept.ID)
	r.table.Draft().Evict(lost.ID)
	remote := &remoteRig{copies: map[uint64][]byte{kept.ID: contents}}
	r.prepare = func(s *table.Store) { s.UseRemote(remote.remote, 1<<30) }
	r.must(r.open())
	r.must(r.correct(t.Context()))
	require.Contains(t, liveChunkIDs(r.table.Head()), kept.ID)
	require.Len(t, r.rowsIn(table.Live), 5)
}
