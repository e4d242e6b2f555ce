package decode

import (
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/schema"
)

// valueColumn holds a value that is not a struct.
const valueColumn = "value"

var valueName = []byte(valueColumn)

// change is what a record asks of one row of its table. It points into the record and
// into its reader, and so lasts until the next change is read.
type change struct {
	op       schema.Op
	truncate bool
	// row is an upsert's struct. It is nil for a patch until that is applied.
	row column.Value
	// valueAt is the index in the reader's values of a row that came in no envelope.
	valueAt int
	// key is the canonical key, or nil. fields is the struct of its fields, or nil.
	key    []byte
	fields column.Value

	// tombstone is set if the record's value is null.
	tombstone bool
	declared  declaration
	event     envelope.Event
	// incomplete is set if the row is a patch, is partial or has placeholders.
	incomplete bool
	// folds is set if the row is to be folded into its key's previous one.
	folds bool
	// relation and old are set for a change event, if key or aggregate depends on them.
	relation keyRelation
	old      oldRow
	// doubt is the refusal of the change, unless its key's previous row shows that it is sound.
	doubt error
	// revises is set if the change may concern a row that an aggregate has counted.
	revises bool
	// move is set on both halves of an update that may take its row to another key.
	move *keyMove
	// choice is the table's once the change is accepted.
	choice *schema.Draft
	// lineage is the table's once the change is accepted. It is nil until a record has come with a schema.
	lineage *schema.Lineage
}
