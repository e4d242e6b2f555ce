package table_test

import (
	"context"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

func TestTheKeysIndexGoesWithLookupPrefixThoughNoReaderHasUsedIt(t *testing.T) {
	options := defaults
	options.Prefix = []string{"id"}
	r := newRig(t, schema.Keyed, options)
	r.setGroups(0, 50, 0)
	r.flushIndexes()
	require.Len(t, r.indexFiles(), 1)
	r.table.SetOptions(defaults)
	r.maintain()
	require.Empty(t, r.indexFiles(), "nothing would erase from it")
}

// interrupted is a context that calls a function when a reader first checks it, which is in the midst of a chunk.
type interrupted struct {
	context.Context
	once func()
}

func (c interrupted) Err() error {
	c.once()
	return c.Context.Err()
}

func TestMaintenanceDoesNotFailTheReaderOfAnEarlierSnapshot(t *testing.T) {
	r := newRig(t, schema.Keyed, indexed(defaults, "n"))
	r.setGroups(0, 50, 0)
	earlier := r.table.LeaseHead()
	defer earlier.Release()
	r.setGroups(0, 50, 1)
	r.flushIndexes()

	wasInterrupted := false
	ctx := interrupted{t.Context(), sync.OnceFunc(func() {
		r.must(r.table.MaintainIndexes(t.Context()))
		wasInterrupted = true
	})}
	found, err := earlier.FindIndexed(ctx, table.IndexQuery{Index: "n", Ranges: []table.IndexRange{{Equal: long(0)}}}, nil)
	r.must(err)
	require.Len(t, found.Seqs, 50)
	require.True(t, wasInterrupted)
}

func TestAPageReadsARowOnceHoweverManyOfItsElementsMatch(t *testing.T) {
	const rows, elements = 5, 300
	r := newRig(t, schema.Keyed, indexed(defaults, "tags"))
	for id := range rows {
		tags := column.Value{{Kind: schema.List, Inner: elements}}
		for i := range elements {
			tags = append(tags, long(i*rows+id)...)
		}
		r.commit(upsert(id, named("tags", tags)))
	}
	lease := r.table.LeaseHead()
	defer lease.Release()
	q, after := table.IndexQuery{Index: "tags", Ranges: []table.IndexRange{{}}, Limit: 3}, ""
	for _, want := range [][]uint64{{1, 2, 3}, {4, 5}} {
		before := r.table.RowsFetched()
		page, err := lease.PageIndexed(t.Context(), memory.Readers{}, q, after)
		r.must(err)
		require.Equal(t, want, page.Seqs)
		require.LessOrEqual(t, r.table.RowsFetched()-before, int64(rows))
		after = page.Next
	}
	require.Empty(t, after)
}

func TestAReaderThatOutlastsItsTableKeepsNoBitmaps(t *testing.T) {
	r := newRig(t, schema.Keyed, indexed(defaults, "n"))
	r.setGroups(0, 50, 0)
	r.writer.Close()
	r.table.Close()
	require.False(t, r.table.MakesBitmapsOfLiveRows())
}

func TestAReaderThatCrowdsTheIndexesMemoryHasItFreed(t *testing.T) {
	r := &rig{T: t, fs: faultfs.New(0), dir: dataDir, options: indexed(defaults, "n"), mode: schema.Keyed}
	r.prepare = func(s *table.Store) { s.LimitIndexMemory(64 << 10) }
	r.must(r.open())
	isDue := false
	r.table.OnMaintenanceDue(func() { isDue = true })
	for group := 0; !isDue; group++ {
		r.setGroups(200*group, 200, group)
		require.Equal(t, 200, r.count("n", group), "no reader is refused before maintenance has been asked for")
	}
	r.maintain()
	require.NotEmpty(t, r.indexFiles())
}
