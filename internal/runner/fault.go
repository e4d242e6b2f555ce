package runner

import (
	"errors"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// classify returns the fault that the status shows for an error which has stopped a table.
func classify(err error) *feed.Fault {
	if fault, ok := errors.AsType[*feed.Fault](err); ok {
		return fault
	}
	_, hasNoRoom := errors.AsType[*table.NoRoomError](err)
	switch {
	case hasNoRoom:
		return feed.Faultf(status.DiskFull, "there is no room to rewrite the table: %v", err)
	case errors.Is(err, table.ErrRemoteUnavailable):
		return feed.Faultf(status.NoLake, "%v", err)
	case disk.IsFull(err):
		return feed.Faultf(status.DiskFull, "the disk is full: ingest goes on by itself when there is room. "+
			"Files that tables have replaced stay for their history (%v)", err)
	case errors.Is(err, chunk.ErrDamaged):
		return feed.Faultf(status.Damaged, "%v", err)
	default:
		return feed.Faultf(status.Failure, "%v", err)
	}
}

func isPaused(fault *feed.Fault) bool { return fault != nil && fault.State() == status.Paused }

// isOutage reports whether the error says that the system which holds the source does not answer.
func isOutage(err error) bool {
	fault, ok := errors.AsType[*feed.Fault](err)
	return ok && fault.IsOutage
}

// isDamage reports whether the error is the fault of a table with a damaged file.
func isDamage(err error) bool {
	fault, ok := errors.AsType[*feed.Fault](err)
	return ok && fault.Cause == status.Damaged
}
