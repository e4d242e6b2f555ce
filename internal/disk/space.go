package disk

import "syscall"

// maxReserveBytes is the most that HasSpare keeps back: enough for a few merges of the largest chunks.
const maxReserveBytes = 1 << 30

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

// HasSpare reports whether a reader may write so many bytes to the file system
// that holds path, and still leave ingest a tenth of it, or 1 GiB if that is less.
// It is true if the file system does not tell its size.
func HasSpare(path string, bytes int64) bool {
	free, total, err := Space(path)
	return err != nil || total == 0 || free-bytes >= min(total/10, maxReserveBytes)
}
