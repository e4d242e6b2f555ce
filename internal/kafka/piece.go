package kafka

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type abortedTransaction = kmsg.FetchResponseTopicPartitionAbortedTransaction

// piece is whole batches of one partition, as they were fetched. They stay
// compressed while they wait, since a megabyte of them may stand for hundreds.
type piece struct {
	partition int32
	stableEnd int64
	bytes     int // of all its batches, which are one allocation

	from    int64        // the first offset that has not been read
	batches []byte       // the first may be partly read
	reader  *batchReader // of the first batch, or nil
	// gapEnd is set in a piece with no batches, which stands for offsets that hold no records.
	gapEnd *Position

	aborted  []abortedTransaction // that start later, by first offset
	aborting map[int64]bool       // the producers whose current transaction was aborted
}

// newPiece returns the answer's whole batches, and the offset after them.
func newPiece(answer kmsg.FetchResponseTopicPartition, from int64) (p *piece, next int64) {
	whole := 0
	next = from
	for b := firstBatch(answer.RecordBatches); b != nil; b = firstBatch(answer.RecordBatches[whole:]) {
		whole += len(b)
		next = max(next, b.end().Offset)
	}
	// Kafka sends them in order, and Redpanda does not.
	slices.SortFunc(answer.AbortedTransactions, func(a, b abortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	return &piece{
		partition: answer.Partition, bytes: whole, from: from,
		batches: answer.RecordBatches[:whole], aborted: answer.AbortedTransactions,
	}, next
}

func (p *piece) finished() bool { return len(p.batches) == 0 && p.gapEnd == nil }

// read adds records of the first batch to the run, until the batch ends or the run is full.
func (p *piece) read(run *Run, maxRecordBytes int) error {
	if p.gapEnd != nil {
		run.Compacted = true
		run.setReached(Reached{p.partition, *p.gapEnd, p.stableEnd})
		p.gapEnd = nil
		return nil
	}
	b := firstBatch(p.batches)
	before := p.from
	err := p.readBatch(run, b, maxRecordBytes)
	p.noteReached(run, b, before)
	if err != nil {
		return fmt.Errorf("partition %d at offset %d: %w", p.partition, p.from, err)
	}
	return nil
}

// tryReadWhole is read, if all of the first batch is intact and fits in the run. Otherwise it reports false.
func (p *piece) tryReadWhole(run *Run, maxRecordBytes int) bool {
	b, before := firstBatch(p.batches), p.from
	if b.check() != nil || !p.skipOrReadWhole(run, b, maxRecordBytes) {
		return false
	}
	p.finishBatch(run, b)
	p.noteReached(run, b, before)
	return true
}

func (p *piece) noteReached(run *Run, b batch, before int64) {
	if p.from > before {
		run.setReached(Reached{p.partition, Position{p.from, b.end().LeaderEpoch}, p.stableEnd})
	}
}

func (p *piece) readBatch(run *Run, b batch, maxRecordBytes int) error {
	if p.reader == nil {
		if err := b.check(); err != nil {
			return err
		}
		if !p.skipOrReadWhole(run, b, maxRecordBytes) {
			p.reader = openBatch(b, maxRecordBytes)
		}
	}
	if p.reader != nil {
		for !p.reader.done() {
			if run.isFull() {
				return nil
			}
			p.readRecord(run)
		}
		err := p.reader.in.err
		run.noteExpansion(len(b), p.reader.in.taken)
		p.closeReader()
		if err != nil {
			return err
		}
	}
	p.finishBatch(run, b)
	return nil
}

// skipOrReadWhole reports whether a checked batch needs no reader: it has no records to give, or has given them all.
func (p *piece) skipOrReadWhole(run *Run, b batch, maxRecordBytes int) bool {
	isCommitted := p.holdsCommittedRecords(b)
	switch {
	case b.end().Offset <= p.from:
		return true
	case isCommitted:
		return p.readWhole(run, b, maxRecordBytes)
	default:
		run.Compacted = run.Compacted || b.int64At(0) > p.from || b.hasHoles()
		p.from = b.end().Offset
		return true
	}
}

func (p *piece) finishBatch(run *Run, b batch) {
	if end := b.end().Offset; end > p.from {
		run.Compacted = true
		p.from = end
	}
	p.batches = p.batches[len(b):]
}

func (p *piece) readRecord(run *Run) {
	record, ok := p.reader.next(run, p.from)
	if !ok {
		return
	}
	record.Partition = p.partition
	run.add(record)
	run.Compacted = run.Compacted || record.Offset > p.from
	p.from = record.Offset + 1
}

// closeReader frees the decompressor. A batch that was half read is read from its start again.
func (p *piece) closeReader() {
	if p.reader != nil {
		p.reader.close()
		p.reader = nil
	}
}

// holdsCommittedRecords reports whether the batch is neither a marker nor aborted.
// It must be called for every batch, in order.
func (p *piece) holdsCommittedRecords(b batch) bool {
	if !b.hasHeader() {
		return true
	}
	for len(p.aborted) > 0 && p.aborted[0].FirstOffset < b.end().Offset {
		if p.aborting == nil {
			p.aborting = map[int64]bool{}
		}
		p.aborting[p.aborted[0].ProducerID] = true
		p.aborted = p.aborted[1:]
	}
	producer := b.int64At(producerAt)
	if b.attributes()&controlBit != 0 {
		delete(p.aborting, producer)
		return false
	}
	return b.attributes()&transactionalBit == 0 || !p.aborting[producer]
}
