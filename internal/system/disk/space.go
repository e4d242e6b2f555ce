package disk

// maxReserveBytes is the most that HasSpare keeps back: enough for a few compactions of the largest chunks.
const maxReserveBytes = 1 << 30

// HasSpare reports whether a reader may write so many bytes to the file system
// that holds path, and still leave ingest a tenth of it, or 1 GiB if that is less.
// It is true if the file system does not tell its size.
func HasSpare(path string, bytes int64) bool {
	free, total, err := Space(path)
	return err != nil || total == 0 || free-bytes >= min(total/10, maxReserveBytes)
}
