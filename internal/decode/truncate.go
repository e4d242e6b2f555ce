package decode

import (
	"bytes"
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Truncate is a record that clears the older rows of one source table.
type Truncate struct {
	*column.Record
	Scope schema.Scope
}

// routerFields are the names that Debezium's topic routers give their field of the key by default.
var routerFields = []string{"__dbz__physicalTableIdentifier", "__dbz__sourceIdentifier"}

const (
	warnTruncatedOlderRows = "a truncate met rows that an earlier version of Frazil stored without their source " +
		"table, in a topic that may hold several, so it may have cleared too few or too many: run `frazil rebuild`"
	warnTruncatedMergedRows = "a truncate cleared the rows whose last record came from its source table. What that " +
		"table added to other rows under partial or aggregate remains: set key_source, and run `frazil rebuild`"
)

// acceptTruncate ends the run with the change, which is a truncate.
func (r *run) acceptTruncate(c *change) {
	r.truncate = &Truncate{Record: r.record.Record}
	if name := tableNameOf(c.event.Source); name.isKnown() {
		r.truncate.Scope = r.scopeOf(c, &name)
	}
	r.state.Choice = *c.choice
}

// scopeOf returns the scope of a truncate of the named table, and warns of what is uncertain about it.
func (r *run) scopeOf(c *change, name *tableName) schema.Scope {
	seen := c.choice.Sources
	scope := schema.Scope{Table: string(r.spellTableName(name, nil))}
	if seen.First != "" && scope.Table != seen.First && (!seen.Several || seen.MayBeRenamed) {
		r.warnOfRename(seen.First)
	}
	if r.options.Folds() && strings.Contains(c.choice.Warnings, warnCollidingKeys) {
		r.warn(warnTruncatedMergedRows)
	}
	if !c.choice.HasFirstRules() {
		return scope
	}

	// The table has rows of unknown origin. Only the router's field can tell, if there is one.
	at := slices.IndexFunc(routerFields, func(field string) bool { return r.state.Schema.Find(field) >= 0 })
	if at >= 0 {
		scope.RouterField = routerFields[at]
		scope.RouterValue = r.routerValue(name, scope.RouterField)
	}
	scope.NamedOnly = at >= 0 || seen.Several
	if scope.NamedOnly || !strings.HasSuffix(r.options.Topic, "."+string(name[tablePart])) {
		r.warn(warnTruncatedOlderRows)
	}
	return scope
}

func (r *run) warnOfRename(first string) {
	table := "the topic's first source table"
	if r.masker == nil {
		table += fmt.Sprintf(" (%.200s)", first)
	}
	r.warn("a truncate of another table left the rows of " + table + ". If that was renamed and then truncated, " +
		"its rows are wrongly live: delete them with tombstones, or snapshot the table into a new topic")
}

// routerValue returns what the router's field holds for a table by default, which is the name that its
// own topic would have had.
func (r *run) routerValue(name *tableName, field string) string {
	within := name[schemaPart]
	if len(within) == 0 {
		within = name[databasePart]
	}
	topic := bytes.Join([][]byte{name[serverPart], within, name[tablePart]}, []byte("."))
	if r.isMasked(field) {
		topic = r.masker.Hash(topic)
	}
	return string(topic)
}
