// Package cell holds a query's result: its types, and its values as bytes that
// cross from a worker to a client's encoder with no allocation for each.
package cell

import (
	"encoding/binary"
	"iter"
	"math"
	"time"
)

// Kind is the family of a type. It says what a Cell holds.
type Kind uint8

// The kinds.
const (
	Unknown     Kind = iota // of a parameter whose type is not determined
	Bool                    // an Int, 0 or 1
	SmallInt                // an Int
	Integer                 // an Int
	BigInt                  // an Int
	Real                    // a Float
	Double                  // a Float
	Decimal                 // its digits
	Text                    // UTF-8
	JSON                    // UTF-8
	Blob                    // bytes
	UUID                    // 16 bytes
	Date                    // an Int of days since 1970
	Time                    // an Int of microseconds since midnight
	Timestamp               // an Int of microseconds since 1970
	Timestamptz             // the same, in UTC
	Interval                // microseconds, days and months, as PostgreSQL sends them
	List                    // a cell for each element
	Struct                  // a cell for each field
	Map                     // a cell for each key and value, in turn
)

// Nested reports whether the kind's cells hold other cells.
func (k Kind) Nested() bool { return k >= List }

// Type is the type of a column or of a part of one.
type Type struct {
	Kind Kind
	// Name is the type as it is written in SQL.
	Name string
	// Precision is zero for a decimal that is a wide integer.
	Precision, Scale uint8
	// Fields are a struct's fields, a list's element, or a map's key and value.
	Fields []Column
	// IsRare is set for a type such as ENUM or BIT, whose values come as text that may not sort as they do.
	IsRare bool
}

// Column is a named part of a result or of a type.
type Column struct {
	Name string
	Type Type
}

// Cell is one value, and nil is null. A row is a struct, and rows are a list.
//
// Within another cell it follows its length: 32 bits, big-endian, -1 for null.
type Cell []byte

// AppendNull appends a null within a cell.
func AppendNull(dst []byte) []byte { return binary.BigEndian.AppendUint32(dst, math.MaxUint32) }

// Begin starts a cell within another. Once its bytes are appended, End takes start.
func Begin(dst []byte) (_ []byte, start int) { return AppendNull(dst), len(dst) + 4 }

// End completes the cell that Begin started.
func End(dst []byte, start int) []byte {
	binary.BigEndian.PutUint32(dst[start-4:], uint32(len(dst)-start))
	return dst
}

// Cut splits the first cell within c from the others.
func (c Cell) Cut() (first, rest Cell) {
	length := int32(binary.BigEndian.Uint32(c))
	if length < 0 {
		return nil, c[4:]
	}
	return c[4 : 4+length], c[4+length:]
}

// Parts yields the cells within c.
func (c Cell) Parts() iter.Seq2[int, Cell] {
	return func(yield func(int, Cell) bool) {
		for i := 0; len(c) > 0; i++ {
			var part Cell
			if part, c = c.Cut(); !yield(i, part) {
				return
			}
		}
	}
}

// Int returns the 64 bits that the cell starts with.
func (c Cell) Int() int64 { return int64(binary.BigEndian.Uint64(c)) }

// Float returns a real or a double.
func (c Cell) Float() float64 { return math.Float64frombits(binary.BigEndian.Uint64(c)) }

// Infinite returns 1 or -1 for a date or a timestamp that is infinite, and else 0.
func (c Cell) Infinite(k Kind) int64 {
	if k == Date {
		return c.Int() / math.MaxInt32
	}
	return c.Int() / math.MaxInt64
}

// Instant returns a finite date or timestamp.
func (c Cell) Instant(k Kind) time.Time {
	if k == Date {
		return time.Unix(c.Int()*24*60*60, 0).UTC()
	}
	return time.UnixMicro(c.Int()).UTC()
}
