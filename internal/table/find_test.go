package table_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

// The files are real, so that the key index's are mapped into memory and unmapped under the lookups.
func TestLookupsAgreeWithTheirSnapshotsWhileDerivedFilesAreReplaced(t *testing.T) {
	const keyCount = 200
	r := &rig{T: t, fs: disk.OS{}, dir: t.TempDir(), options: defaults.ErasingWithin(10 * time.Minute), mode: schema.Keyed}
	r.prepare = func(s *table.Store) { s.LimitRowMemory(2 << 20) }
	r.must(r.open())
	defer r.store.Close()
	defer r.table.Close()
	r.table.TuneKeyIndex(keyindex.Tuning{FlushKeys: 30})

	var (
		beside  sync.WaitGroup
		checked int
	)
	toMaintain, toLookUp := make(chan struct{}, 1), make(chan struct{}, 1)
	beside.Go(func() {
		for range toMaintain {
			for worked := true; worked; {
				var err error
				if worked, err = r.table.Maintain(t.Context(), false); err != nil {
					t.Error(err)
				}
			}
		}
	})
	beside.Go(func() {
		for range toLookUp {
			switch err := checkLookups(t.Context(), r.table, keyCount); {
			case err == nil:
				checked++
			case !errors.Is(err, table.ErrNotReady) && !errors.Is(err, table.ErrNoSnapshot) && !errors.Is(err, table.ErrErased):
				t.Error(err)
			}
		}
	})
	stop := sync.OnceFunc(func() {
		close(toMaintain)
		close(toLookUp)
		beside.Wait()
	})
	defer stop()

	random := rand.New(rand.NewPCG(1, 1))
	for step := range 60 {
		var records []record
		for range 20 {
			next := upsert(random.IntN(keyCount), named("n", long(step)))
			if random.IntN(4) == 0 {
				next = tombstone(random.IntN(keyCount))
			}
			records = append(records, next)
		}
		toMaintain <- struct{}{}
		toLookUp <- struct{}{}
		r.must(event{records: records}.give(r.writer, r.mode))
		switch n := random.IntN(10); {
		case n == 0:
			r.writer.Close()
			var err error
			r.writer, err = r.table.NewWriter(t.Context(), memory.Budgets{})
			r.must(err)
		case n < 8:
			r.must(r.writer.Commit())
		}
		r.wait(15 * time.Second)
	}
	stop()
	require.Positive(t, checked)
	require.Positive(t, r.table.KeyFileBytes())
}

// checkLookups looks up each key below the limit, and compares the answers with a scan of their snapshot.
func checkLookups(ctx context.Context, of *table.Table, limit int) error {
	finder, ok := of.Finder()
	if !ok {
		return table.ErrNotReady
	}
	seqs := make([]uint64, limit)
	finder.FindEach(seqs, func(id int) []byte { return fmt.Append(nil, id) })
	finder.Close()
	lease, err := of.Lease(finder.Snapshot)
	if err != nil {
		return err
	}
	defer lease.Release()
	var live []row
	seqOf := map[string]uint64{}
	for rows, err := range lease.Scan(ctx, liveParts(lease), nil) {
		if err != nil {
			return err
		}
		live = append(live, rowsOf(rows)...)
	}
	for _, r := range live {
		if seqOf[r.Key] != 0 {
			return fmt.Errorf("key %s has two rows", r.Key)
		}
		seqOf[r.Key] = r.Seq
	}
	for id, seq := range seqs {
		if want := seqOf[fmt.Sprint(id)]; seq != want {
			return fmt.Errorf("key %d has seq %d, want %d", id, seq, want)
		}
	}
	fetched, err := fetch(ctx, lease, live)
	if d := difference(fetched, live); err == nil && d != "" {
		return fmt.Errorf("read by seq, the snapshot %s", d)
	}
	return err
}
