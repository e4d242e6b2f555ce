package schema

import "slices"

// Op says what a record became. Each chunk holds rows of one.
type Op uint8

// The ops. Their numbers are part of the stored format.
const (
	Upsert Op = iota
	Delete
	Reject
	// Ops is the number of ops.
	Ops = 3
)

// String returns the op as the column _op holds it.
func (op Op) String() string { return [...]string{"upsert", "delete", "reject"}[op] }

// Field ids of the system columns. They are the same in every table.
const (
	SeqID       = 1
	OpID        = 2
	PartitionID = 3
	OffsetID    = 4
	TimestampID = 5
	KeyID       = 6
	HeadersID   = 7

	lastSystemID = 100
)

func fixed(id int, name string, t Type) Field {
	return Field{ID: id, Name: name, Source: name, Type: t}
}

var systemFields = []Field{
	fixed(SeqID, "_seq", Of(Long)),
	fixed(OpID, "_op", Of(String)),
	fixed(PartitionID, "_kafka_partition", Of(Int)),
	fixed(OffsetID, "_kafka_offset", Of(Long)),
	fixed(TimestampID, "_kafka_timestamp", Of(Timestamptz)),
	fixed(KeyID, "_kafka_key", Of(String)),
	fixed(HeadersID, "_kafka_headers", Type{Kind: List, Fields: []Field{
		fixed(8, "element", StructOf(fixed(9, "key", Of(String)), fixed(10, "value", Of(Binary)))),
	}}),
}

// Rejects is the schema of every table's rejects. It never changes.
var Rejects = &Schema{LastID: lastSystemID, Fields: []Field{
	fixed(11, "key", Of(Binary)),
	fixed(12, "value", Of(Binary)),
	fixed(13, "reason", Of(String)),
}}

// For returns the schema of the table's rows of one op.
func (s *Schema) For(op Op) *Schema {
	if op == Reject {
		return Rejects
	}
	return s
}

// Layout returns every column of a row: the schema's own, then the system
// columns in the order of their ids.
func (s *Schema) Layout() []Field { return slices.Concat(s.Fields, systemFields) }

// SystemType returns the type of the system column with the id.
func SystemType(id int) Type { return systemFields[id-SeqID].Type }

// Place returns the index in the layout of the system column with the id.
func (s *Schema) Place(systemID int) int { return len(s.Fields) + systemID - SeqID }
