//go:build cgo

package duck

// DuckDB's C interface has no way to add a file system. So the linker is told to send
// DuckDB's own calls of the C library to files_linux.c, which asks the functions here.
// That is how a query reads only the parts of chunks that it needs, and takes no disk.
// If a release of DuckDB makes other calls, it finds no chunk, and every test of SQL fails.

/*
#cgo LDFLAGS: -Wl,--wrap=open -Wl,--wrap=access -Wl,--wrap=__xstat -Wl,--wrap=__fxstat
#cgo LDFLAGS: -Wl,--wrap=pread -Wl,--wrap=pwrite -Wl,--wrap=close -Wl,--wrap=realpath
#include <stdbool.h>
#include <stdint.h>
#define FRAZIL_TRACKED_FILES 1024
#define FRAZIL_FAILED (-1)
#define FRAZIL_NOT_LENT (-2)
void frazil_start_borrowing(void);
void frazil_track(int fd, int64_t size, bool is_local);
*/
import "C"

import (
	"os"
	"runtime/debug"
	"sync"
	"syscall"
	"unsafe"

	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

// A process has one database, and so one of each of these.
var (
	lender   *worker.Lender
	spillDir string

	openMu sync.RWMutex
	// openFiles is keyed by DuckDB's descriptor for each file. That leads to /dev/null, and only reserves the number.
	openFiles = map[C.int]*worker.File{}

	// ballast is never touched, so it takes no memory. It makes the collector allow a quarter of its
	// size in garbage. Without it the heap is so small that nearly every query starts a collection.
	ballast []byte
)

const ballastBytes = 32 << 20

// borrowFiles makes DuckDB read the files of its requests from the gateway.
func borrowFiles(s worker.Settings) (err error) {
	lender, err = worker.Connect(s)
	if err != nil {
		return err
	}
	spillDir = s.SpillDir
	// The ranges that were read count against the query's memory until they are collected.
	debug.SetGCPercent(25)
	ballast = make([]byte, ballastBytes)
	C.frazil_start_borrowing()
	return nil
}

func lentSize(name string) (size int64, ok bool) {
	if request := running.Load(); request != nil {
		size, ok = request.FileSizes[name]
	}
	return size, ok
}

func openFile(fd C.int) *worker.File {
	openMu.RLock()
	defer openMu.RUnlock()
	return openFiles[fd]
}

//export frazilSizeOfPath
func frazilSizeOfPath(path *C.char) C.int64_t {
	size, ok := lentSize(C.GoString(path))
	if !ok {
		return C.FRAZIL_NOT_LENT
	}
	return C.int64_t(size)
}

//export frazilSizeOfFile
func frazilSizeOfFile(fd C.int) C.int64_t {
	f := openFile(fd)
	if f == nil {
		return C.FRAZIL_NOT_LENT
	}
	return C.int64_t(f.Size())
}

//export frazilOpen
func frazilOpen(path *C.char) C.int64_t {
	name := C.GoString(path)
	size, ok := lentSize(name)
	if !ok {
		return C.FRAZIL_NOT_LENT
	}
	if fd, ok := openLocal(running.Load().LocalFiles[name]); ok {
		C.frazil_track(C.int(fd), C.int64_t(size), true)
		return C.int64_t(fd)
	}
	f, err := lender.Open(name, size)
	if err != nil {
		return C.FRAZIL_FAILED
	}
	fd, err := syscall.Open(os.DevNull, syscall.O_WRONLY|syscall.O_CLOEXEC, 0) // so that a plain read fails
	if err != nil {
		f.Close()
		return C.FRAZIL_FAILED
	}
	openMu.Lock()
	defer openMu.Unlock()
	openFiles[C.int(fd)] = f
	C.frazil_track(C.int(fd), C.int64_t(size), false)
	return C.int64_t(fd)
}

// openLocal opens a file without asking the gateway, unless that file has gone or been replaced.
func openLocal(file chunkstore.LocalFile) (fd int, ok bool) {
	if file.Path == "" {
		return 0, false
	}
	fd, err := syscall.Open(file.Path, syscall.O_RDONLY|syscall.O_CLOEXEC, 0)
	if err != nil {
		return 0, false
	}
	var status syscall.Stat_t
	err = syscall.Fstat(fd, &status)
	isSame := err == nil && status.Size == file.Bytes && status.Mtim.Nano() == file.ModifiedNanos
	if !isSame || fd >= C.FRAZIL_TRACKED_FILES {
		_ = syscall.Close(fd)
		return 0, false
	}
	return fd, true
}

//export frazilRead
func frazilRead(fd C.int, buffer unsafe.Pointer, count, offset C.int64_t) C.int64_t {
	f := openFile(fd)
	if f == nil {
		return C.FRAZIL_NOT_LENT
	}
	n, err := f.Read(unsafe.Slice((*byte)(buffer), count), int64(offset))
	if err != nil {
		return C.FRAZIL_FAILED
	}
	return C.int64_t(n)
}

//export frazilForget
func frazilForget(fd C.int) {
	openMu.Lock()
	f := openFiles[fd]
	delete(openFiles, fd)
	openMu.Unlock()
	if f != nil {
		f.Close()
	}
}

//export frazilMaySpill
func frazilMaySpill(count C.int64_t) bool { return disk.HasSpare(spillDir, int64(count)) }
