package decode

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"unicode"
	"unicode/utf8"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/debezium"
	"github.com/frazil-io/frazil/internal/decode/mask"
	"github.com/frazil-io/frazil/internal/schema"
)

// Several source tables may share a topic. A table remembers the first that it sees, and names any other
// in the column schema.OriginColumn, so a topic with one source table has no such column.

// sourceTable is the source table of the last event that named one. The next mostly names the same.
type sourceTable struct {
	name debezium.TableName
	// spelled is the name as a table stores it. folded is the same in lower case, or empty until it is needed.
	spelled, folded []byte
}

// read takes the table that an event's source names, and reports whether it names one. masker may be nil.
func (t *sourceTable) read(source column.Value, masker *mask.Masker) bool {
	if !t.name.IsKnown() || !t.name.IsRepeatedIn(source) {
		t.name.Read(source)
		t.spelled, t.folded = storedName(t.name.Append(t.spelled[:0]), masker), t.folded[:0]
	}
	return t.name.IsKnown()
}

func (t *sourceTable) inLowerCase(masker *mask.Masker) []byte {
	if len(t.folded) == 0 {
		var room [128]byte
		for _, c := range string(t.name.Append(room[:0])) {
			t.folded = utf8.AppendRune(t.folded, unicode.ToLower(c))
		}
		t.folded = storedName(t.folded, masker)
	}
	return t.folded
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

// namesOrigins reports whether the table's rows get schema.OriginColumn. A table of the first rules has
// rows of unknown origin, which a null there would pass off as the first source table's.
func namesOrigins(choice *schema.DecodeSettings) bool {
	return choice.Sources.Several && !choice.HasFirstRules()
}

// noteOrigin finds the change's origin, and stores what that shows of the topic's source tables.
// The change must still have the record's own key.
func (r *reader) noteOrigin() {
	c, t := &r.change, &r.sources.table
	if !t.read(c.event.Source, r.masker) {
		return
	}
	if c.choice.Sources.First == "" {
		next := &r.choice.Edit().Sources
		next.First, next.FirstFolded = string(t.spelled), string(t.inLowerCase(r.masker))
	}
	seen := &c.choice.Sources
	switch {
	case string(t.spelled) == seen.First:
		if seen.MayBeRenamed && r.record.TimestampMillis >= seen.SecondMillis {
			next := &r.choice.Edit().Sources
			next.MayBeRenamed, next.SecondMillis = false, 0
		}
	case c.hasRouterField(), !r.isFirstInAnotherCase():
		r.sources.origin = t.spelled
		if !seen.Several {
			r.noteSecondTable()
		}
	}
}

func (r *reader) noteSecondTable() {
	e, next := &r.change.event, &r.choice.Edit().Sources
	next.Several = true
	if e.SharesTopic && len(r.keySource) == 0 && !e.Snapshot {
		next.MayBeRenamed, next.SecondMillis = true, r.record.TimestampMillis
	}
}

// isFirstInAnotherCase reports whether the change's source table is the first one, in other letter case.
// Some databases report a name as each statement spells it. Keys that hold the name keep such tables apart.
func (r *reader) isFirstInAnotherCase() bool {
	c := &r.change
	return len(r.keySource) == 0 && !c.event.SharesTopic &&
		string(r.sources.table.inLowerCase(r.masker)) == c.choice.Sources.FirstFolded
}

// hasRouterField reports whether the change's key has the field that Debezium's topic router adds.
func (c *change) hasRouterField() bool {
	return c.fields != nil && slices.ContainsFunc(debezium.RouterFields, func(name string) bool {
		return c.fields.Field(name) != nil
	})
}
