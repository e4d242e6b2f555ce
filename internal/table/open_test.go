package table_test

import (
	"errors"
	"fmt"
	"io/fs"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

func TestSecondProcessIsRefused(t *testing.T) {
	dir := t.TempDir()
	for range 2 {
		store, err := table.OpenStore(disk.OS{}, dir, time.Now)
		if err != nil {
			t.Fatal(err)
		}
		if _, err := table.OpenStore(disk.OS{}, dir, time.Now); err == nil || !strings.Contains(err.Error(), dir+" is in use") {
			t.Errorf("a second open gives %v", err)
		}
		if err := store.Close(); err != nil {
			t.Fatal(err)
		}
	}
}

func TestNewerFormatIsRefused(t *testing.T) {
	r := newRig(t, schema.Keyed, defaults)
	r.must(r.store.WriteFile("frazil.json", fmt.Appendf(nil, `{"format":%d}`, table.FormatVersion+1)))
	if err := r.open(); err == nil || !strings.Contains(err.Error(), "run a newer frazil") {
		t.Errorf("got %v", err)
	}
}

func TestCreateNeverReplacesRows(t *testing.T) {
	r := newRig(t, schema.Keyed, defaults)
	r.commit(upsert(1))
	if _, err := r.store.Create("orders", defaults, progressAt(0)); !errors.Is(err, fs.ErrExist) {
		t.Errorf("got %v", err)
	}
}

// A killed process may leave a commit that was never synced.
func TestWhatOpenShowsSurvivesAPowerCut(t *testing.T) {
	for seed := range uint64(60) {
		files := faultfs.New(seed)
		r := &rig{T: t, fs: files, dir: dataDir, options: defaults, mode: schema.Keyed}
		r.must(r.open())
		r.must(event{}.give(r.writer, r.mode))
		files.Arm(faultfs.Fault{Skip: int(seed % 6), Fatal: true})
		if r.writer.Commit() == nil {
			t.Fatalf("seed %d: the commit passed", seed)
		}
		files.Kill()
		r.must(r.open())
		shown := r.table.Head().ID
		files.Crash()
		r.must(r.open())
		if r.table.Head().ID != shown {
			t.Fatalf("seed %d: the table went from commit %d to %d", seed, shown, r.table.Head().ID)
		}
	}
}

// harms are the ways in which a file can go bad.
var harms = map[string]func(r *rig, path string, contents []byte) error{
	"missing":   func(r *rig, path string, _ []byte) error { return r.fs.Remove(path) },
	"empty":     func(r *rig, path string, _ []byte) error { return disk.Replace(r.fs, path, nil) },
	"cut short": func(r *rig, path string, b []byte) error { return disk.Replace(r.fs, path, b[:len(b)-1]) },
	"a flipped bit": func(r *rig, path string, b []byte) error {
		b[len(b)/2] ^= 1
		return disk.Replace(r.fs, path, b)
	},
}

// harm damages a file, and returns what it held.
func (r *rig) harm(how, path string) []byte {
	contents, err := disk.Read(r.fs, path)
	r.must(err)
	r.must(harms[how](r, path, append([]byte(nil), contents...)))
	return contents
}

func names(err error, path string) bool {
	return errors.Is(err, chunk.ErrDamaged) && strings.Contains(err.Error(), path)
}

// newRigWithHistory returns a table with two history files and a journal, each with two commits.
func newRigWithHistory(t *testing.T) *rig {
	r := newRig(t, schema.Keyed, defaults)
	for id := range 6 {
		r.commit(upsert(id))
		if id == 1 || id == 3 {
			r.must(r.table.WriteCheckpoint(t.Context()))
		}
	}
	r.must(r.open()) // or the write-ahead log would repair the journal
	return r
}

// readAll opens the table, and reads each snapshot.
func (r *rig) readAll() error {
	err := r.open()
	for n := uint64(1); err == nil && n <= r.table.Head().ID; n++ {
		var s *table.Snapshot
		if s, err = r.table.At(n); err == nil {
			_, err = r.table.Listed(s, table.Live)
		}
	}
	return err
}

func TestATableReportsADamagedHistoryFileUntilItIsPutBack(t *testing.T) {
	r, path := newRigWithHistory(t), tableDir+"/0000000000000003.history"
	intact, err := disk.Read(r.fs, path)
	r.must(err)
	r.must(disk.Replace(r.fs, path, intact[:len(intact)-1]))
	_, err = r.table.At(2)
	require.True(t, names(err, path), err)
	require.True(t, names(r.table.HistoryDamage(), path))

	r.must(disk.Replace(r.fs, path, intact))
	_, err = r.table.At(2)
	r.must(err)
	require.NoError(t, r.table.HistoryDamage())
}

func TestDamagedHistoryIsNamed(t *testing.T) {
	for how := range harms {
		for _, name := range []string{"base", "0000000000000003.history", "0000000000000005.history", "0000000000000006.journal"} {
			if strings.HasSuffix(name, ".journal") && (how == "missing" || how == "empty") {
				continue // that looks like a crash before its first commit
			}
			r, path := newRigWithHistory(t), tableDir+"/"+name
			intact := r.harm(how, path)
			err := r.readAll()
			isLastFileMissing := name == "0000000000000005.history" && how == "missing"
			isNamed := names(err, path) || isLastFileMissing && names(err, "the file with commit 4")
			if !isNamed {
				t.Errorf("%s, %s: %v", path, how, err)
			}
			r.must(disk.Replace(r.fs, path, intact))
			r.must(r.readAll())
			if len(r.rowsIn(table.Live)) != 6 {
				t.Errorf("%s, %s: the failed open lost rows", path, how)
			}
		}
	}
}

func TestBaseWithoutItsCommitsIsNamed(t *testing.T) {
	r := newRig(t, schema.Keyed, defaults)
	r.commit(upsert(1))
	r.wait(2 * defaults.History)
	r.maintain()
	r.harm("missing", tableDir+"/0000000000000003.history")
	if err := r.open(); !names(err, "the file with commit 3 is missing") {
		t.Errorf("got %v", err)
	}
}

func TestDamagedChunkIsNamedAndNeverCopied(t *testing.T) {
	for how := range harms {
		r := newRig(t, schema.Append, defaults)
		for id := range 4 {
			r.commit(upsert(id))
		}
		r.must(r.table.WriteCheckpoint(t.Context()))
		id := r.table.Head().Lists[table.Live].Parts[1].ID
		path := fmt.Sprintf("%s/%016x.parquet", tableDir, id)
		intact := r.harm(how, path)
		if _, err := r.table.Maintain(t.Context(), false); !names(err, path) {
			t.Errorf("%s: a merge gives %v", how, err)
		}
		r.maintain() // it passes over the chunk from now on
		r.must(r.open())
		_, _, err := r.table.OpenChunk(t.Context(), id)
		if found := r.table.Damage(); !names(err, path) || len(found) != 1 || !names(found[0], path) {
			t.Errorf("%s: opening it gives %v, and the table reports %v", how, err, found)
		}
		r.must(disk.Replace(r.fs, path, intact))
		if len(r.rowsIn(table.Live)) != 4 || len(r.table.Damage()) > 0 {
			t.Errorf("%s: putting the file back did not heal the table", how)
		}
	}
}
