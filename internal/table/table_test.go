package table_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

var defaults = table.Options{History: time.Hour, LogRetention: 7 * 24 * time.Hour, MaxSnapshots: 1000}

// rig is a table with a writer, and a clock that moves only when told.
type rig struct {
	*testing.T
	fs      disk.FS
	dir     string
	options table.Options
	mode    schema.Mode
	millis  atomic.Int64
	// prepare, if set, is called with each store that is opened.
	prepare func(*table.Store)

	store  *table.Store
	table  *table.Table
	writer *table.Writer
}

func newRig(t *testing.T, mode schema.Mode, o table.Options) *rig {
	r := &rig{T: t, fs: faultfs.New(0), dir: dataDir, options: o, mode: mode}
	r.must(r.open())
	return r
}

func (r *rig) must(err error) {
	r.Helper()
	if err != nil {
		r.Fatal(err)
	}
}

func (r *rig) now() time.Time { return time.UnixMilli(1<<40 + r.millis.Load()) }

func (r *rig) wait(d time.Duration) { r.millis.Add(d.Milliseconds()) }

// open starts over from what is stored.
func (r *rig) open() (err error) {
	if r.store != nil {
		r.must(r.store.Close())
	}
	if r.store, err = table.OpenStore(r.fs, r.dir, r.now); err != nil {
		return err
	}
	if r.prepare != nil {
		r.prepare(r.store)
	}
	r.table, err = r.store.Open("orders", func(string) table.Options { return r.options })
	if errors.Is(err, table.ErrNoTable) {
		r.table, err = r.store.Create("orders", r.options, progressAt(0))
	}
	if err == nil {
		r.writer, err = r.table.NewWriter(r.Context(), memory.Budgets{})
	}
	return err
}

func (r *rig) commit(records ...record) {
	r.Helper()
	r.must(event{records: records}.give(r.writer, r.mode))
	r.must(r.writer.Commit())
}

// maintain runs maintenance until there is nothing to do.
func (r *rig) maintain() {
	r.Helper()
	for range 1000 {
		worked, err := r.table.Maintain(r.Context(), false)
		r.must(err)
		if !worked {
			return
		}
	}
	r.Fatal("maintenance does not end")
}

func (r *rig) rowsIn(v table.Namespace) []row {
	return scan(r.T, r.table, r.table.Head().Lists[v].Parts)
}

// scanner is a table or a lease.
type scanner interface {
	Scan(context.Context, []table.Part, chunk.Pick) iter.Seq2[column.Rows, error]
}

func scan(t *testing.T, of scanner, parts []table.Part) (rows []row) {
	t.Helper()
	for read, err := range of.Scan(t.Context(), parts, nil) {
		if err != nil {
			t.Fatal(err)
		}
		rows = append(rows, rowsOf(read)...)
	}
	return rows
}

// Each commit gives every key a new value, so a torn or doubled read shows.
func TestWriterMaintenanceAndReadersRunTogether(t *testing.T) {
	r := newRig(t, schema.Keyed, table.Options{History: 20 * time.Second, LogRetention: 30 * time.Second, MaxSnapshots: 10})
	var (
		group sync.WaitGroup
		ticks []chan struct{}
	)
	// beside runs step in its own goroutine, about once for each commit.
	beside := func(step func() error) {
		tick := make(chan struct{}, 1)
		ticks = append(ticks, tick)
		group.Go(func() {
			for range tick {
				// A snapshot may expire before it is leased, but never afterwards.
				if err := step(); err != nil && !errors.Is(err, table.ErrNoSnapshot) {
					t.Error(err)
				}
			}
		})
	}
	defer func() {
		for _, tick := range ticks {
			close(tick)
		}
		group.Wait()
	}()
	beside(func() (err error) {
		for worked := true; worked && err == nil; {
			worked, err = r.table.Maintain(t.Context(), false)
		}
		return err
	})
	beside(func() error { return checkUniform(t.Context(), r.table, r.table.Head()) })
	beside(func() error {
		listed, err := r.table.Listed(r.table.Head(), table.Live)
		if err != nil {
			return err
		}
		s, err := r.table.At(listed[len(listed)/2].ID)
		if err != nil {
			return err
		}
		return checkUniform(t.Context(), r.table, s)
	})
	for n := 1; n <= 100; n++ {
		records := []record{tombstone(keys + n)}
		for id := range keys {
			value := long(n)
			if n > 60 {
				value = text(fmt.Sprint(n)) // a rewrite
			}
			records = append(records, upsert(id, named("n", value)))
		}
		r.commit(records...)
		r.wait(time.Second)
		for _, tick := range ticks {
			tick <- struct{}{}
		}
	}
}

func checkUniform(ctx context.Context, of *table.Table, s *table.Snapshot) error {
	lease, err := of.Lease(s)
	if err != nil {
		return err
	}
	defer lease.Release()
	var live []row
	for rows, err := range lease.Scan(ctx, s.Lists[table.Live].Parts, nil) {
		if err != nil {
			return err
		}
		live = append(live, rowsOf(rows)...)
	}
	n := eventsIn(s.Progress)
	if len(live) != keys*min(n, 1) {
		return fmt.Errorf("snapshot %d has %d rows", s.ID, len(live))
	}
	for id, r := range live {
		if want := fmt.Sprintf("id=%d n=%d", id, n); r.Value != want {
			return fmt.Errorf("snapshot %d has %s, want %s", s.ID, r.Value, want)
		}
	}
	return nil
}
