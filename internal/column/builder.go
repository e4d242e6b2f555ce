package column

import (
	"strings"

	"github.com/apache/arrow-go/v18/arrow"

	"github.com/frazil-io/frazil/internal/schema"
)

// Record is one record as its source holds it. A nil Key or Value is a null,
// which is not the same as an empty one.
type Record struct {
	Key, Value []byte
	Headers    []Header
	Offset     int64
	// TimestampMillis is negative if the record has none.
	TimestampMillis int64
	Partition       int32
	// OversizeBytes is 0 for a record that is whole. A record that was too large to
	// hold in memory has the size of its key, value and headers here. Its value and
	// headers are then nil, and so is its key if that alone was too large.
	OversizeBytes int32
}

// Header returns the value of the record's last header with the name, or nil.
func (r *Record) Header(name string) (value []byte) {
	for i := range r.Headers {
		if r.Headers[i].Key == name {
			value = r.Headers[i].Value
		}
	}
	return value
}

// Header is one of a record's headers.
type Header struct {
	Key   string
	Value []byte
}

// Batch is a group of decoded records, ready for a table.
type Batch struct {
	// Schema holds every upsert and delete of the batch.
	Schema *schema.Schema
	// Ops says what each record became, in the order of arrival.
	Ops []schema.Op
	// Rows holds the rows of each op, in that order too. They have no seq yet.
	Rows [schema.Ops]Rows
	// EventNanos is nil, or has the time at which the producer handled each upsert's change event, or 0.
	// It orders a row and a truncate that have the same timestamp.
	EventNanos []int64
	// Convert is set if a rename has brought a stored column under a mask or a type override. The table passes its
	// earlier rows through it as it moves them to Schema.
	Convert Conversion
}

// Builder turns values into rows of one schema.
//
// A row is built by Set, then Fill if it has a structured key, then End. If Set or Fill finds that a value does not
// fit, the whole row is removed.
type Builder struct {
	schema *schema.Schema
	row    *vector
	rows   int
	// room is how many rows a wide table's columns get room for, once the first rows have shown which are in use.
	room int

	partition, offset, timestamp, key, headers *vector
}

// NewBuilder returns a builder with room for about n rows.
func NewBuilder(s *schema.Schema, n int) *Builder {
	system := func(id int) *vector { return newVector(schema.SystemType(id), n) }
	b := &Builder{
		schema:    s,
		partition: system(schema.PartitionID),
		offset:    system(schema.OffsetID),
		timestamp: system(schema.TimestampID),
		key:       system(schema.KeyID),
		headers:   system(schema.HeadersID),
	}
	if len(s.Fields) > maxNarrowFields {
		b.room, n = n, 0
	}
	b.row = newVector(s.Type(), n)
	b.markSparse()
	return b
}

func (b *Builder) markSparse() {
	for place, part := range b.row.parts {
		part.canBeSparse = CanBeSparse(b.schema, place)
	}
}

func (b *Builder) growColumnsInUse() {
	for _, part := range b.row.parts {
		if part.len() > b.rows/2 {
			part.grow(b.room)
		}
	}
}

// Set starts a row with the fields of the struct v, and reports whether they fit.
func (b *Builder) Set(v Value) bool { return b.keepIf(b.row.setFields(v, false)) }

// Fill adds those fields of the key v that the row lacks, and reports whether they fit. They fit only in columns
// that are marked as key columns.
func (b *Builder) Fill(v Value) bool { return b.keepIf(b.row.setFields(v, true)) }

func (b *Builder) keepIf(fits bool) bool {
	if !fits {
		b.DropRow()
	}
	return fits
}

// maxTimestampMillis is the end of the year 9999.
const maxTimestampMillis = 253_402_300_799_999

// End finishes the row with its system columns. key is the record's canonical
// key, in UTF-8, or nil if it has none.
func (b *Builder) End(r *Record, key []byte) {
	b.rows++
	b.row.valid = append(b.row.valid, 1)
	if b.room > 0 && b.rows == minGapRows {
		b.growColumnsInUse()
	}
	b.partition.add32(uint32(r.Partition))
	b.offset.add64(uint64(r.Offset))
	if r.TimestampMillis >= 0 && r.TimestampMillis <= maxTimestampMillis {
		b.timestamp.add64(uint64(r.TimestampMillis * 1000))
	} else {
		b.timestamp.pad(b.rows)
	}
	if key != nil {
		b.key.addBytes(key)
	} else {
		b.key.pad(b.rows)
	}

	entry := b.headers.parts[0]
	for _, h := range r.Headers {
		name := entry.parts[0]
		name.data = append(name.data, strings.ToValidUTF8(h.Key, "\ufffd")...)
		name.end(len(name.data))
		if h.Value != nil {
			entry.parts[1].pad(entry.len())
			entry.parts[1].addBytes(h.Value)
		}
		entry.valid = append(entry.valid, 1)
	}
	b.headers.end(entry.len())
}

// Len returns the number of rows so far.
func (b *Builder) Len() int { return b.rows }

// Truncate removes all rows but the first n.
func (b *Builder) Truncate(n int) {
	b.rows = n
	for _, v := range [...]*vector{b.row, b.partition, b.offset, b.timestamp, b.key, b.headers} {
		v.truncate(n)
	}
}

// CanExtend reports whether Extend may be called with next, a widening of the
// builder's schema. If not, the rows so far must be finished as they are.
func (b *Builder) CanExtend(next *schema.Schema) bool {
	for i, part := range b.row.parts {
		if !part.canHold(next.Fields[i].Type) {
			return false
		}
	}
	return true
}

// Extend moves the builder to next between two rows, keeping the rows so far.
func (b *Builder) Extend(next *schema.Schema) {
	b.schema = next
	b.row.extend(next.Type(), 0)
	b.markSparse()
}

// Finish returns the rows. The builder must not be used again.
func (b *Builder) Finish() Rows {
	rows := Rows{Schema: b.schema, Len: b.rows}
	if b.rows == 0 {
		return rows
	}
	rows.Columns = make([]arrow.Array, 0, b.schema.Place(schema.HeadersID)+1)
	var zeros Zeros
	for _, v := range b.row.parts {
		rows.Columns = append(rows.Columns, v.column(b.rows, &zeros))
	}
	rows.Columns = append(rows.Columns, nil, nil) // Stamp gives _seq and _op.
	for _, v := range []*vector{b.partition, b.offset, b.timestamp, b.key, b.headers} {
		rows.Columns = append(rows.Columns, v.array(b.rows))
	}
	return rows
}
