package memory

import (
	"io"
	"os"
	"unsafe"

	"github.com/edsrzf/mmap-go"
)

// Arena holds large arrays outside the heap, because inside it the garbage collector
// would let an equal amount of garbage gather. Past its budget it maps them to files,
// which the system pages in and out as memory allows. A nil Arena uses the heap.
type Arena struct {
	budget *Budget
	bytes  int64
	dir    string
}

// NewArena returns an arena of so many bytes, which keeps any more in dir.
func NewArena(bytes int64, dir string) *Arena { return &Arena{NewBudget(bytes), bytes, dir} }

// HasRoom reports whether a quarter of the budget would be free after so many more bytes were taken.
func (a *Arena) HasRoom(bytes int) bool {
	return a == nil || a.budget.free.Load()-int64(bytes) >= a.bytes/4
}

// IsCrowded reports whether less than a quarter of the budget is free.
func (a *Arena) IsCrowded() bool { return !a.HasRoom(0) }

// A process may have only some 65,000 mappings, so small arrays get none.
const (
	minMappedBytes = 256 << 10
	minFileBytes   = 32 << 10
)

// Array is zeroed memory that is good until Free.
type Array[T any] struct {
	Items []T
	// InFile is set if the array was over the budget.
	InFile bool

	mapping mmap.MMap
	budget  *Budget
	taken   int
}

// Make returns an array of n items, which must hold no pointers. If a mapping
// cannot be had, as on a full disk, it uses the heap: going over the limit
// is better than stopping the table.
func Make[T any](arena *Arena, n int) (a Array[T]) {
	switch bytes := n * int(unsafe.Sizeof(*new(T))); {
	case arena == nil:
	case arena.budget.Take(bytes):
		a.budget, a.taken = arena.budget, bytes
		if bytes >= minMappedBytes {
			a.mapping, _ = mmap.MapRegion(nil, bytes, mmap.COPY, mmap.ANON, 0)
		}
	case bytes >= minFileBytes:
		a.mapping, _ = arena.mapFile(bytes)
		a.InFile = a.mapping != nil
	}
	if a.mapping == nil {
		a.Items = make([]T, n)
	} else {
		a.Items = unsafe.Slice((*T)(unsafe.Pointer(&a.mapping[0])), n)
	}
	return a
}

// mapFile maps a file that has no name, so that no crash can leave it behind.
func (a *Arena) mapFile(bytes int) (mmap.MMap, error) {
	f, err := os.CreateTemp(a.dir, "index-")
	if err != nil {
		return nil, err
	}
	defer f.Close()
	if err := os.Remove(f.Name()); err != nil {
		return nil, err
	}
	// A write to a hole on a full disk would kill the process, so leave none.
	if _, err := io.CopyN(f, zeros{}, int64(bytes)); err != nil {
		return nil, err
	}
	return mmap.Map(f, mmap.RDWR, 0)
}

type zeros struct{}

func (zeros) Read(p []byte) (int, error) {
	clear(p)
	return len(p), nil
}

// Free gives the memory back, and leaves the array empty.
func (a *Array[T]) Free() {
	if a.mapping != nil {
		_ = a.mapping.Unmap() // fails only for an address that is not mapped
	}
	a.budget.Give(a.taken)
	*a = Array[T]{}
}
