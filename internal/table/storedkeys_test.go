package table_test

import (
	"encoding/binary"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/zeebo/xxh3"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

func isKeyFile(name string) bool { return strings.HasSuffix(name, keyindex.Suffix) }

func keyFiles(t *testing.T, files disk.FS) (paths []string) {
	names, err := files.List(tableDir)
	require.NoError(t, err)
	for _, name := range names {
		if isKeyFile(name) {
			paths = append(paths, filepath.Join(tableDir, name))
		}
	}
	return paths
}

// keyFileBytes returns the contents of all files of the key index, one after the other.
func keyFileBytes(t *testing.T, files disk.FS) (all []byte) {
	for _, path := range keyFiles(t, files) {
		contents, err := disk.Read(files, path)
		require.NoError(t, err)
		all = append(all, contents...)
	}
	return all
}

// keysRig is a rig whose key index makes a file for every hundred keys.
type keysRig struct {
	*rig
	files *faultfs.FS
}

func newKeysRig(t *testing.T, o table.Options) keysRig {
	r := keysRig{rig: newRig(t, schema.Keyed, o)}
	r.files = r.fs.(*faultfs.FS)
	r.reopen()
	r.openWriter()
	return r
}

// reopen starts over after a kill, without a writer.
func (r keysRig) reopen() {
	r.files.Kill()
	var err error
	r.store, err = table.OpenStore(r.fs, r.dir, r.now)
	r.must(err)
	r.table, err = r.store.Open("orders", func(string) table.Options { return r.options })
	r.must(err)
	r.table.TuneKeyIndex(keyindex.Tuning{FlushKeys: 100})
}

func (r keysRig) openWriter() {
	var err error
	r.writer, err = r.table.NewWriter(r.Context(), memory.Budgets{})
	r.must(err)
}

func upserts(from, to int) (records []record) {
	for id := from; id < to; id++ {
		records = append(records, upsert(id, named("version", long(1))))
	}
	return records
}

// checkKeys requires that each key below the limit is found at the seq of its live row, and that it has only one.
func (r keysRig) checkKeys(limit int) {
	r.Helper()
	want := map[string]uint64{}
	for _, live := range r.rowsIn(table.Live) {
		require.Zero(r, want[live.Key], "key %s has two rows", live.Key)
		want[live.Key] = live.Seq
	}
	finder, ok := r.table.Finder()
	require.True(r, ok)
	defer finder.Close()
	for id := range limit {
		require.Equal(r, want[fmt.Sprint(id)], finder.Find(fmt.Append(nil, id)), "key %d", id)
	}
	r.must(finder.Err())
}

func TestOnlyManyCommittedKeysMakeAFile(t *testing.T) {
	r := newKeysRig(t, defaults)
	for id := range 200 {
		r.commit(upsert(id % 50))
	}
	r.must(event{records: upserts(0, 500)}.give(r.writer, r.mode))
	for range 2 {
		r.writer.ReleaseIndexMemory()
		r.maintain()
	}
	require.Empty(t, keyFiles(t, r.fs))
	r.must(r.writer.Commit())
	require.Len(t, keyFiles(t, r.fs), 1)

	r.commit(upserts(500, 550)...)
	for _, files := range []int{1, 2} { // the table is idle from the second call on
		r.writer.ReleaseIndexMemory()
		require.Len(t, keyFiles(t, r.fs), files)
	}
	require.Zero(t, r.writer.IndexSize().Bytes)
	require.Len(t, keyFileBytes(t, r.fs), int(r.table.KeyFileBytes()))

	r.wait(2 * time.Minute)
	for range 2 {
		r.commit(upserts(0, 10)...)
		require.Len(t, keyFiles(t, r.fs), 3)
	}
	r.checkKeys(600)
}

func TestAStartReadsOnlyTheKeysThatNoFileHas(t *testing.T) {
	r := newKeysRig(t, defaults)
	r.commit(upserts(0, 8000)...) // enough for a chunk with a file of its own
	large := fmt.Sprintf("%016x", r.table.Head().Lists[table.Live].Parts[0].ID)
	r.commit(upserts(7000, 10_000)...) // enough to be probed by two cores
	r.commit(tombstone(1), upsert(2), upsert(10_001))
	opened := 0
	r.fs = &hookFS{FS: r.files, beforeOpen: func(path string) error {
		if strings.Contains(path, large+".parquet") {
			opened++
		}
		return nil
	}}
	r.reopen()
	r.openWriter()
	require.Zero(t, opened)
	r.checkKeys(10_010)
	require.Positive(t, opened)
}

func TestADeleteThatExpiredBeforeAStartLeavesNoRow(t *testing.T) {
	r := newKeysRig(t, defaults)
	r.commit(upserts(0, 200)...)
	r.commit(tombstone(1))
	r.wait(defaults.LogRetention + time.Second)
	r.maintain()
	r.reopen()
	r.openWriter()
	r.checkKeys(200)
	early := upsert(1)
	early.origin.Partition, early.origin.TimestampMillis = 1, -1
	r.commit(early) // it would lose to the row that was deleted
	require.Len(t, r.rowsIn(table.Live), 200)
}

func TestAKeyIndexThatCannotBeTrustedIsBuiltAgain(t *testing.T) {
	change := func(edit func([]byte) []byte) func(keysRig) {
		return func(r keysRig) {
			path := keyFiles(r.T, r.fs)[0]
			contents, err := disk.Read(r.fs, path)
			r.must(err)
			r.must(disk.Replace(r.fs, path, edit(contents)))
		}
	}
	flip := func(at int) func(keysRig) {
		return change(func(b []byte) []byte {
			b[(at+len(b))%len(b)] ^= 1
			return b
		})
	}
	// copyFrom gives the table the first file of another, which has had other keys in as many commits.
	copyFrom := func(other keysRig) func(keysRig) {
		other.commit(upserts(1000, 1200)...)
		return change(func([]byte) []byte { return keyFileBytes(t, other.fs) })
	}
	for name, harm := range map[string]func(keysRig){
		"missing":           func(r keysRig) { r.must(r.fs.Remove(keyFiles(t, r.fs)[0])) },
		"empty":             change(func([]byte) []byte { return nil }),
		"cut short":         change(func(b []byte) []byte { return b[:len(b)-1] }),
		"a bit of the body": flip(100),
		"a bit of the tail": flip(-40),
		"another table's":   copyFrom(newKeysRig(t, defaults)),
		"another rule":      func(r keysRig) { r.options.Rule = keyindex.Arrival },
		"another order_by":  func(r keysRig) { r.options.OrderBy = "version" },
	} {
		t.Run(name, func(t *testing.T) {
			r := newKeysRig(t, defaults)
			r.commit(upserts(0, 200)...)
			r.commit(upserts(200, 400)...)
			before := keyFiles(t, r.fs)
			harm(r)
			r.reopen()
			r.openWriter()
			r.commit(upserts(0, 450)...)
			r.checkKeys(500)
			require.Len(t, r.rowsIn(table.Live), 450)
			require.NotContains(t, keyFiles(t, r.fs), before[1])
		})
	}
}

func TestFilesOfALaterCommitAreNotTrusted(t *testing.T) {
	r := newKeysRig(t, defaults)
	r.commit(upserts(0, 50)...)
	earlier := faultfs.New(1)
	copyTree(t, r.fs, earlier, dataDir)
	r.commit(upserts(0, 200)...)
	r.must(disk.Replace(earlier, keyFiles(t, r.fs)[0], keyFileBytes(t, r.fs)))

	r.fs, r.files = earlier, earlier
	r.reopen()
	r.openWriter()
	require.Empty(t, keyFiles(t, r.fs))
	r.checkKeys(200)
}

func copyTree(t *testing.T, from, to disk.FS, path string) {
	if names, _ := from.List(path); len(names) > 0 {
		require.NoError(t, to.MkdirAll(path))
		for _, name := range names {
			copyTree(t, from, to, filepath.Join(path, name))
		}
		return
	}
	contents, err := disk.Read(from, path)
	require.NoError(t, err)
	require.NoError(t, disk.Replace(to, path, contents))
}

func TestALookupThatMeetsDamageFailsUntilTheRepair(t *testing.T) {
	r := newKeysRig(t, defaults)
	r.commit(upserts(0, 200)...)
	finder, _ := r.table.Finder()
	r.files.Arm(faultfs.Fault{Read: true})
	finder.Find([]byte("1"))
	require.ErrorIs(t, finder.Err(), table.ErrNotReady)
	finder.Close()
	_, ok := r.table.Finder()
	require.False(t, ok)

	r.must(r.writer.RepairIndex(t.Context()))
	require.ErrorIs(t, r.writer.TakeRepairedDamage(), syscall.EIO)
	r.checkKeys(200)
}

// noKeysFS has no room for the files of a key index while isFull is set.
type noKeysFS struct {
	disk.FS
	isFull bool
}

func (n *noKeysFS) Create(path string) (disk.WriteFile, error) {
	if n.isFull && isKeyFile(path) {
		return nil, syscall.ENOSPC
	}
	return n.FS.Create(path)
}

func TestATableGoesOnWithoutRoomForItsKeyIndex(t *testing.T) {
	r := newKeysRig(t, defaults.ErasingWithin(eraseWithin))
	files := &noKeysFS{FS: r.fs}
	r.fs = files
	r.reopen()
	r.openWriter()
	r.commit(upserts(0, 200)...)
	files.isFull = true
	r.commit(upserts(100, 400)...)
	require.ErrorIs(t, r.writer.IndexSize().FlushErr, syscall.ENOSPC)
	r.checkKeys(400)

	for range 64 {
		r.wait(r.options.MaintainEvery())
		for worked := true; worked; {
			worked, _ = r.table.Maintain(t.Context(), false)
		}
	}
	require.Zero(t, r.table.Head().Totals[table.Live].Superseded, "compaction goes on")
	require.True(t, r.table.EraseOverdue())

	files.isFull = false
	r.commit(upserts(400, 500)...)
	r.wait(time.Minute)
	r.maintain()
	require.NoError(t, r.writer.IndexSize().FlushErr)
	require.False(t, r.table.EraseOverdue())
	r.checkKeys(500)
}

func TestAnErasedKeyLeavesTheKeyIndexInTime(t *testing.T) {
	for name, after := range map[string]func(keysRig){
		"with its delete in memory": func(keysRig) {},
		"with its delete in a file": func(r keysRig) { r.commit(upserts(1000, 1100)...) },
		"without a writer":          keysRig.reopen,
	} {
		t.Run(name, func(t *testing.T) {
			r := newKeysRig(t, defaults.ErasingWithin(eraseWithin))
			r.commit(upserts(0, 1000)...)
			r.commit(tombstone(7))
			after(r)
			require.True(t, r.filesHave(7))
			for began := r.now(); r.now().Sub(began) < eraseWithin*7/8; {
				r.wait(r.options.MaintainEvery())
				r.maintain()
			}
			require.False(t, r.filesHave(7))
			require.True(t, r.filesHave(8))

			quiet := keyFiles(t, r.fs)
			r.wait(10 * eraseWithin)
			r.maintain()
			require.Equal(t, quiet, keyFiles(t, r.fs), "a table that does not change is not purged again")

			if finder, hasWriter := r.table.Finder(); hasWriter {
				finder.Close()
				r.commit(upserts(2000, 2100)...) // which flushes what is left in memory
				require.False(t, r.filesHave(7))
			}
		})
	}
}

// filesHave reports whether anyone who can read the files could confirm the key. It looks
// for the last 32 bits of the key's hash under each file's seed, at every bit of the file.
func (r keysRig) filesHave(id int) bool {
	return slices.ContainsFunc(keyFiles(r.T, r.fs), func(path string) bool {
		contents, err := disk.Read(r.fs, path)
		r.must(err)
		var seed uint64
		_, after, _ := strings.Cut(string(contents), `"seed":`)
		_, err = fmt.Sscanf(after, "%d", &seed)
		r.must(err)
		want := uint32(xxh3.Hash128Seed(fmt.Append(nil, id), seed).Lo)
		for bit := range 8 * (len(contents) - 8) {
			if uint32(binary.LittleEndian.Uint64(contents[bit/8:])>>(bit%8)) == want {
				return true
			}
		}
		return false
	})
}

func TestANewMaskRemovesTheKeyIndexAtOnce(t *testing.T) {
	r := newKeysRig(t, defaults)
	r.commit(upserts(0, 200)...)
	before := keyFiles(t, r.fs)
	records := []record{upsert(2, named("version", text("b")))}
	next := widened(r.writer.Schema(), records)
	next.Lineage = &schema.Lineage{Purges: 1}
	r.must(r.writer.Append(t.Context(), batch(next, records), r.writer.Decoding()))
	require.NotContains(t, keyFiles(t, r.fs), before[0])

	require.NotEmpty(t, keyFiles(t, r.fs))
	r.reopen()
	r.must(r.table.Restart(progressAt(0), 1, "a mask"))
	require.Empty(t, keyFiles(t, r.fs))
}

func TestAnErasedOrderByValueLeavesTheKeyIndex(t *testing.T) {
	o := defaults
	o.OrderBy = "version"
	r := newKeysRig(t, o.ErasingWithin(eraseWithin))
	const greatest = 987654321987
	r.commit(append(upserts(0, 200), upsert(200, named("version", long(greatest))))...)
	require.Contains(t, string(keyFileBytes(t, r.fs)), fmt.Sprint(greatest))
	r.wait(eraseWithin)
	r.commit(tombstone(200))
	r.maintain()
	require.NotContains(t, string(keyFileBytes(t, r.fs)), fmt.Sprint(greatest))
	r.checkKeys(210)
}

func TestAStartThatIsOutOfFileDescriptorsKeepsTheKeyIndex(t *testing.T) {
	r := newKeysRig(t, defaults)
	r.commit(upserts(0, 200)...)
	before := keyFiles(t, r.fs)
	hooked := &hookFS{FS: r.files, beforeOpen: func(path string) error {
		if isKeyFile(path) {
			return syscall.EMFILE
		}
		return nil
	}}
	r.fs = hooked
	r.reopen()
	_, err := r.table.NewWriter(t.Context(), memory.Budgets{})
	require.ErrorIs(t, err, syscall.EMFILE)
	hooked.beforeOpen = nil
	r.openWriter()
	require.Equal(t, before, keyFiles(t, r.fs))
}

func TestANewWriterKeepsTheFileOfAMergeThatIsAboutToEnd(t *testing.T) {
	r := newKeysRig(t, defaults)
	hooked := &hookFS{FS: r.files}
	r.fs = hooked
	r.reopen()
	r.openWriter()
	for first := 0; first < 400; first += 100 {
		r.commit(upserts(first, first+100)...)
	}
	hooked.beforeOpen = func(path string) error {
		if isKeyFile(path) { // the merge has written its file
			hooked.beforeOpen = nil
			r.writer.Close()
			r.openWriter()
		}
		return nil
	}
	r.maintain()
	require.Len(t, keyFiles(t, r.fs), 1)
	r.checkKeys(400)
}

func TestAKeyIndexThatIsBuiltWithoutMemoryHasFewFiles(t *testing.T) {
	r := newRig(t, schema.Keyed, defaults)
	r.commit(upserts(0, 30_000)...)
	r.writer.Close()
	arena := memory.NewArena(1<<10, t.TempDir())
	taken := memory.Make[byte](arena, 1<<10) // by other tables
	defer taken.Free()
	var err error
	r.writer, err = r.table.NewWriter(t.Context(), memory.Budgets{Index: arena})
	r.must(err)
	defer r.writer.Close()
	require.LessOrEqual(t, len(keyFiles(t, r.fs)), 1)
}
