package envelope

import (
	"bytes"
	"errors"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
)

// Statement is what DDL does to a source table, as far as its rows depend on that.
type Statement uint8

// The statements.
const (
	OtherStatement Statement = iota
	CreateTable
	DropTable
	// AlterTable shows that the table exists, as it may after another was renamed to it.
	AlterTable
)

// DDL is a control event about a source table.
type DDL struct {
	Statement Statement
	Envelope  Name
	// Source names the table, as in an Event.
	Source column.Value
}

// DDL returns what the last value has said of a source table, if it was such a control event.
func (r *Reader) DDL() *DDL { return &r.ddl }

// isShadowTable reports whether a source table is named like those in which gh-ost and pt-online-schema-change
// copy a table before they swap the two. Its rows would double that table's, unless it has the topic to itself.
func (r *Reader) isShadowTable(table []byte) bool {
	if len(table) == 0 || table[0] != '_' || strings.HasSuffix(r.Table.Topic, string(table)) {
		return false
	}
	end := bytes.LastIndexByte(table, '_')
	switch string(table[end:]) {
	case "_gho", "_ghc", "_del", "_new", "_old":
		return end > 1
	default:
		return false
	}
}

var errMayBeShadow = errors.New("its source table is named like the copy that pt-online-schema-change makes, and the " +
	"topic has shown no other. If it is your own table, give it a topic whose name ends with the table's")

// skipShadow returns the error for the event of a shadow table. Names that end with _new or _old may be a
// user's own, so their rows must not vanish from a table that has no others.
func (r *Reader) skipShadow(table []byte) error {
	mayBeOwn := bytes.HasSuffix(table, []byte("_new")) || bytes.HasSuffix(table, []byte("_old"))
	if mayBeOwn && !r.Decoding.HoldsEvents() {
		return errMayBeShadow
	}
	return nil
}
