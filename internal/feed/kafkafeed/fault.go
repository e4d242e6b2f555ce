package kafkafeed

import (
	"errors"
	"fmt"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/registry"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/status"
)

func kafkaFault(err error) *feed.Fault {
	if errors.Is(err, kafka.ErrDenied) {
		return feed.Faultf(status.Denied, "%v", err)
	}
	return feed.Faultf(status.Kafka, "%v", err)
}

// explainDecodeError turns an error of the decoder into a fault. It returns any other error as it is.
func explainDecodeError(err error) error {
	if bad, ok := errors.AsType[*decode.RejectError](err); ok {
		return feed.Faultf(status.BadRecord, "the record at offset %d of partition %d does not decode: %s. "+
			"Change the table's settings to read it, or set on_error: reject", bad.Offset, bad.Partition, bad.Reason)
	}
	if unfit, ok := errors.AsType[*decode.SettingsError](err); ok {
		return feed.Faultf(status.Settings, "%s", DescribeSettingsError(unfit))
	}
	if errors.Is(err, registry.ErrUnavailable) {
		return feed.Faultf(status.Registry, "%v", err)
	}
	return err
}

// DescribeSettingsError says which record a table's settings cannot store, and why.
func DescribeSettingsError(e *decode.SettingsError) string {
	return fmt.Sprintf("the table's settings cannot carry the record at offset %d of partition %d: %s",
		e.Offset, e.Partition, e.Reason)
}
