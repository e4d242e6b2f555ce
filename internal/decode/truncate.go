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
	// Pending is the table's choice until the rows are cleared. If the record is read again under it, as
	// after a crash, it is still a truncate.
	Pending schema.DecodeSettings
}

const warnTruncatedOlderRows = "a truncate met rows that an earlier version of Frazil stored without their source " +
	"table, in a topic that may hold several, so it may have cleared too few or too many: run `frazil rebuild`"

// acceptTruncate ends the run with the change, which is a truncate. If nothing tells which rows
// that is about, it clears none.
func (r *run) acceptTruncate(c *change) {
	if scope, ok := r.scopeOf(c); ok {
		pending := *c.choice.DecodeSettings
		pending.Envelopes.Dropped = r.state.Decoding.Envelopes.Dropped
		r.truncate = &Truncate{Record: r.record.Record, Scope: scope, EventNanos: c.event.ProcessedNanos, Pending: pending}
	}
	r.state.Decoding = *c.choice.DecodeSettings
}

// scopeOf returns the scope of a truncate, and warns of what is uncertain about it.
func (r *run) scopeOf(c *change) (_ schema.Scope, ok bool) {
	seen, t := c.choice.Sources, &r.sources.table
	if !t.read(c.event.Source, r.masker) {
		return schema.Scope{}, true
	}
	table, router := string(t.spelled), r.routerColumn()
	if router == "" && r.isFirstInAnotherCase() {
		table = seen.First
	}
	isOther, hasOwnTopic := seen.First != "" && table != seen.First, t.name.Names(r.options.Topic)
	if !c.choice.HasFirstRules() {
		if isOther && (hasOwnTopic || !seen.Several) {
			r.warnOfRename(seen.First)
		}
		return schema.Scope{Table: table}, true
	}

	// The table's rows have no origins. Only the router's field can tell them, if there is one.
	hasOneTable := !seen.Several && !isOther
	if router != "" || !hasOneTable || !hasOwnTopic {
		r.choice.Warn(warnTruncatedOlderRows)
	}
	if router == "" {
		return schema.Scope{}, hasOneTable
	}
	value := []byte(t.name.DefaultTopic())
	if r.isMasked(router) {
		value = r.masker.Hash(value)
	}
	return schema.Scope{RouterField: router, RouterValue: string(value)}, true
}

// routerColumn returns the table's column that Debezium's topic router has added, or "".
func (r *run) routerColumn() string {
	for _, name := range debezium.RouterFields {
		if r.state.Schema.Find(name) >= 0 {
			return name
		}
	}
	return ""
}

func (r *run) warnOfRename(first string) {
	table := "the topic's first source table"
	if r.masker == nil {
		table += fmt.Sprintf(" (%.200s)", first)
	}
	r.choice.Warn("a truncate of another table left the rows of " + table + ". If that was renamed and then truncated, " +
		"its rows are wrongly live: delete them with tombstones, or snapshot the table into a new topic")
}
