package kafka

import (
	"math"
	"unsafe"

	"github.com/frazil-io/frazil/internal/column"
)

const (
	// maxOversizeKeyBytes is the longest key that is kept of a record that is too large to hold.
	maxOversizeKeyBytes = 64 << 10
	// What a record and a header take in memory, apart from the bytes that they point to.
	recordBytes = int(unsafe.Sizeof(column.Record{}))
	headerBytes = int(unsafe.Sizeof(column.Header{}))
)

// batchReader reads a batch's records one at a time.
//
// The library's reader holds all of a batch at once, however far it expands, and
// turns timestamps into nanoseconds, which not all of them fit.
type batchReader struct {
	batch          batch
	decompressor   *decompressor
	in             input
	maxRecordBytes int

	recordsLeft int   // in version 2
	baseOffset  int64 // what the records' offsets are relative to
	recordEnd   int   // where in the input the current record ends
}

// openBatch returns a reader of a batch that has been checked. It must be closed.
func openBatch(b batch, maxRecordBytes int) *batchReader {
	r := &batchReader{batch: b, maxRecordBytes: maxRecordBytes}
	r.rewind()
	switch {
	case b.hasHeader():
		r.recordsLeft = int(b.int32At(recordCountAt))
		r.baseOffset = b.int64At(0)
	case b.version() == 1 && r.decompressor != nil:
		// The wrapper has the true offset of the last message, and the messages have relative ones.
		var last int64
		for !r.in.atEnd() {
			last = r.in.fixed(8)
			r.in.skip(int(r.in.fixed(4)))
		}
		r.baseOffset = b.int64At(0) - last
		if r.baseOffset < 0 {
			r.in.failDamaged("it has more messages than offsets")
		}
		if r.in.err == nil {
			r.rewind()
		}
	}
	return r
}

func (r *batchReader) rewind() {
	r.close()
	payload, err := r.batch.payload()
	r.in = input{unread: payload, err: err}
	codec := r.batch.attributes() & codecBits
	// A batch that log compaction has emptied may name a codec, and have no bytes.
	if codec == 0 || len(payload) == 0 {
		return
	}
	r.decompressor = decompressors.Get().(*decompressor)
	r.in = input{buffer: r.decompressor.buffer}
	r.in.more, err = r.decompressor.open(codec, payload, max(r.maxRecordBytes, minHistoryBytes))
	if err != nil {
		r.in.fail(err)
	}
}

func (r *batchReader) close() {
	if r.decompressor != nil {
		r.decompressor.release()
		r.decompressor = nil
	}
}

// done reports whether every record has been read, or reading has failed.
func (r *batchReader) done() bool {
	switch {
	case r.in.err != nil:
		return true
	case !r.batch.hasHeader():
		return r.in.atEnd()
	case r.recordsLeft == 0 && !r.in.atEnd():
		r.in.failDamaged("it has more records than it says")
	}
	return r.recordsLeft == 0
}

// next reads a record into the run's memory. It reports false for one that lies
// before the offset from, and after an error.
func (r *batchReader) next(run *Run, from int64) (column.Record, bool) {
	var record column.Record
	var size int
	if r.batch.hasHeader() {
		size = r.startRecord(&record)
	} else {
		size = r.startMessage(&record)
	}
	if record.Offset >= r.batch.end().Offset {
		r.in.failDamaged("a record lies past its last offset")
	}
	wanted := record.Offset >= from
	if wanted {
		r.readContents(run, &record, size > r.maxRecordBytes)
	}
	r.in.skip(r.checkLength(int64(r.recordEnd - r.in.taken)))
	if millis, ok := r.batch.appendTime(); ok {
		record.TimestampMillis = millis
	}
	return record, wanted && r.in.err == nil
}

// startRecord reads up to the key of a record of version 2, and returns the record's size.
func (r *batchReader) startRecord(record *column.Record) int {
	r.recordsLeft--
	size := r.setRecordEnd(r.in.varint())
	r.in.skip(1) // attributes, of which there are none
	record.TimestampMillis = r.batch.int64At(firstTimestampAt) + r.in.varint()
	record.Offset = r.baseOffset + r.in.varint()
	return size
}

// startMessage is startRecord for versions 0 and 1.
func (r *batchReader) startMessage(record *column.Record) int {
	record.Offset = r.baseOffset + r.in.fixed(8)
	record.TimestampMillis = -1
	size := r.setRecordEnd(r.in.fixed(4))
	r.in.skip(4) // a checksum of what the batch's own covers too
	version, attributes := r.in.fixed(1), r.in.fixed(1)
	switch {
	case version != 0 && version != 1, attributes&codecBits != 0:
		r.in.failDamaged("it wraps something other than plain messages")
	case version == 1:
		record.TimestampMillis = r.in.fixed(8)
	}
	return size
}

func (r *batchReader) setRecordEnd(size int64) int {
	if size < 0 || size > math.MaxInt32 {
		r.in.failDamaged("a record has an impossible size")
		size = 0
	}
	r.recordEnd = r.in.taken + int(size)
	return int(size)
}

// checkLength returns a length or a count, and fails the input unless it fits in the rest of the record.
func (r *batchReader) checkLength(n int64) int {
	if left := int64(r.recordEnd - r.in.taken); left < 0 || n > left {
		r.in.failDamaged("a field is longer than its record")
		return 0
	}
	return int(max(n, -1))
}

// length reads the length of a key or a value, which is -1 for a null.
func (r *batchReader) length() int {
	if r.batch.hasHeader() {
		return r.checkLength(r.in.varint())
	}
	return r.checkLength(r.in.fixed(4))
}

// field reads a key or a value, and returns it if it has at most maxBytes. It always returns its size.
func (r *batchReader) field(run *Run, maxBytes int) ([]byte, int) {
	n := r.length()
	if n < 0 || n > maxBytes {
		r.in.skip(n)
		return nil, max(n, 0)
	}
	field := run.allocate(n)
	r.in.read(field)
	return field, n
}

// readContents reads the key, the value and the headers. Of a record that is oversize it keeps only a small key.
func (r *batchReader) readContents(run *Run, record *column.Record, oversize bool) {
	maxKey, maxOther := r.maxRecordBytes, r.maxRecordBytes
	if oversize {
		maxKey, maxOther = maxOversizeKeyBytes, -1
	}
	var keyBytes, valueBytes, headers int
	record.Key, keyBytes = r.field(run, maxKey)
	record.Value, valueBytes = r.field(run, maxOther)
	if r.batch.hasHeader() {
		headers = max(r.checkLength(r.in.varint()), 0)
	}

	// A header of two bytes takes twenty times that in memory.
	size := keyBytes + valueBytes + headers*headerBytes
	if headers > 0 && size+r.recordEnd-r.in.taken > r.maxRecordBytes {
		oversize = true
		maxOther = -1
	}
	if headers > 0 && !oversize {
		record.Headers = make([]column.Header, headers)
		run.bytes += headers * headerBytes
	}
	for i := 0; i < headers && r.in.err == nil; i++ {
		key, keyBytes := r.field(run, maxOther)
		value, valueBytes := r.field(run, maxOther)
		size += keyBytes + valueBytes
		if !oversize {
			record.Headers[i] = column.Header{Key: string(key), Value: value}
		}
	}
	if oversize {
		record.Value = nil
		record.OversizeBytes = int32(min(max(size, 1), math.MaxInt32))
		if keyBytes > maxOversizeKeyBytes {
			record.Key = nil
		}
	}
}
