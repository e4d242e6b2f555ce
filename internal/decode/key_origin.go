package decode

import (
	"crypto/sha256"
	"fmt"
	"unicode"
	"unicode/utf8"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/decode/mask"
	"github.com/frazil-io/frazil/internal/schema"
)

// originTracker tells apart the source tables that share a topic. A table remembers the first source table that it
// sees, and names any other in the column schema.OriginColumn, so a topic with one source table has no such column.
type originTracker struct {
	*workspace
	// origin is the change's value of schema.OriginColumn. It is empty for a null.
	origin []byte
	table  sourceTable
}

// recordOrigin finds the change's origin, and stores what that shows of the topic's source tables.
// The change must still have the record's own key.
func (o *originTracker) recordOrigin() {
	c, t := &o.change, &o.table
	if !t.read(c.event.Source, o.masker) {
		return
	}
	if c.decoding.Sources.First == "" {
		next := &o.decoding.Edit().Sources
		next.First, next.FirstFolded = string(t.stored), string(t.inLowerCase(o.masker))
	}
	seen := &c.decoding.Sources
	switch {
	case string(t.stored) == seen.First:
		if seen.MayBeRenamed && o.record.TimestampMillis >= seen.SecondMillis {
			next := &o.decoding.Edit().Sources
			next.MayBeRenamed, next.SecondMillis = false, 0
		}
	case c.hasRouterField(), !o.isFirstInAnotherCase():
		o.origin = t.stored
		if !seen.Several {
			o.recordSecondTable()
		}
	}
}

func (o *originTracker) recordSecondTable() {
	e, next := &o.change.event, &o.decoding.Edit().Sources
	next.Several = true
	if e.SharesTopic && len(o.keySource) == 0 && !e.Snapshot {
		next.MayBeRenamed, next.SecondMillis = true, o.record.TimestampMillis
	}
}

// isFirstInAnotherCase reports whether the change's source table is the first one, in different letter case. Some
// databases report a name as each statement wrote it. If keys hold the name, such tables are kept apart.
func (o *originTracker) isFirstInAnotherCase() bool {
	c := &o.change
	return len(o.keySource) == 0 && !c.event.SharesTopic &&
		string(o.table.inLowerCase(o.masker)) == c.decoding.Sources.FirstFolded
}

// sourceTable is the source table of the last event that named one. The next event usually names the same.
type sourceTable struct {
	name debezium.TableName
	// stored is the name as a table stores it. lowerCase is the same in lower case, or empty until it is needed.
	stored, lowerCase []byte
}

// read takes the table that an event's source names, and reports whether it names one. masker may be nil.
func (t *sourceTable) read(source column.Value, masker *mask.Masker) bool {
	if !t.name.IsKnown() || !t.name.IsRepeatedIn(source) {
		t.name.Read(source)
		t.stored = storedName(t.name.Append(t.stored[:0]), masker)
		t.lowerCase = t.lowerCase[:0]
	}
	return t.name.IsKnown()
}

func (t *sourceTable) inLowerCase(masker *mask.Masker) []byte {
	if len(t.lowerCase) == 0 {
		var room [128]byte
		for _, c := range string(t.name.Append(room[:0])) {
			t.lowerCase = utf8.AppendRune(t.lowerCase, unicode.ToLower(c))
		}
		t.lowerCase = storedName(t.lowerCase, masker)
	}
	return t.lowerCase
}

// storedName overwrites a name with what a table may store of it. A masked table keeps only a hash.
func storedName(name []byte, masker *mask.Masker) []byte {
	const maxNameBytes = 1 << 10 // Every commit repeats a name.
	switch {
	case masker != nil:
		return append(name[:0], masker.Hash(name)...)
	case len(name) > maxNameBytes:
		return fmt.Appendf(nil, "%.64s…%x", name, sha256.Sum256(name))
	default:
		return name
	}
}

var originColumn = []byte(schema.OriginColumn)

func originNode(origin []byte) column.Node {
	if len(origin) == 0 {
		return column.Node{Name: originColumn}
	}
	return column.Node{Kind: schema.String, Name: originColumn, Bytes: origin}
}

// namesOrigins reports whether the table's rows get schema.OriginColumn. A table with legacy rules has rows of
// unknown origin, and a null in that column would wrongly say that they are the first source table's.
func namesOrigins(decoding *schema.DecodeSettings) bool {
	return decoding.Sources.Several && !decoding.HasLegacyRules()
}
