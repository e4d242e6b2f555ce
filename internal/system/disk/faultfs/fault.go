package faultfs

import (
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"syscall"
)

// Fault chooses a call to fail with syscall.EIO.
type Fault struct {
	// Skip is how many calls pass first. Only those that read are counted if
	// Read is set, and otherwise only those that do not.
	Skip int
	Read bool
	// Late lets the call take effect before it fails, or in part if it is a Write.
	Late bool
	// Fatal stands for the end of the process: all later calls fail, until Kill or Crash.
	Fatal bool
}

// effect is what a call does to the disk.
type effect int

const (
	reads effect = iota
	changes
	allocates // a change that needs room
)

// Arm sets the one fault that is to come.
func (f *FS) Arm(fault Fault) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.armed = &fault
}

// Disarm takes back a fault that has not happened yet.
func (f *FS) Disarm() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.armed = nil
}

// SetFull says whether Create, Write and Overwrite fail with syscall.ENOSPC.
func (f *FS) SetFull(full bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.full = full
}

// Faults counts the calls that a fault or a full disk has failed.
func (f *FS) Faults() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.faults
}

func (f *FS) counts(e effect) bool { return f.armed != nil && f.armed.Read == (e == reads) }

func (f *FS) failsNext(e effect) bool { return f.counts(e) && f.armed.Skip == 0 }

// call runs do under the lock, unless a fault comes first.
func (f *FS) call(e effect, op, path string, do func() error) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.callLocked(e, op, path, do)
}

func (f *FS) callLocked(e effect, op, path string, do func() error) error {
	var err error
	switch {
	case f.killed:
		err = syscall.EIO
	case f.full && e == allocates:
		f.faults++
		err = syscall.ENOSPC
	case f.failsNext(e):
		if f.armed.Late {
			_ = do() // the fault hides how it went
		}
		f.faults++
		f.killed = f.armed.Fatal
		f.armed = nil
		err = syscall.EIO
	case f.counts(e):
		f.armed.Skip--
		fallthrough
	default:
		err = do()
	}
	if err != nil {
		return &fs.PathError{Op: op, Path: path, Err: err}
	}
	return nil
}

// Kill ends the process, which frees its locks. What it did not sync is still
// there, and a later Crash can still lose it.
func (f *FS) Kill() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.killed = false
	f.armed = nil
	clear(f.locks)
}

// Crash cuts the power. It loses all that was not synced, or else any of the
// unsynced changes to directories, in no order, and any tail of unsynced bytes.
// Bytes whose sync has failed become zeros.
func (f *FS) Crash() {
	f.Kill()
	f.mu.Lock()
	defer f.mu.Unlock()
	loseAll := f.random.IntN(3) == 0
	for _, c := range f.unsynced {
		if !loseAll && f.random.IntN(2) == 0 {
			c.apply(f.durable)
		}
	}
	// In this order a directory comes before what it holds.
	for _, path := range slices.Sorted(maps.Keys(f.durable)) {
		n := f.durable[path]
		if f.durable[filepath.Dir(path)] == nil {
			delete(f.durable, path)
			continue
		}
		if !loseAll {
			n.synced += f.random.IntN(len(n.data) - n.synced + 1)
		}
		n.cutOff(n.synced)
		for _, r := range n.unwritten {
			n.data = slices.Concat(n.data[:r.start], make([]byte, r.end-r.start), n.data[r.end:])
		}
		n.unwritten = nil
	}
	f.names = maps.Clone(f.durable)
	f.unsynced = nil
}
