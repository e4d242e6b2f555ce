package envelope

import (
	"bytes"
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
	// Source names the table, as that of an Event does.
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
