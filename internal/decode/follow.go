package decode

import (
	"slices"
	"strings"
	"sync"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/decode/lineage"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// A record spells its fields as its own schema does, and a table by their sources. This file
// respells each change. How to do that is worked out once for each schema and lineage.

// reading is a lineage.Reading, ready for use on each row.
type reading struct {
	lineage.Reading
	err error
	// typeField is the row's field in the type column, if it has one.
	typeField column.Value
	// branch is the only one of a union that the reading is for, if the table has no column for each.
	branch string
}

// question is all that a reading depends on, in a form that is quick to compare.
type question struct {
	lineage      *schema.Lineage
	plan         *plan.Plan
	path, branch string
	key, event   bool
	hasRows      bool
}

// answer is the reading that was used last. It is nil for a row that there is nothing to learn from.
type answer struct {
	question
	reading *reading
}

// evolutionReader holds what a reader follows schemas with.
type evolutionReader struct {
	key, value answer
	// settingsOf is the lineage that the reader's fieldSettings are for.
	settingsOf                                 *schema.Lineage
	row, before, eventKey, keyFields, identity column.Value
}

// followSchema respells the change for the table's columns, and gives the reader its settings in that spelling.
func (r *reader) followSchema(c *change) error {
	if p := r.keys.Plan; p != nil && p.Outline != nil && c.key != nil {
		if err := r.followKey(c); err != nil {
			return err
		}
	}
	if (c.declared.plan != nil || c.lineage != nil) && !c.tombstone && !r.awaitsWrapping() {
		if err := r.followValue(c); err != nil {
			return err
		}
	}
	if c.lineage != r.evolution.settingsOf {
		return r.useSettings(c.lineage)
	}
	return nil
}

func (r *reader) followKey(c *change) error {
	e, key := &r.evolution, r.keys.Decoded
	q := question{plan: r.keys.Plan, key: true}
	if q.plan.Outline.Union {
		if key[0].Kind != schema.Struct || r.options.KeyWindow != "" {
			return nil
		}
		q.branch = branchOf(key)
	}
	how, err := r.read(&e.key, q)
	if how == nil || err != nil || how.Columns == nil && how.Identity == nil {
		return err
	}
	if err := r.scratch.Hold(2 * len(key) * copyBytes); err != nil {
		return err
	}
	e.keyFields, e.identity = how.Columns.Append(e.keyFields[:0], key), how.Identity.Append(e.identity[:0], key)
	c.fields = nil
	if !r.setKey(e.identity, e.keyFields) {
		c.key = nil
		return column.ErrRepeatedField
	}
	return nil
}

func (r *reader) followValue(c *change) error {
	e := &r.evolution
	q := question{plan: c.declared.plan, path: c.declared.path}
	q.event, q.hasRows = c.event.Op != envelope.None, c.choice.Format != ""
	if q.plan != nil && q.plan.Outline != nil && q.plan.Outline.Union && !q.event {
		q.branch = branchOf(c.row)
	}
	how, err := r.read(&e.value, q)
	if how == nil || err != nil || how.Columns == nil && how.typeField == nil {
		return err
	}
	if !q.event && r.explode == "" && c.declared.wrapped == (q.plan.Outline.Kind == schema.Struct) {
		return nil // A JSON Schema is not enforced, and this value is not what it declares.
	}
	// A value at most doubles, if each of its parts moves into a branch.
	if err := r.scratch.Hold(2 * (len(c.row) + len(c.event.Before)) * copyBytes); err != nil {
		return err
	}
	c.declared.reading, c.declared.wrapped = how, how.Wrapped
	if c.row != nil {
		e.row = append(how.Columns.Append(e.row[:0], c.row), how.typeField...)
		e.row.Close(0)
		c.row = e.row
	}
	if c.event.After != nil && c.row != nil {
		c.event.After = c.row
	}
	if c.event.Before != nil {
		e.before = how.Columns.Append(e.before[:0], c.event.Before)
		c.event.Before = e.before
	}
	if c.event.Key != nil {
		e.eventKey = how.Columns.Append(e.eventKey[:0], c.event.Key)
		c.event.Key = e.eventKey
	}
	return nil
}

// branchOf returns the name of the one field that a union's struct has.
func branchOf(union column.Value) string {
	if len(union) < 2 {
		return ""
	}
	return string(union[1].Name)
}

// read returns the reading of the change's row or key, which may be nil, and lets the change carry
// what that has taught the table. last is the answer that is likely to serve again.
func (r *reader) read(last *answer, q question) (*reading, error) {
	q.lineage = r.change.lineage
	if q != last.question {
		*last = answer{q, r.findReading(q)}
	}
	how := last.reading
	if how == nil {
		return nil, nil
	}
	if how.err == nil {
		r.change.lineage = how.Lineage
	}
	return how, how.err
}

func (r *reader) findReading(q question) *reading {
	d, from := r.declarationOf(q), q.lineage
	if d.Outline == nil && (q.key || from == nil || len(from.RecordTypes) == 0) {
		return nil
	}
	if from == nil && r.change.choice.HasFirstRules() {
		from = lineage.Frozen(r.stored.Type(), r.Decoder.options.Mask)
	}
	return r.lineages.reading(from, d, func() *reading {
		learned, err := lineage.Learn(from, d, r.lineageSettings(from))
		how := &reading{Reading: learned, err: err}
		if learned.RecordType != "" {
			name := []byte(learned.Lineage.TypeColumn)
			how.typeField = column.Value{{Name: name, Kind: schema.String, Bytes: []byte(learned.RecordType)}}
		}
		if err == nil && learned.Lineage.Value == schema.Plain {
			how.branch = d.Branch
		}
		return how
	})
}

// declarationOf returns what the plan says of the row or the key. That has no outline if it says nothing.
func (r *reader) declarationOf(q question) lineage.Declaration {
	if q.plan == nil || q.plan.Outline == nil {
		return lineage.Declaration{}
	}
	record := q.plan.Outline
	row := record
	if r.explode != "" && !q.event {
		q.path = "" // The row has the record's own fields too.
	}
	for name := range strings.FieldsFuncSeq(q.path, func(c rune) bool { return c == '.' }) {
		if row = row.Field(name); row == nil {
			return lineage.Declaration{}
		}
	}
	isRow := row.Kind == schema.Struct && !row.Union
	if row.Kind == schema.Null || q.event && !isRow || row.Union && row.Field(q.branch) == nil {
		return lineage.Declaration{}
	}
	d := lineage.Declaration{
		Outline: row, Record: record, Branch: q.branch, Version: q.plan.Version, Key: q.key, Event: q.event,
		HasRows: q.hasRows,
	}
	if !q.key && !q.event {
		d.Explode = r.explode
	}
	return d
}

// A table's lineage seldom changes, so little is kept for any but the latest few.
const (
	maxCachedLineages = 4
	maxCachedReadings = 4096
	// maxCachedLessons bounds the readings that have a lineage of their own.
	maxCachedLessons = 8
)

// lineageCache holds what a decoder has worked out for its table's latest lineages.
type lineageCache struct {
	mu sync.Mutex
	// entries has the one that was used last at its end.
	entries []*lineageEntry
}

type lineageEntry struct {
	lineage  *schema.Lineage
	settings *resolvedSettings
	readings map[lineage.Declaration]*reading
	lessons  int
}

func (c *lineageCache) entryLocked(l *schema.Lineage) *lineageEntry {
	at := slices.IndexFunc(c.entries, func(e *lineageEntry) bool { return e.lineage == l })
	if at < 0 {
		if len(c.entries) == maxCachedLineages {
			c.entries = slices.Delete(c.entries, 0, 1)
		}
		c.entries = append(c.entries, &lineageEntry{lineage: l, readings: map[lineage.Declaration]*reading{}})
	} else {
		found := c.entries[at]
		c.entries = append(slices.Delete(c.entries, at, at+1), found)
	}
	return c.entries[len(c.entries)-1]
}

func (c *lineageCache) reading(l *schema.Lineage, d lineage.Declaration, learn func() *reading) *reading {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entryLocked(l)
	if how := e.readings[d]; how != nil {
		return how
	}
	if len(e.readings) == maxCachedReadings || e.lessons == maxCachedLessons {
		clear(e.readings)
		e.lessons = 0
	}
	how := learn()
	e.readings[d] = how
	if how.Lineage != l {
		e.lessons++
	}
	return how
}

func (c *lineageCache) settings(l *schema.Lineage, resolve func(*schema.Lineage) *resolvedSettings) *resolvedSettings {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entryLocked(l)
	if e.settings == nil {
		e.settings = resolve(l)
	}
	return e.settings
}
