package table_test

import (
	"testing"
	"time"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table"
)

// slowDisk calls wait before it appends a commit to a journal.
type slowDisk struct {
	disk.FS
	wait func()
}

func (d slowDisk) AppendAt(path string, offset int64) (disk.WriteFile, error) {
	d.wait()
	return d.FS.AppendAt(path, offset)
}

// A snapshot is current until the next commit is durable, however long that takes.
func TestSnapshotsOutliveTheirLastLoadByHistory(t *testing.T) {
	const history = 10 * time.Second
	for _, stall := range []time.Duration{0, 3 * time.Second} {
		r := newRig(t, schema.Keyed, table.Options{History: history, LogRetention: 2 * history, MaxSnapshots: 20})
		loaded := map[uint64]time.Time{}
		load := func() { loaded[r.table.Head().ID] = r.now() }
		r.fs = slowDisk{r.fs, func() { r.wait(stall); load() }}
		r.must(r.open())
		for n := range 40 {
			r.commit(upsert(n%7, named("n", long(n))))
			r.wait(time.Second)
			load()
			_, err := r.table.Maintain(t.Context(), false)
			r.must(err)
			for id, at := range loaded {
				s, err := r.table.At(id)
				if age := r.now().Sub(at); age >= history {
					delete(loaded, id)
					continue
				} else if err != nil {
					t.Fatalf("with syncs of %v, snapshot %d went %v after a load gave it: %v", stall, id, age, err)
				}
				scan(t, r.table, s.Lists[table.Live].Parts)
			}
		}
		if r.table.Head().Oldest < 10 {
			t.Errorf("the oldest snapshot is still number %d", r.table.Head().Oldest)
		}
	}
}

func TestAHistoryFileKeepsWhenASlowCommitWasShown(t *testing.T) {
	const history, stall = 10 * time.Second, 3 * time.Second
	r := newRig(t, schema.Keyed, table.Options{History: history, LogRetention: time.Hour, MaxSnapshots: 20})
	r.commit(upsert(1))
	replaced := r.table.Head().ID
	r.fs = slowDisk{r.fs, func() { r.wait(stall) }}
	r.must(r.open())
	r.commit(upsert(2))
	r.must(r.table.WriteCheckpoint(t.Context()))
	r.must(r.open())

	r.wait(history - time.Second)
	_, err := r.table.Maintain(t.Context(), false)
	r.must(err)
	_, err = r.table.AtMoment(table.Moment{ID: replaced})
	r.must(err)
}
