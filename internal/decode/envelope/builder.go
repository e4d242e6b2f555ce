package envelope

import (
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// builder holds the structs that are made from one value: rows, keys and sources. They lie one after
// another, and those that are finished stay intact as it grows.
type builder struct {
	nodes column.Value
	meter *plan.Meter
}

// start forgets the structs of the last value.
func (b *builder) start(scratch *plan.Scratch) { b.nodes, b.meter = b.nodes[:0], &scratch.Meter }

// open begins a struct, and returns what finish needs.
func (b *builder) open() (start int) {
	b.nodes = append(b.nodes, column.Node{Kind: schema.Struct})
	return len(b.nodes) - 1
}

// put gives the open struct a field. If v is nil it does nothing.
func (b *builder) put(name []byte, v column.Value) {
	if v != nil {
		b.nodes = append(b.nodes, v...)
		b.nodes[len(b.nodes)-len(v)].Name = name
	}
}

// putLeaf is put for a value that is not nested.
func (b *builder) putLeaf(name []byte, n column.Node) {
	n.Name = name
	b.nodes = append(b.nodes, n)
}

// finish returns the value that began at start, and meters it. A meter that is past its limit stays
// so, and the reader reports that when it adds the event.
func (b *builder) finish(start int) column.Value {
	b.nodes.Close(start)
	_ = b.meter.HoldValues(len(b.nodes) - start)
	return b.nodes[start:len(b.nodes):len(b.nodes)]
}

// asStruct returns v if it is a struct, and a map as the struct of its entries, since a format with a
// schema has no other way to hold any table's columns. For anything else it returns nil.
func (b *builder) asStruct(v column.Value) column.Value {
	if is(v, schema.Struct) {
		return v
	}
	if !is(v, schema.Map) || len(v) > 1 && v[1].Kind != schema.String {
		return nil
	}
	start := b.open()
	for i := 1; i < len(v); i += 1 + len(v.At(i+1)) {
		b.put(v[i].Bytes, v.At(i+1))
	}
	return b.finish(start)
}

// overlay returns the row with the values of old, which may be nil, in place of its own.
func (b *builder) overlay(row, old column.Value) column.Value {
	if len(old) <= 1 {
		return row
	}
	inOld, inRow := column.IndexOf(old), column.IndexOf(row)
	start, replaced := b.open(), 0
	for f := range row.Parts() {
		if was := inOld.Find(f[0].Name); was != nil {
			f, replaced = was, replaced+len(was)
		}
		b.put(f[0].Name, f)
	}
	if replaced < len(old)-1 { // A producer may leave a null out of the row.
		for f := range old.Parts() {
			if inRow.Find(f[0].Name) == nil {
				b.put(f[0].Name, f)
			}
		}
	}
	return b.finish(start)
}

// The fields that every envelope's source has under the same names.
var dbName, schemaName, tableName, millisName = []byte("db"), []byte("schema"), []byte("table"), []byte("ts_ms")

// origin is where and when a change was made. What is not known is empty.
type origin struct {
	db, schema, table []byte
	millis            int64
}

// source returns the Source of an event: its origin, and then those fields of the struct metadata,
// which may be nil, that are not nested.
func (b *builder) source(o origin, metadata column.Value) column.Value {
	start := b.open()
	for _, part := range [...][2][]byte{{dbName, o.db}, {schemaName, o.schema}, {tableName, o.table}} {
		if len(part[1]) > 0 {
			b.putLeaf(part[0], column.Text(part[1]))
		}
	}
	if o.millis != 0 {
		b.putLeaf(millisName, column.Node{Kind: schema.Long, Int: o.millis})
	}
	for i := 1; i < len(metadata); i += len(metadata.At(i)) {
		switch n := &metadata[i]; string(n.Name) {
		case "db", "schema", "table", "ts_ms":
		default:
			if !n.Kind.Nested() {
				b.putLeaf(n.Name, *n)
			}
		}
	}
	return b.finish(start)
}

// millisOf returns a time in milliseconds since 1970, or 0 if v is not a time. A number may count seconds,
// milliseconds, microseconds or nanoseconds: for a change since 1973, its size says which.
func millisOf(v column.Value) int64 {
	switch {
	case is(v, schema.Timestamp), is(v, schema.Timestamptz):
		return v[0].Int / 1000
	case is(v, schema.String):
		if at, _, ok := column.ParseTime(string(v[0].Bytes)); ok {
			return at.UnixMilli()
		}
		return 0
	case is(v, schema.Double) && v[0].Float() < 1e11:
		return int64(v[0].Float() * 1000)
	case is(v, schema.Double):
		return scaleToMillis(int64(v[0].Float()))
	case isInteger(v):
		return scaleToMillis(v[0].Int)
	default:
		return 0
	}
}

func scaleToMillis(count int64) int64 {
	if count < 1e11 {
		return count * 1000
	}
	for count >= 1e14 {
		count /= 1000
	}
	return count
}
