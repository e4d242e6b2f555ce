// Package plan is what the formats that have a schema share: each compiles a
// schema once into a Plan, which then reads record after record.
//
// A format first turns its schema into a graph of Shapes. Unroll makes a tree
// and a type of that, and the format's reader walks the tree beside the record.
package plan

import (
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Plan reads the records of one schema. It is immutable and safe for
// concurrent use.
type Plan struct {
	// Format names the format as the setting does: avro, protobuf.
	Format string
	// Type is what the schema declares, after logical types. A part whose type
	// only its values can tell is null here.
	Type schema.Type
	// Append decodes data and appends its value to dst. The value may point
	// into data and scratch. An error says what is wrong and names the field,
	// but quotes none of the record.
	Append func(dst column.Value, data []byte, scratch *Scratch) (column.Value, error)
}
