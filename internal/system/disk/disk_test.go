package disk_test

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/disk/faultfs"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// What is proved over faultfs holds only if it acts as the real one does.
func TestFileSystemsAgree(t *testing.T) {
	for name, files := range map[string]disk.FS{"OS": disk.OS{}, "faultfs": faultfs.New(0)} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "a", "b")
			in := func(name string) string { return filepath.Join(dir, name) }
			must(t, files.MkdirAll(dir))
			for _, name := range []string{"z", "gone", "y", "z"} {
				must(t, disk.Replace(files, in(name), []byte(name)))
			}
			must(t, files.Remove(in("gone")))
			must(t, files.Rename(in("y"), in("x")))
			if names, err := files.List(dir); err != nil || !slices.Equal(names, []string{"x", "z"}) {
				t.Errorf("the directory has %v (%v)", names, err)
			}
			if got, err := disk.Read(files, in("x")); err != nil || string(got) != "y" {
				t.Errorf("the file holds %q (%v)", got, err)
			}
			for offset, text := range []string{"abc", "d", "e"} {
				f, err := files.AppendAt(in("x"), int64(offset))
				must(t, err)
				_, err = f.Write([]byte(text))
				must(t, errors.Join(err, f.Close(), files.SyncFile(in("x"))))
			}
			if got, err := disk.Read(files, in("x")); err != nil || string(got) != "ade" {
				t.Errorf("after appends, the file holds %q (%v)", got, err)
			}
			if _, err := files.AppendAt(in("x"), 4); !errors.Is(err, disk.ErrTooShort) {
				t.Errorf("an append past the end gives %v", err)
			}
			for _, step := range []struct{ text, want string }{{"fgh", "afgh"}, {"i", "ai"}, {"", "a"}} {
				must(t, files.Overwrite(in("x"), 1, []byte(step.text)))
				if got, err := disk.Read(files, in("x")); err != nil || string(got) != step.want {
					t.Errorf("after overwriting with %q, the file holds %q (%v)", step.text, got, err)
				}
			}
			if err := files.Overwrite(in("x"), 2, nil); !errors.Is(err, disk.ErrTooShort) {
				t.Errorf("overwriting past the end gives %v", err)
			}
			_, appendErr := files.AppendAt(in("gone"), 0)
			_, openErr := files.Open(in("gone"))
			_, listErr := files.List(in("gone"))
			for _, err := range []error{
				appendErr, files.Overwrite(in("gone"), 0, nil), files.SyncFile(in("gone")), openErr, listErr,
				files.Remove(in("gone")), disk.Replace(files, in("gone/x"), nil),
			} {
				if !errors.Is(err, fs.ErrNotExist) {
					t.Errorf("a missing name gives %v", err)
				}
			}
			for range 2 {
				lock, err := files.Lock(in("lock"))
				must(t, err)
				if _, err := files.Lock(in("lock")); !errors.Is(err, disk.ErrLocked) {
					t.Errorf("a second lock gives %v", err)
				}
				must(t, lock.Close())
			}
		})
	}
}

func TestReplaceIsAtomicAndDurable(t *testing.T) {
	const calls = 6
	for seed := range uint64(300) {
		files := faultfs.New(seed)
		must(t, disk.Replace(files, "/file", []byte("old")))
		files.Arm(faultfs.Fault{Skip: int(seed % (calls + 1)), Late: seed%2 == 0, Fatal: seed%3 == 0})
		failure := disk.Replace(files, "/file", []byte("new"))
		if (failure == nil) != (files.Faults() == 0) {
			t.Fatalf("seed %d: after %d faults, the error is %v", seed, files.Faults(), failure)
		}
		files.Crash()
		got, err := disk.Read(files, "/file")
		if err != nil || string(got) != "new" && (failure == nil || string(got) != "old") {
			t.Fatalf("seed %d: after %v, the file holds %q (%v)", seed, failure, got, err)
		}
	}
}

func TestCrashLosesAnyOfWhatWasNotSynced(t *testing.T) {
	outcomes := map[string]bool{}
	for seed := range uint64(100) {
		files := faultfs.New(seed)
		f, err := files.Create("/file")
		must(t, err)
		_, err = f.Write([]byte("a"))
		must(t, errors.Join(err, f.Sync()))
		_, err = f.Write([]byte("bc"))
		must(t, err)
		files.Crash()
		got, err := disk.Read(files, "/file")
		if errors.Is(err, fs.ErrNotExist) {
			got = []byte("no file")
		}
		outcomes[string(got)] = true
	}
	if got := slices.Sorted(maps.Keys(outcomes)); !slices.Equal(got, []string{"a", "ab", "abc", "no file"}) {
		t.Errorf("the outcomes are %q", got)
	}
}

func TestASecondSyncDoesNotMakeUpForAFailedOne(t *testing.T) {
	files := faultfs.New(0)
	must(t, disk.Replace(files, "/file", []byte("a")))
	must(t, files.Overwrite("/file", 1, []byte("b")))
	files.Arm(faultfs.Fault{})
	if files.SyncFile("/file") == nil {
		t.Fatal("the sync passed")
	}
	must(t, errors.Join(files.Overwrite("/file", 2, []byte("c")), files.SyncFile("/file")))
	files.Crash()
	if got, err := disk.Read(files, "/file"); err != nil || string(got) != "a\x00c" {
		t.Errorf("the file holds %q (%v)", got, err)
	}
}

func TestFullDiskKeepsTheOldFile(t *testing.T) {
	files := faultfs.New(0)
	must(t, disk.Replace(files, "/file", []byte("old")))
	files.SetFull(true)
	if err := disk.Replace(files, "/file", []byte("new")); !errors.Is(err, syscall.ENOSPC) {
		t.Errorf("Replace gives %v", err)
	}
	if got, err := disk.Read(files, "/file"); err != nil || string(got) != "old" {
		t.Errorf("the file holds %q (%v)", got, err)
	}
}
