package decode

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Several source tables may share a topic. A table remembers the first that it sees, and names any other
// in the column schema.OriginColumn, so a topic with one source table has no such column.

// nameParts are the fields of a source that together name its table. name is the connector's topic
// prefix, which tells apart servers whose databases have the same names.
var nameParts = [...]string{"name", "db", "schema", "table", "collection"}

// tableName holds an event's values of nameParts. Any may be empty.
type tableName [len(nameParts)][]byte

const serverPart, databasePart, schemaPart, tablePart, collectionPart = 0, 1, 2, 3, 4

func tableNameOf(source column.Value) (name tableName) {
	if source == nil {
		return name
	}
	for i := 1; i < len(source); i += 1 + int(source[i].Inner) {
		field := &source[i]
		if field.Kind != schema.String {
			continue
		}
		switch string(field.Name) { // This is quicker than a search of nameParts, and runs for every event.
		case "name":
			name[serverPart] = field.Bytes
		case "db":
			name[databasePart] = field.Bytes
		case "schema":
			name[schemaPart] = field.Bytes
		case "table":
			name[tablePart] = field.Bytes
		case "collection":
			name[collectionPart] = field.Bytes
		}
	}
	return name
}

func (n *tableName) isKnown() bool { return len(n[tablePart])+len(n[collectionPart]) > 0 }

// spellTableName joins the parts by dots, apart from those in without. A masked table keeps only a hash.
// The result lasts until the next call.
func (r *reader) spellTableName(name *tableName, without []string) []byte {
	text := r.sources.name[:0]
	for i := range name {
		part := name[i]
		if len(part) == 0 || slices.Contains(without, nameParts[i]) {
			continue
		}
		if len(text) > 0 {
			text = append(text, '.')
		}
		if bytes.IndexByte(part, '.') >= 0 || part[0] == '"' {
			text = column.AppendQuoted(text, part)
		} else {
			text = append(text, part...)
		}
	}
	r.sources.name = text
	const maxNameBytes = 1 << 10 // Every commit repeats a name.
	switch {
	case r.masker != nil:
		return r.masker.Hash(text)
	case len(text) > maxNameBytes:
		return fmt.Appendf(nil, "%.64s…%x", text, sha256.Sum256(text))
	default:
		return text
	}
}

var originColumn = []byte(schema.OriginColumn)

func originNode(origin []byte) column.Node {
	if len(origin) == 0 {
		return column.Node{Name: originColumn}
	}
	return column.Node{Kind: schema.String, Name: originColumn, Bytes: origin}
}

// noteOrigin finds the change's origin, and stores what that shows of the topic's source tables.
// The change must still have the record's own key.
func (r *reader) noteOrigin() {
	c := &r.change
	name := tableNameOf(c.event.Source)
	if !name.isKnown() {
		return
	}
	seen, spelled := &c.choice.Sources, r.spellTableName(&name, nil)
	switch {
	case seen.First == "":
		next := &r.nextChoice().Sources
		next.First = string(spelled)
		if len(r.keySource) > 0 {
			next.FirstBesideKey = string(r.spellTableName(&name, r.options.KeySource))
		}
	case string(spelled) != seen.First:
		r.sources.origin = r.scratch.Keep(append(r.scratch.Bytes, spelled...))
		r.noteOtherTable(&name)
	default:
		if seen.MayBeRenamed && r.record.TimestampMillis >= seen.SecondMillis {
			next := &r.nextChoice().Sources
			next.MayBeRenamed, next.SecondMillis = false, 0
		}
		if seen.Several && c.choice.HasFirstRules() { // There a null may also stand for an unknown table.
			r.sources.origin = r.scratch.Keep(append(r.scratch.Bytes, spelled...))
		}
	}
}

const warnCollidingKeys = "the topic holds more than one source table (see the column " + schema.OriginColumn + "), " +
	"and their keys do not tell them apart, so rows with the same key replace each other. That is right if a table " +
	"was renamed, or if the keys are unique across the tables. If not, name what differs in key_source, such as " +
	"[db, table], with schema or name if those differ, and run `frazil rebuild`"

// noteOtherTable is called for each change from a source table other than the first.
func (r *reader) noteOtherTable(name *tableName) {
	c := &r.change
	if !c.choice.Sources.Several {
		next := &r.nextChoice().Sources
		next.Several = true
		if !c.event.Snapshot {
			next.MayBeRenamed, next.SecondMillis = true, r.record.TimestampMillis
		}
	}
	if r.keysMayCollide(name) {
		r.warn(warnCollidingKeys)
	}
}

// keysMayCollide reports whether a row of another source table could have the change's key.
func (r *reader) keysMayCollide(name *tableName) bool {
	c := &r.change
	switch {
	case c.op != schema.Upsert || c.row == nil || c.event.Partial, c.key == nil && len(r.options.Key) == 0:
		return false
	case len(r.keySource) == 0 && c.event.SharesTopic, r.hasRouterField():
		return false
	case len(r.keySource) == 0:
		return true
	default:
		return string(r.spellTableName(name, r.options.KeySource)) != c.choice.Sources.FirstBesideKey
	}
}

// hasRouterField reports whether the table's key has a text from the record's key that is in no column
// of the row, beside another field. Debezium's topic router adds such a field, under any name.
func (r *reader) hasRouterField() bool {
	c := &r.change
	const structOfOneField = 2
	if len(c.fields) <= structOfOneField || c.row == nil {
		return false
	}
	for field := range c.fields.Parts() {
		name := string(field[0].Name)
		inKey := len(r.options.Key) == 0 || slices.Contains(r.options.Key, name)
		if inKey && field[0].Kind == schema.String && c.row.Field(name) == nil {
			return true
		}
	}
	return false
}
