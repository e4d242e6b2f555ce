package kafka

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/column"
)

// A run is the unit of parallel decoding.
const (
	runRecords = 4096
	// RunBytes is about the most that a run holds, unless one record is larger.
	RunBytes = 2 << 20
	// recordBytes is about what a record costs in memory besides its contents.
	recordBytes = 256
)

var decompressor = kgo.DefaultDecompressor()

// parse turns the answers for one topic into runs. It returns those that came
// before an error too.
func parse(asked []kmsg.FetchRequestTopicPartition, answers []kmsg.FetchResponseTopicPartition) (runs []Run, err error) {
	var run Run
	for i := 0; i < len(answers) && err == nil; i++ {
		answer := &answers[i]
		if answer.ErrorCode == 0 && len(answer.RecordBatches) == 0 {
			continue
		}
		at := slices.IndexFunc(asked, func(p kmsg.FetchRequestTopicPartition) bool { return p.Partition == answer.Partition })
		if at < 0 {
			continue
		}
		from := asked[at].FetchOffset
		options := kgo.ProcessFetchPartitionOpts{Offset: from, IsolationLevel: kgo.ReadCommitted()}
		fetched, next := kgo.ProcessFetchPartition(options, answer, decompressor, nil)
		if fetched.Err != nil {
			err = fmt.Errorf("partition %d at offset %d: %w", answer.Partition, from, fetched.Err)
			break
		}
		reach := func(offset int64, epoch int32) {
			run.Reached = append(run.Reached, Reached{answer.Partition, Position{offset, epoch}, answer.LastStableOffset})
		}
		for n, r := range fetched.Records {
			if len(run.Records) == cap(run.Records) {
				run.Records = slices.Grow(run.Records, min(len(fetched.Records)-n, runRecords-len(run.Records)))
			}
			run.add(r, answer.Partition)
			if len(run.Records) == runRecords || run.bytes >= RunBytes {
				reach(r.Offset+1, r.LeaderEpoch)
				runs, run = append(runs, run), Run{}
			}
		}
		if next > from {
			reach(next, epochBefore(answer.RecordBatches, next))
		}
	}
	if len(run.Reached) > 0 {
		runs = append(runs, run)
	}
	return runs, err
}

func (run *Run) add(r *kgo.Record, partition int32) {
	record := column.Record{
		Key: r.Key, Value: r.Value, Partition: partition, Offset: r.Offset, TimestampMillis: r.Timestamp.UnixMilli(),
	}
	run.bytes += recordBytes + len(r.Key) + len(r.Value)
	if len(r.Headers) > 0 {
		record.Headers = make([]column.Header, len(r.Headers))
		for i, h := range r.Headers {
			record.Headers[i] = column.Header(h)
			run.bytes += len(h.Key) + len(h.Value)
		}
	}
	run.Records = append(run.Records, record)
}

// epochBefore returns the leader epoch of the last batch that starts before the
// offset. The last record will not do: an aborted batch may follow it.
func epochBefore(batches []byte, offset int64) int32 {
	// A batch starts with its first offset, its length from there on, its leader
	// epoch, and the version of its format.
	const lengthAt, epochAt, versionAt = 8, 12, 16
	epoch := int32(-1)
	for len(batches) > versionAt && int64(binary.BigEndian.Uint64(batches)) < offset {
		end := epochAt + int(binary.BigEndian.Uint32(batches[lengthAt:]))
		if end > len(batches) {
			break
		}
		if batches[versionAt] >= 2 {
			epoch = int32(binary.BigEndian.Uint32(batches[epochAt:]))
		}
		batches = batches[end:]
	}
	return epoch
}
