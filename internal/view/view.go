// Package view says what a materialized view is: a query whose result is kept as a table.
//
// Beneath it, package plan decides how a query's result can be kept up to date, package refresh does that for one
// step of its inputs, and package registry keeps the definitions. Package viewfeed joins them to a table's runner.
package view

import (
	"strings"

	"github.com/frazil-io/frazil/internal/query/dialect"
)

// Definition is a view as a user gave it.
type Definition struct {
	Name    string          `json:"name"`
	SQL     string          `json:"sql"`
	Dialect dialect.Dialect `json:"dialect"`
	// RequiresIncremental refuses a query that needs a full run for each change.
	RequiresIncremental bool `json:"requires_incremental,omitzero"`
}

// sourcePrefix has a character that no topic's name has.
const sourcePrefix = "view:"

// Source returns what stands for a view where another table has its topic.
func Source(name string) string { return sourcePrefix + name }

// NameOf is the reverse of Source. It reports false for a topic.
func NameOf(source string) (name string, isView bool) { return strings.CutPrefix(source, sourcePrefix) }
