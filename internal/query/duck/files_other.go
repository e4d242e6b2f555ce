//go:build cgo && !linux

package duck

import (
	"errors"

	"github.com/frazil-io/frazil/internal/query/worker"
)

// borrowFiles needs a linker that can wrap functions. Without one, the gateway links the files instead.
func borrowFiles(worker.Settings) error { return errors.ErrUnsupported }
