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

// OldRow says how much of an event's Before can be trusted.
type OldRow uint8

// The kinds of old rows.
const (
	OldRowUnsure OldRow = iota // it may hold fillers, as Debezium's does for Postgres
	OldRowSome                 // every field that it has is true, but it may lack some
	OldRowWhole                // it is the whole row
)

// Event is a change to one row of a source table. Its values point into the record's value or into
// the Reader, and so last until the next record is read.
type Event struct {
	Op Op
	// Envelope is the envelope that the event came in.
	Envelope Name
	// Debezium is set if that is Debezium's own or is made from it, and so encodes values as Debezium does.
	Debezium bool
	// Before and After are the row as it was and as it is. Each is a struct, or nil if the event has none.
	Before, After column.Value
	// OldRow says how much of Before can be trusted, if there is one.
	OldRow OldRow
	// Key is the struct of the columns that identify the row within its source table, or nil if the
	// record's key does that.
	Key column.Value
	// Identity, if it is not nil, is what the key is compared by in place of Key or the record's key. IsRecordKey
	// is set if it is only another form of some record's key.
	Identity    column.Value
	IsRecordKey bool
	// Unkeyed says why nothing identifies the row, if neither Key nor the record's key does.
	Unkeyed error
	// SharesTopic is set if the producer may put other source tables in the same topic, and neither
	// Key nor the record's key tells their rows apart.
	SharesTopic bool
	// Source is the struct that says where the change was made, or nil. In every envelope it has the
	// fields db, schema and table, and the commit time as ts_ms, as far as the producer sends them.
	Source column.Value
	// Changes is the updateDescription of a MongoDB update, or nil.
	Changes column.Value
	// ProcessedNanos is when Debezium handled the event, in nanoseconds since 1970, or 0.
	ProcessedNanos int64

	// RowPath is the dotted path of After within the value, at which a schema declares its type.
	// Rebuilt is set if After was made from the value, so that no part of the schema describes it.
	RowPath string
	Rebuilt bool
	// Partial is set if a column that After lacks keeps its previous value.
	Partial bool
	// Flat is set if the envelope was taken off, and After is the whole value.
	Flat bool
	// Mongo is set if the rows are MongoDB's documents. Debezium sends them as Extended JSON in strings.
	Mongo bool
	// Snapshot is set if the row was read by a snapshot, and not inserted.
	Snapshot bool
	// UnknownOp is set on a create that could also be an update.
	UnknownOp bool
}

// row returns the row that the event's key is taken from, or nil.
func (e *Event) row() column.Value {
	if e.Op == Delete && e.Before != nil {
		return e.Before
	}
	return e.After
}
