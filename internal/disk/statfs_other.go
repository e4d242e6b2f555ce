//go:build !linux && !darwin

package disk

import "errors"

// Space cannot tell the room of a file system on this system.
func Space(string) (free, total int64, err error) { return 0, 0, errors.ErrUnsupported }
