package icebergfeed

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/registry"
	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/feed/kafkafeed"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
)

// These bound the records that an import is tried on.
const (
	sampleRecords = 500
	sampleBytes   = 1 << 20
)

// sample has copies of some of a topic's records: the first that have values, and the tombstones among them.
type sample struct {
	records, tombstones []column.Record
	bytes               int
}

// sampleTopic returns the first records that the table will read. If none
// of those has a value yet, it returns the first that the topic has.
func (f *Feed) sampleTopic(ctx context.Context, topic kafkafeed.TopicState, offsets []int64) (sample, error) {
	from := slices.Clone(topic.Starts)
	for partition := range min(len(from), len(offsets)) {
		from[partition] = max(from[partition], offsets[partition])
	}
	s, err := f.sampleFrom(ctx, topic, from)
	if s.records == nil && err == nil && !slices.Equal(from, topic.Starts) {
		return f.sampleFrom(ctx, topic, topic.Starts)
	}
	return s, err
}

func (f *Feed) sampleFrom(ctx context.Context, topic kafkafeed.TopicState, from []int64) (s sample, _ error) {
	for records, err := range kafkafeed.Replay(ctx, f.topics.Kafka, topic.Topic, from, topic.Ends) {
		if err != nil {
			return sample{}, feed.Faultf(status.Kafka, "%v", err)
		}
		for _, r := range records {
			switch {
			case r.Value != nil:
				s.records = append(s.records, s.keep(r))
			case r.Key != nil && len(s.tombstones) < sampleRecords && s.bytes < sampleBytes/2:
				s.tombstones = append(s.tombstones, s.keep(r))
			}
			if len(s.records) == sampleRecords || s.bytes > sampleBytes {
				return s, nil
			}
		}
	}
	return s, nil
}

// keep returns a copy of a record, and counts its size.
func (s *sample) keep(r column.Record) column.Record {
	r.Key, r.Value, r.Headers = bytes.Clone(r.Key), bytes.Clone(r.Value), slices.Clone(r.Headers)
	for i, h := range r.Headers {
		r.Headers[i] = column.Header{Key: strings.Clone(h.Key), Value: bytes.Clone(h.Value)}
	}
	s.bytes += len(r.Key) + len(r.Value)
	return r
}

// outcome is what some records or rows gave when they were decoded on trial.
type outcome struct {
	state   decode.State
	upserts int
	// keyed are the first of the upserts that have keys.
	keyed []decode.KeyedRow
	// reasons are those of the rejects.
	reasons []string
}

func (o *outcome) add(result *decode.Result) {
	o.state = result.State
	rows := result.Batch.Rows[schema.Upsert]
	o.upserts += rows.Len
	for i := 0; i < rows.Len && len(o.keyed) < sampleRecords; i++ {
		if keys := rows.System(schema.KeyID).(*array.String); keys.IsValid(i) {
			o.keyed = append(o.keyed, decode.KeyedRow{Key: []byte(keys.Value(i)), Row: rows.AppendRow(nil, i).Clone()})
		}
	}
	rejects := result.Batch.Rows[schema.Reject]
	for i := range rejects.Len {
		o.reasons = append(o.reasons, string(rejects.AppendRow(nil, i).Field("reason")[0].Bytes))
	}
}

// tryRecords decodes records as if none of their keys had a row.
func tryRecords(ctx context.Context, d *decode.Decoder, from decode.State, records []column.Record) (outcome, error) {
	noRows := func(keys [][]byte, _ []string) ([]column.Value, error) { return make([]column.Value, len(keys)), nil }
	o := outcome{state: from}
	for len(records) > 0 {
		result, err := d.Decode(ctx, o.state, records, noRows)
		if err != nil {
			return o, explainDecodeError(err)
		}
		o.add(&result)
		records = records[result.Consumed():]
	}
	return o, nil
}

func tryRows(ctx context.Context, d *decode.Decoder, rows []decode.Row) (outcome, error) {
	o := outcome{state: decode.State{Schema: schema.New()}}
	for len(rows) > 0 {
		result, err := d.DecodeRows(ctx, o.state, rows)
		if err != nil {
			return o, explainDecodeError(err)
		}
		o.add(&result)
		rows = rows[result.Records:]
	}
	return o, nil
}

// explainDecodeError turns an error of the decoder into a fault. It returns any other error as it is.
func explainDecodeError(err error) error {
	bad, isBad := errors.AsType[*decode.RejectError](err)
	unfit, isUnfit := errors.AsType[*decode.SettingsError](err)
	switch {
	case isBad:
		return feed.Faultf(status.BadRecord, "imported row %d is bad, because %s. "+
			"Change the table's settings to take it, or set on_error: reject", bad.Offset, bad.Reason)
	case isUnfit && unfit.Partition == column.ImportedPartition:
		return feed.Faultf(status.Settings, "the table's settings cannot carry imported row %d: %s",
			unfit.Offset, unfit.Reason)
	case isUnfit:
		return feed.Faultf(status.Settings, "%s", kafkafeed.DescribeSettingsError(unfit))
	case errors.Is(err, registry.ErrUnavailable):
		return feed.Faultf(status.Registry, "%v", err)
	default:
		return err
	}
}
