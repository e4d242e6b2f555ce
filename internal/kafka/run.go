package kafka

import (
	"encoding/binary"
	"fmt"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/internal/column"
)

// A run ends with the batch that takes it past either of these.
const (
	runRecords = 4096
	// RunBytes is about what a full run holds.
	RunBytes = 1 << 20
)

// Run is a run of a topic's committed records, each partition's in offset
// order. It is the unit of parallel decoding.
type Run struct {
	Records []column.Record
	// Reached says where partitions stand after the run. That may be far past
	// their last records, because compaction, aborted transactions and their
	// markers all leave gaps.
	Reached []Reached
	// Compacted is set if the run passes an offset that the log no longer holds.
	// Markers and aborted records that are in the log do not set it.
	Compacted bool

	bytes        int
	buffers      buffers
	decompressor kgo.Decompressor
}

// Reached is where a partition stands, and how far it went at the time.
type Reached struct {
	Partition int32
	Position  Position
	StableEnd int64
}

var runs = sync.Pool{New: func() any {
	run := &Run{buffers: buffers{text: make([]byte, 0, 2*RunBytes)}}
	run.decompressor = kgo.DefaultDecompressor(&run.buffers)
	return run
}}

// Release lets a later run use the memory of this one, and of its records.
func (run *Run) Release() {
	clear(run.Records)
	clear(run.buffers.records)
	run.Records, run.Reached, run.bytes, run.buffers.text = run.Records[:0], run.Reached[:0], 0, run.buffers.text[:0]
	run.Compacted = false
	runs.Put(run)
}

// Bytes returns about how much memory the run's records hold.
func (run *Run) Bytes() int { return run.bytes }

func (run *Run) full() bool { return len(run.Records) >= runRecords || run.bytes >= RunBytes }

// read adds the piece's first batch.
func (run *Run) read(p *piece) error {
	one := p.next()
	options := kgo.ProcessFetchPartitionOpts{Offset: p.from, IsolationLevel: kgo.ReadCommitted(), Pools: []kgo.Pool{&run.buffers}}
	fetched, next := kgo.ProcessFetchPartition(options, &one, run.decompressor, run.buffers.keep)
	end := batch(one.RecordBatches).end()
	if fetched.Err == nil && next < end.Offset {
		fetched.Err = errIncomplete
	}
	if fetched.Err != nil {
		return fmt.Errorf("partition %d at offset %d: %w", p.Partition, p.from, fetched.Err)
	}
	b := batch(one.RecordBatches)
	first := int64(binary.BigEndian.Uint64(b))
	if !b.hasHeader() || first > p.from || int64(binary.BigEndian.Uint32(b[headerBytes-4:])) < end.Offset-first {
		run.Compacted = true
	}
	for _, r := range fetched.Records {
		run.add(r, p.Partition)
	}
	if last := len(run.Reached) - 1; next > p.from {
		if last >= 0 && run.Reached[last].Partition == p.Partition {
			run.Reached = run.Reached[:last]
		}
		p.from, run.Reached = next, append(run.Reached, Reached{p.Partition, end, p.LastStableOffset})
	}
	return nil
}

func (run *Run) add(r *kgo.Record, partition int32) {
	record := column.Record{
		Key: r.Key, Value: r.Value, Partition: partition, Offset: r.Offset, TimestampMillis: r.Timestamp.UnixMilli(),
	}
	run.bytes += len(r.Key) + len(r.Value)
	if len(r.Headers) > 0 {
		record.Headers = make([]column.Header, len(r.Headers))
		for i, h := range r.Headers {
			record.Headers[i] = column.Header(h)
			run.bytes += len(h.Key) + len(h.Value)
		}
	}
	run.Records = append(run.Records, record)
}

// buffers is the library's pools for one run. The run copies each batch's
// records at once, and keeps the bytes that they point into until its release.
type buffers struct {
	text    []byte
	records []kgo.Record
}

// GetDecompressBytes offers the room that is left. A batch that needs more gets its own.
func (b *buffers) GetDecompressBytes([]byte, kgo.CompressionCodecType) []byte {
	return b.text[len(b.text):]
}

func (b *buffers) keep(m kgo.FetchBatchMetrics) {
	if m.CompressionType != 0 {
		b.text = b.text[:min(len(b.text)+m.UncompressedBytes, cap(b.text))]
	}
}

func (b *buffers) GetRecords(n int) []kgo.Record {
	clear(b.records)
	b.records = append(b.records[:0], make([]kgo.Record, n)...)
	return b.records
}

func (*buffers) PutDecompressBytes([]byte) {}
func (*buffers) PutRecords([]kgo.Record)   {}
