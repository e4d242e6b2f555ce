//go:build linux || darwin

package disk

import "syscall"

// Space returns the bytes that an ordinary user can still write to the file
// system that holds path, and the size of that file system.
func Space(path string) (free, total int64, err error) {
	var stat syscall.Statfs_t
	if err := syscall.Statfs(path, &stat); err != nil {
		return 0, 0, err
	}
	blockBytes := uint64(stat.Bsize)
	return int64(stat.Bavail * blockBytes), int64(stat.Blocks * blockBytes), nil
}
