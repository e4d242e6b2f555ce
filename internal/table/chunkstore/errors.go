package chunkstore

import (
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/failure"
)

// ErrNotReady means that a table cannot be read now, and may be soon. The error that wraps it says why.
var ErrNotReady = failure.New(failure.Unavailable, "not ready")

// ErrNotOwner means that this process does not own a table, and that another may.
var ErrNotOwner = fmt.Errorf("%w: it is moving between nodes", ErrNotReady)

// ErrRemoteUnavailable means that a chunk is not on disk, and that its remote copy cannot be read now.
var ErrRemoteUnavailable = fmt.Errorf("%w: a chunk is not on local disk, and cannot be fetched", ErrNotReady)

// ErrNoChunk means that the store does not have the chunk: it has expired, or never existed.
var ErrNoChunk = errors.New("no such chunk")
