package ingest

import (
	"errors"
	"fmt"
	"syscall"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/registry"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// fault is why a table has stopped, in words that say what to do.
type fault struct {
	cause   status.Cause
	message string
}

func faultf(cause status.Cause, format string, args ...any) *fault {
	return &fault{cause, fmt.Sprintf(format, args...)}
}

func (f *fault) Error() string { return f.message }

func (f *fault) state() status.State {
	switch f.cause {
	case status.Kafka, status.Registry, status.NoLake, status.Blocked:
		return status.Waiting
	default:
		return status.Paused
	}
}

func kafkaFault(err error) *fault {
	if errors.Is(err, kafka.ErrDenied) {
		return faultf(status.Denied, "%v", err)
	}
	return faultf(status.Kafka, "%v", err)
}

func classify(err error) *fault {
	if known, ok := errors.AsType[*fault](err); ok {
		return known
	}
	if bad, ok := errors.AsType[*decode.RejectError](err); ok {
		return faultf(status.BadRecord, "the record at offset %d of partition %d does not decode: %s. "+
			"Change the table's settings to read it, or set on_error: reject", bad.Offset, bad.Partition, bad.Reason)
	}
	if uncarried, ok := errors.AsType[*decode.SettingsError](err); ok {
		return faultf(status.Settings, "%s", describeUncarried(uncarried))
	}
	if _, ok := errors.AsType[*table.NoRoomError](err); ok {
		return faultf(status.DiskFull, "there is no room to rewrite the table for a wider column: %v", err)
	}
	switch {
	case errors.Is(err, registry.ErrUnavailable):
		return faultf(status.Registry, "%v", err)
	case errors.Is(err, table.ErrRemoteUnavailable):
		return faultf(status.NoLake, "%v", err)
	case errors.Is(err, syscall.ENOSPC), errors.Is(err, syscall.EDQUOT):
		return faultf(status.DiskFull, "the disk is full: ingest goes on by itself when there is room. "+
			"Files that tables have replaced stay for their history (%v)", err)
	case errors.Is(err, chunk.ErrDamaged):
		return faultf(status.Damaged, "%v", err)
	default:
		return faultf(status.Failure, "%v", err)
	}
}

func describeUncarried(e *decode.SettingsError) string {
	return fmt.Sprintf("the table's settings cannot carry the record at offset %d of partition %d: %s", e.Offset, e.Partition, e.Reason)
}
