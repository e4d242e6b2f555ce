package envelope

import "github.com/frazil-io/frazil/internal/column"

// Op is what a change event does.
type Op uint8

// The ops. A snapshot's read is a create.
const (
	None Op = iota // not a change event, but a user's own record
	Create
	Update
	Delete
	Truncate
)

// Event is a change to one row of a source table. Its values point into the record's value or into
// the Reader, and so last until the next record is read.
type Event struct {
	Op Op
	// Before and After are the row as it was and as it is. Each is a struct, or nil if the event has none.
	Before, After column.Value
	// Key is the struct of the fields that identify the row, or nil if the record's key does that.
	Key column.Value
	// Source is the struct that says where the change was made, or nil.
	Source column.Value
	// Changes is the updateDescription of a MongoDB update, or nil.
	Changes column.Value

	// RowPath is the dotted path of After within the value, at which a schema declares its type.
	// Rebuilt is set if After was made from the value, so that no part of the schema describes it.
	RowPath string
	Rebuilt bool
	// Partial is set if a column that After lacks keeps its previous value.
	Partial bool
	// Flat is set if the envelope was taken off, and After is the whole value.
	Flat bool
	// Mongo is set if the documents are Extended JSON in strings.
	Mongo bool
	// Snapshot is set if the row was read by a snapshot, and not inserted.
	Snapshot bool
	// UnknownOp is set on a flattened create that may as well be an update.
	UnknownOp bool
}
