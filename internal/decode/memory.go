package decode

import (
	"context"
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// A record's size says little about the memory that it takes: two bytes of JSON become a node of 72 bytes, and in
// Avro a node may take no bytes at all. So each record is metered while it is read. A call of Decode starts with a
// small allowance for a record. When a record needs more, the call draws that from the pool that all tables share
// and reads the record again. A record that needs more than the whole pool is a reject, so whether it is one
// depends on the record and the settings, and never on how busy the gateway is.
const (
	freeAllowance = 1 << 20
	// defaultPoolBytes is the pool of the default memory_limit.
	defaultPoolBytes = 512 << 20

	// These costs cover every copy that is held at one time, from the record to its Parquet page,
	// and from that back to a row. A slice that grows is held twice for a moment.
	nodeBytes  = 72
	valueBytes = 2*nodeBytes + cellBytes
	// copyBytes is added to a value's cost for each step that copies the row, such as type overrides.
	copyBytes = 3 * nodeBytes / 2
	// cellBytes is for one value of a column, even a null, with its Parquet levels.
	cellBytes = 48
	textBytes = 8
	// A key is encoded again, at worst in hexadecimal, and is stored beside its fields.
	keyCopies = 3
	// typeBytes is for a field whose type is being inferred.
	typeBytes = 1 << 10

	// A batch may take this fraction of the pool's size. A batch that is decoded ahead is also kept
	// in proportion to its records, since that is what its caller has budgeted for.
	batchesPerPool  = 16
	aheadExpansion  = 8
	aheadSpareBytes = 512 << 10
	// Working on a record takes at least this many times the memory that its row takes in a batch.
	workPerBatchByte = 4
)

// allowance is the memory of one call of Decode.
type allowance struct {
	pool *memory.Pool
	// held is what has been drawn from the pool.
	held int
	// most is the most that a record may take in this call, and batch what all its rows may.
	most, batch int
}

func newAllowance(pool *memory.Pool, records []column.Record, ahead bool) allowance {
	a := allowance{pool: pool, most: int(pool.Size()), batch: int(pool.Size() / batchesPerPool)}
	if ahead {
		raw := 0
		for i := range records {
			raw += len(records[i].Key) + len(records[i].Value)
		}
		a.batch = min(a.batch, aheadExpansion*raw+aheadSpareBytes)
		a.most = min(a.most, max(workPerBatchByte*a.batch, freeAllowance))
	}
	return a
}

// limit returns what a record may take now.
func (a *allowance) limit() int { return min(max(a.held, freeAllowance), a.most) }

// raise waits for a higher limit: at least so many bytes, unless that is more than a.most. It first gives back what
// it holds, or two calls could wait for each other.
func (a *allowance) raise(ctx context.Context, bytes int) error {
	next := min(max(4*a.limit(), 2*bytes), a.most)
	a.release()
	if err := a.pool.Take(ctx, int64(next)); err != nil {
		return fmt.Errorf("wait for memory to decode a large record: %w", err)
	}
	a.held = next
	return nil
}

func (a *allowance) release() {
	a.pool.Give(int64(a.held))
	a.held = 0
}

func (c *call) newMeter() plan.Meter {
	copies := 0
	if c.overrides != nil {
		copies++
	}
	if c.masks != nil {
		copies++
	}
	if c.options.MergesRows() {
		copies += 2 // the merged row, and the one that is kept for the key's next record
	}
	return plan.Meter{Limit: c.memory.limit(), ValueBytes: valueBytes + copies*copyBytes, TextBytes: textBytes}
}

// rawCost returns what it takes to store a record's bytes.
func rawCost(rec *column.Record) int {
	bytes := textBytes * (keyCopies*len(rec.Key) + len(rec.Value))
	for i := range rec.Headers {
		bytes += valueBytes + textBytes*(len(rec.Headers[i].Key)+len(rec.Headers[i].Value))
	}
	return bytes
}

// tooLarge returns the reason for a record of so many bytes that needs more than the whole pool.
func (c *call) tooLarge(bytes int) error {
	return fmt.Errorf("the record has %d bytes, and decoding it would take more than the %s that memory_limit "+
		"allows for one record: raise memory_limit and run `frazil rebuild`, or send smaller records",
		bytes, byteSize(int(c.options.Memory.Size())))
}

// keptRawBytes is what a reject keeps of a key or a value that is too large to store.
const keptRawBytes = 64 << 10

// trimReject returns as much of a rejected record and its canonical key as memory_limit lets the
// table store, and a note for the reason if that is not all.
func trimReject(rec *column.Record, key []byte, poolBytes int64) (_ *column.Record, _ []byte, note string) {
	switch {
	case rec.OversizeBytes > 0:
		return rec, key, column.CutReason + "value and its headers are left out"
	case int64(rawCost(rec)) <= poolBytes:
		return rec, key, ""
	}
	cut := *rec
	cut.Key, cut.Value = rec.Key[:min(len(rec.Key), keptRawBytes)], rec.Value[:min(len(rec.Value), keptRawBytes)]
	cut.Headers = nil
	if len(rec.Key) > keptRawBytes {
		key = nil
	}
	return &cut, key, column.CutReason + "key and value are cut to 64 KiB and its headers are left out"
}
