// Package parquet moves Arrow columns into and out of the small part of Parquet
// that chunks use: version 1 pages, PLAIN values, dictionaries, an
// offset index and bloom filters. Every engine reads that.
//
// A general library takes about twice the CPU time to write a large file, and dozens of times as much for one of a
// few rows, as chunk's BenchmarkAgainstLibrary shows. Its reader must also decode the superseded rows that compaction
// only wants to skip. Compression is a library's, apart from snappy.go, and the tests read what this writes
// with another library.
package parquet

import (
	"math"
	"slices"

	"github.com/parquet-go/parquet-go/deprecated"
	"github.com/parquet-go/parquet-go/encoding/thrift"
	"github.com/parquet-go/parquet-go/format"

	"github.com/frazil-io/frazil/internal/schema"
)

const magic = "PAR1"

var compact = &thrift.CompactProtocol{}

// leaf is a column of values as a file holds it.
//
// Each of its entries has two levels. The definition level counts the optional
// and repeated fields on its path that are present, so only at maxDef is there
// a value. The repetition level says which list on the path goes on, and 0
// starts a row.
type leaf struct {
	field          schema.Field
	path           []string
	physical       format.Type
	width          int // bytes of a value, or 0 for a string. A boolean takes one until it is packed.
	maxDef, maxRep int32
	// pageEntries is the number of entries at which a page ends, even if it has not reached pageBytes.
	pageEntries int
}

// isHuge reports whether the entries or bytes are far more than a page usually has.
// A buffer that has grown so large is not kept for reuse.
func (l *leaf) isHuge(entries, bytes int) bool {
	return entries > 2*l.pageEntries || bytes > 16*pageBytes
}

// layout is a file's schema: its tree, depth first, and the leaves of that tree.
type layout struct {
	elements []format.SchemaElement
	leaves   []leaf
}

func newLayout(fields []schema.Field) *layout {
	l := &layout{elements: []format.SchemaElement{{Name: "schema", NumChildren: thrift.New(int32(len(fields)))}}}
	for _, f := range fields {
		l.add(f, leaf{}, false)
	}
	// Every leaf of a list has an entry for each element, so the more leaves, the fewer each may hold.
	const allEntries, minPageEntries = 512 << 10, 2 << 10
	repeated := 0
	for _, leaf := range l.leaves {
		repeated += min(int(leaf.maxRep), 1)
	}
	for i := range l.leaves {
		l.leaves[i].pageEntries = pageBytes
		if l.leaves[i].maxRep > 0 {
			l.leaves[i].pageEntries = min(max(allEntries/repeated, minPageEntries), pageBytes)
		}
	}
	return l
}

// isKey reports whether part i of t is a map's key, the one thing that is never null.
func isKey(t schema.Type, i int) bool { return t.Kind == schema.Map && i == 0 }

func (l *layout) add(f schema.Field, at leaf, required bool) {
	e := format.SchemaElement{Name: f.Name, FieldID: int32(f.ID), RepetitionType: thrift.New(format.Required)}
	at.field = f
	at.path = append(slices.Clip(at.path), f.Name)
	if !required {
		e.RepetitionType = thrift.New(format.Optional)
		at.maxDef++
	}
	annotate(&e, f.Type)
	parts := thrift.New(int32(len(f.Type.Fields)))
	switch kind := f.Type.Stored(); kind {
	case schema.Struct:
		e.NumChildren = parts
		l.elements = append(l.elements, e)
	case schema.List, schema.Map:
		entries := format.SchemaElement{Name: "list", RepetitionType: thrift.New(format.Repeated), NumChildren: parts}
		e.NumChildren = thrift.New[int32](1)
		if kind == schema.Map {
			entries.Name = "key_value"
		}
		l.elements = append(l.elements, e, entries)
		at.path = append(at.path, entries.Name)
		at.maxDef++
		at.maxRep++
	default:
		at.physical, at.width = physicalType(f.Type)
		e.Type = thrift.New(at.physical)
		if at.physical == format.FixedLenByteArray {
			e.TypeLength = thrift.New(int32(at.width))
		}
		l.elements = append(l.elements, e)
		l.leaves = append(l.leaves, at)
	}
	for i, part := range f.Type.Fields {
		l.add(part, at, isKey(f.Type, i))
	}
}

// physicalType follows Iceberg, which gives a decimal the fewest bytes that hold it.
func physicalType(t schema.Type) (_ format.Type, width int) {
	switch kind := t.Stored(); {
	case kind == schema.Bool:
		return format.Boolean, 1
	case kind == schema.Int, kind == schema.Date, kind == schema.Decimal && t.Precision <= 9:
		return format.Int32, 4
	case kind == schema.Float:
		return format.Float, 4
	case kind == schema.Double:
		return format.Double, 8
	case kind == schema.String, kind == schema.Binary:
		return format.ByteArray, 0
	case kind == schema.Decimal && t.Precision > 18:
		return format.FixedLenByteArray, int(math.Ceil((float64(t.Precision)*math.Log2(10) + 1) / 8))
	default:
		return format.Int64, 8
	}
}

// annotate sets the element's logical type, and the converted type that older readers use.
func annotate(e *format.SchemaElement, t schema.Type) {
	as := func(logical format.LogicalTypeValue, converted deprecated.ConvertedType) {
		e.LogicalType.Value, e.ConvertedType = logical, thrift.New(converted)
	}
	micros := format.TimeUnit{Value: &format.MicroSeconds{}}
	switch t.Stored() {
	case schema.String:
		as(&format.StringType{}, deprecated.UTF8)
	case schema.Date:
		as(&format.DateType{}, deprecated.Date)
	case schema.Timestamp:
		as(&format.TimestampType{Unit: micros}, deprecated.TimestampMicros)
	case schema.Timestamptz:
		as(&format.TimestampType{IsAdjustedToUTC: true, Unit: micros}, deprecated.TimestampMicros)
	case schema.Decimal:
		as(&format.DecimalType{Precision: int32(t.Precision), Scale: int32(t.Scale)}, deprecated.Decimal)
		e.Precision, e.Scale = thrift.New(int32(t.Precision)), thrift.New(int32(t.Scale))
	case schema.List:
		as(&format.ListType{}, deprecated.List)
	case schema.Map:
		as(&format.MapType{}, deprecated.Map)
	default:
	}
}
