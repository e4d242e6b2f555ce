package decode

import (
	"fmt"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/schema"
)

// Truncate is a record that clears the older rows of one source table.
type Truncate struct {
	*column.Record
	Scope schema.Scope
	// EventNanos is as in column.Batch.
	EventNanos int64
	// Pending is the table's decode settings until the rows are cleared. If the record is read again under them, as
	// after a crash, it is still a truncate.
	Pending schema.DecodeSettings
}

const warnTruncatedOlderRows = "a truncate met rows that an earlier version of Frazil stored without their source " +
	"table, in a topic that may hold several, so it may have cleared too few or too many: run `frazil rebuild`"

// truncateScoper works out which rows of a table a truncate clears.
type truncateScoper struct {
	*originTracker
	schema *schema.Schema
}

// scopeOf returns the scope of a truncate, and warns of what is uncertain about it.
func (s *truncateScoper) scopeOf(c *change) (_ schema.Scope, ok bool) {
	seen, t := c.decoding.Sources, &s.table
	if !t.read(c.event.Source, s.masker) {
		return schema.Scope{}, true
	}
	table, router := string(t.stored), s.routerColumn()
	if router == "" && s.isFirstInAnotherCase() {
		table = seen.First
	}
	isOther, hasOwnTopic := seen.First != "" && table != seen.First, t.name.Names(s.options.Topic)
	if !c.decoding.HasLegacyRules() {
		if isOther && (hasOwnTopic || !seen.Several) {
			s.warnOfRename(seen.First)
		}
		return schema.Scope{Table: table}, true
	}

	// The table's rows have no origins. Only the router's field can tell them, if there is one.
	hasOneTable := !seen.Several && !isOther
	if router != "" || !hasOneTable || !hasOwnTopic {
		s.decoding.Warn(warnTruncatedOlderRows)
	}
	if router == "" {
		return schema.Scope{}, hasOneTable
	}
	value := []byte(t.name.DefaultTopic())
	if s.isMasked(router) {
		value = s.masker.Hash(value)
	}
	return schema.Scope{RouterField: router, RouterValue: string(value)}, true
}

// routerColumn returns the table's column that Debezium's topic router has added, or "".
func (s *truncateScoper) routerColumn() string {
	for _, name := range debezium.RouterFields {
		if s.schema.Find(name) >= 0 {
			return name
		}
	}
	return ""
}

func (s *truncateScoper) warnOfRename(first string) {
	table := "the topic's first source table"
	if s.masker == nil {
		table += fmt.Sprintf(" (%.200s)", first)
	}
	s.decoding.Warn("a truncate of another table left the rows of " + table +
		". If that was renamed and then truncated, its rows are wrongly live: " +
		"delete them with tombstones, or snapshot the table into a new topic")
}
