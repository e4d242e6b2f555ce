//go:build !linux && !darwin

package disk

// Space returns zeros on this system, as it does elsewhere for a file system that does not tell its size.
func Space(string) (free, total int64, err error) { return 0, 0, nil }
