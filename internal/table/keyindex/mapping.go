//go:build linux || darwin

package keyindex

import (
	"golang.org/x/sys/unix"

	"github.com/frazil-io/frazil/internal/system/disk"
)

// mapFile maps the start of a file, so that a probe needs no system call. It returns nil if it cannot.
func mapFile(file disk.ReadFile, bytes int) []byte {
	described, ok := file.(interface{ Fd() uintptr })
	if !ok {
		return nil
	}
	mapped, err := unix.Mmap(int(described.Fd()), 0, bytes, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil
	}
	// Reading ahead would push the bloom filters of a large index out of memory.
	_ = unix.Madvise(mapped, unix.MADV_RANDOM)
	return mapped
}

func unmap(mapped []byte) {
	_ = unix.Munmap(mapped) // fails only for an address that is not mapped
}
