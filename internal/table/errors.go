package table

import (
	"fmt"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/table/chunkstore"
)

// These come from the chunk store, which describes them.
var (
	ErrNotReady          = chunkstore.ErrNotReady
	ErrNotOwner          = chunkstore.ErrNotOwner
	ErrRemoteUnavailable = chunkstore.ErrRemoteUnavailable
	ErrNoChunk           = chunkstore.ErrNoChunk
)

// ErrNoTable means that a table was never created, or that its creation did not finish.
var ErrNoTable = failure.New(failure.NotFound, "no such table")

// ErrNoSnapshot means that a snapshot has expired, or never existed.
var ErrNoSnapshot = failure.New(failure.Gone, "no such snapshot")

// ErrErased means that a lease was revoked, because its snapshot has rows that must be erased.
var ErrErased = fmt.Errorf("%w: its files were erased while they were being read, "+
	"to meet erase_within or because a mask changed", ErrNoSnapshot)
