package plan

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

// template is SQL with a gap for each use, to be filled with the SQL of some rows.
type template struct {
	// texts has one more element than uses, which lie between them.
	texts []string
	uses  []int
}

// markerFor returns a start for names that is nowhere in the queries, and so cannot be taken for their text.
func markerFor(r Request) string {
	text, _ := json.Marshal(r) // it has only what came from JSON, and commits
	marker := "frazil_use_"
	for strings.Contains(string(text), marker) {
		marker += "x"
	}
	return marker
}

// markedName returns the name that stands for a use.
func markedName(marker string, use int) string { return fmt.Sprint(marker, use, "_") }

func splitTemplate(sql, marker string) (t template) {
	pieces := strings.Split(sql, marker)
	t.texts = pieces[:1:1]
	for _, piece := range pieces[1:] {
		digits, rest, _ := strings.Cut(piece, "_")
		use, _ := strconv.Atoi(digits)
		t.texts, t.uses = append(t.texts, rest), append(t.uses, use)
	}
	return t
}

// fill returns the SQL that reads a relation for each use.
func (t template) fill(relations []string) string {
	var sql strings.Builder
	for i, use := range t.uses {
		sql.WriteString(t.texts[i])
		sql.WriteString(relations[use])
	}
	sql.WriteString(t.texts[len(t.uses)])
	return sql.String()
}
