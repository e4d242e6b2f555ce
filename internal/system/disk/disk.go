// Package disk is the file system as the store uses it. It is an interface so
// that tests can fail any call, and lose whatever was not synced.
package disk

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"path/filepath"
	"syscall"

	"github.com/gofrs/flock"
)

// ErrLocked means that another process holds the lock.
var ErrLocked = errors.New("locked by another process")

// ErrTooShort means that a file ends before the offset at which it was to be appended to.
var ErrTooShort = errors.New("the file is shorter than what was written to it")

// IsFull reports whether the error says that the disk, or the user's quota of it, has no room.
func IsFull(err error) bool { return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) }

// IsOutOfDescriptors reports whether the error says that too many files are open, which says nothing of the file.
func IsOutOfDescriptors(err error) bool {
	return errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// FS is a file system. A file's bytes are durable after its Sync, and its name
// after SyncDir of its directory.
//
// A failed sync cannot be tried again. Linux then treats the bytes as written although the disk lacks them,
// so reads still give them for a while, and the next sync succeeds. They must be written again first.
type FS interface {
	// Create makes an empty file, in place of any with that name.
	Create(path string) (WriteFile, error)
	// AppendAt opens an existing file to write at the offset, and cuts off whatever it has from there on.
	AppendAt(path string, offset int64) (WriteFile, error)
	// Overwrite makes an existing file end with the contents from the offset on, and does not sync it.
	// It writes in place, so a reader never misses a byte that stays the same.
	Overwrite(path string, offset int64, contents []byte) error
	Open(path string) (ReadFile, error)
	Rename(from, to string) error
	Remove(path string) error
	// List returns the names in a directory, sorted.
	List(dir string) ([]string, error)
	MkdirAll(dir string) error
	SyncDir(dir string) error
	// SyncFile syncs a file that is not open.
	SyncFile(path string) error
	// FreeBytes returns how much more the directory's file system can take.
	FreeBytes(dir string) (int64, error)
	// Lock takes a lock that ends with Close, or with the process.
	Lock(path string) (io.Closer, error)
}

// WriteFile is a file that is being written.
type WriteFile interface {
	io.WriteCloser
	Sync() error
}

// ReadFile is a file that is open for reading.
type ReadFile interface {
	io.ReadSeekCloser
	io.ReaderAt
}

// Read returns a file's bytes.
func Read(fs FS, path string) ([]byte, error) {
	f, err := fs.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(f)
}

// TempSuffix ends the name of a file that Replace has not finished.
const TempSuffix = ".tmp"

// Replace gives path the contents, atomically and durably. After an error the
// path holds either its old contents or the new.
func Replace(fs FS, path string, contents []byte) error {
	temp := path + TempSuffix
	err := Write(fs, temp, contents)
	if err == nil {
		err = fs.Rename(temp, path)
	}
	if err != nil {
		_ = fs.Remove(temp) // the next attempt replaces it anyway
		return err
	}
	return fs.SyncDir(filepath.Dir(path))
}

// Write makes a file with the contents, and syncs it. Its name is durable only after SyncDir.
func Write(fs FS, path string, contents []byte) error {
	f, err := fs.Create(path)
	if err != nil {
		return err
	}
	if _, err = f.Write(contents); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

// OS is the operating system's file system. What it creates is private to the
// user, because it holds the records of topics.
type OS struct{}

// Create implements FS.
func (OS) Create(path string) (WriteFile, error) {
	return os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC, 0o600)
}

// AppendAt implements FS.
func (OS) AppendAt(path string, offset int64) (WriteFile, error) {
	f, err := openRange(path, offset, offset)
	if err != nil {
		return nil, err
	}
	return f, nil
}

// Overwrite implements FS.
func (OS) Overwrite(path string, offset int64, contents []byte) error {
	f, err := openRange(path, offset, offset+int64(len(contents)))
	if err != nil {
		return err
	}
	_, err = f.Write(contents)
	return errors.Join(err, f.Close())
}

// openRange opens an existing file to write from start on, and cuts off whatever it has after end.
func openRange(path string, start, end int64) (*os.File, error) {
	f, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return nil, err
	}
	size, err := f.Seek(0, io.SeekEnd)
	if err == nil && size < start {
		err = &os.PathError{Op: "append", Path: path, Err: ErrTooShort}
	}
	if err == nil && size > end {
		err = f.Truncate(end)
	}
	if err == nil && size > start {
		_, err = f.Seek(start, io.SeekStart)
	}
	if err != nil {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// Open implements FS.
func (OS) Open(path string) (ReadFile, error) { return os.Open(path) }

// Rename implements FS.
func (OS) Rename(from, to string) error { return os.Rename(from, to) }

// Remove implements FS.
func (OS) Remove(path string) error { return os.Remove(path) }

// MkdirAll implements FS.
func (OS) MkdirAll(dir string) error { return os.MkdirAll(dir, 0o700) }

// List implements FS.
func (OS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	names := make([]string, len(entries))
	for i, e := range entries {
		names[i] = e.Name()
	}
	return names, err
}

// SyncDir implements FS.
func (o OS) SyncDir(dir string) error { return o.SyncFile(dir) }

// SyncFile implements FS.
func (OS) SyncFile(path string) error {
	f, err := os.Open(path)
	if err != nil {
		return err
	}
	return errors.Join(f.Sync(), f.Close())
}

// FreeBytes implements FS. A file system that does not tell its size has room for anything.
func (OS) FreeBytes(dir string) (int64, error) {
	free, total, err := Space(dir)
	if total == 0 {
		free = math.MaxInt64
	}
	return free, err
}

// Lock implements FS.
func (OS) Lock(path string) (io.Closer, error) {
	lock := flock.New(path)
	held, err := lock.TryLock()
	if err == nil && !held {
		err = fmt.Errorf("%s: %w", path, ErrLocked)
	}
	return lock, err
}
