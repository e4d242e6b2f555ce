package kafka

import (
	"encoding/binary"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// piece is whole batches of one partition, as they were fetched. They stay
// compressed while they wait, since a megabyte of them may stand for hundreds.
type piece struct {
	kmsg.FetchResponseTopicPartition
	from int64 // the first offset that is wanted
}

// batch is a record batch, or a message set's entry from before Kafka 0.11.
type batch []byte

// Where a batch's header has its fields. It starts with its first offset. Only
// the length and the version are in the same place in every version.
const (
	lengthAt, epochAt, versionAt   = 8, 12, 16
	flagsAt, lastDeltaAt           = 22, 23
	producerAt, headerBytes        = 43, 61
	controlFlag, firstBatchVersion = 0x20, 2
)

// firstBatch returns the batch that data starts with, or nil if it is cut short.
func firstBatch(data []byte) batch {
	if len(data) <= versionAt {
		return nil
	}
	// A length that is too small is damage, which reading the batch reports.
	if end := max(epochAt+int(binary.BigEndian.Uint32(data[lengthAt:])), versionAt+1); end <= len(data) {
		return data[:end]
	}
	return nil
}

func (b batch) hasHeader() bool { return b[versionAt] >= firstBatchVersion && len(b) >= headerBytes }

// end returns the position after the batch, even if compaction has taken its last records.
func (b batch) end() Position {
	last := int64(binary.BigEndian.Uint64(b))
	if !b.hasHeader() {
		return Position{last + 1, -1}
	}
	return Position{last + int64(binary.BigEndian.Uint32(b[lastDeltaAt:])) + 1, int32(binary.BigEndian.Uint32(b[epochAt:]))}
}

// newPiece returns the answer's whole batches, and the offset after them.
func newPiece(answer kmsg.FetchResponseTopicPartition, from int64) (p piece, next int64) {
	whole, next := 0, from
	for b := firstBatch(answer.RecordBatches); b != nil; b = firstBatch(answer.RecordBatches[whole:]) {
		whole, next = whole+len(b), max(next, b.end().Offset)
	}
	// A copy, or a small piece would keep all that was fetched with it.
	answer.RecordBatches = slices.Clone(answer.RecordBatches[:whole])
	return piece{answer, from}, next
}

// next takes the first batch, as an answer of its own.
func (p *piece) next() kmsg.FetchResponseTopicPartition {
	b, one := firstBatch(p.RecordBatches), p.FetchResponseTopicPartition
	one.RecordBatches, p.RecordBatches = b, p.RecordBatches[len(b):]
	one.AbortedTransactions = nil
	if len(p.AbortedTransactions) == 0 || !b.hasHeader() {
		return one
	}
	producer, end := int64(binary.BigEndian.Uint64(b[producerAt:])), b.end().Offset
	at := slices.IndexFunc(p.AbortedTransactions, func(t kmsg.FetchResponseTopicPartitionAbortedTransaction) bool {
		return t.ProducerID == producer && t.FirstOffset < end
	})
	switch {
	case at < 0:
	case b[flagsAt]&controlFlag != 0: // the marker that ends it
		p.AbortedTransactions = slices.Delete(p.AbortedTransactions, at, at+1)
	default:
		one.AbortedTransactions = p.AbortedTransactions[at : at+1]
	}
	return one
}
