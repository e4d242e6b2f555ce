package rename

import (
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/schema"
)

// Warnings describes the entries that have not had their effect on a table, once it has columns. An entry may be
// for a field that has yet to come, but more often it is misspelled.
func (r *Rules) Warnings(s *schema.Schema) []string {
	if r == nil || len(s.Fields) == 0 {
		return nil
	}
	warnings := r.unused(rowOf(s), s.Type(), "")
	for _, clash := range Clashes(s) {
		warnings = append(warnings, "rename: "+clash)
	}
	return warnings
}

func rowOf(s *schema.Schema) *schema.Node {
	if s.Lineage == nil {
		return &schema.Node{}
	}
	return &s.Lineage.Row
}

// structWithin returns the node and the type of the struct that a place holds, through any lists and maps.
func structWithin(n *schema.Node, t schema.Type) (*schema.Node, schema.Type) {
	for t.Kind == schema.List || t.Kind == schema.Map {
		t = t.Fields[len(t.Fields)-1].Type
		if n.Element != nil {
			n = n.Element
		}
	}
	return n, t
}

func (r *Rules) unused(n *schema.Node, t schema.Type, path string) (warnings []string) {
	n, t = structWithin(n, t)
	if n.Union {
		return nil // A path may or may not name the branch.
	}
	for _, g := range r.all() {
		m := g.memberIn(n)
		if m == nil && slices.ContainsFunc(g.names, func(name string) bool { return place(t.Fields, name) >= 0 }) {
			continue // The table has yet to take the entry, or has refused it and says why.
		}
		hint := ""
		if m == nil || !hasUsed(m, g.names[0]) {
			hint = hintFor(g.names[0], t, path)
		}
		if m == nil || hint != "" {
			warnings = append(warnings, fmt.Sprintf("rename names %.200q, which no record has had: check its spelling%s",
				path+g.names[0], hint))
		} else if at := place(t.Fields, m.Source); at >= 0 {
			warnings = append(warnings, g.inner.unused(&m.Inner, t.Fields[at].Type, path+g.names[0]+".")...)
		}
	}
	return warnings
}

// hintFor returns a sentence about the field that a name may have been meant for, or "".
func hintFor(name string, t schema.Type, path string) string {
	for _, f := range t.Fields {
		switch {
		case f.Source == name, f.Renamed != "" && strings.EqualFold(f.Renamed, name):
		case strings.EqualFold(f.Source, name):
			return fmt.Sprintf(". The table has %.200q, and letter case counts", path+f.Source)
		case f.Name == name:
			return fmt.Sprintf(". That is a column's name, and its field is %.200q", path+f.Source)
		case strings.HasPrefix(f.Source, name+"."):
			return fmt.Sprintf(`. For the field %.200q, write \. in place of the dot`, f.Source)
		}
	}
	if path == "" && schema.IsReserved(name) {
		return ". A system column cannot be renamed"
	}
	return ""
}

// Clashes describes each column that has a suffix on the name which the setting gives it.
func Clashes(s *schema.Schema) []string { return clashes(rowOf(s), s.Type(), "") }

func clashes(n *schema.Node, t schema.Type, path string) (found []string) {
	n, t = structWithin(n, t)
	for i := range n.Members {
		m := &n.Members[i]
		at := place(t.Fields, m.Source)
		if at < 0 {
			continue
		}
		if f := &t.Fields[at]; m.Given != "" && f.Name != m.Given {
			found = append(found, fmt.Sprintf("the name %.200q for %.200q clashes with another column's, since engines "+
				"ignore letter case: choose another, or rename that column too", m.Given, path+m.Source))
		}
		found = slices.Concat(found, clashes(&m.Inner, t.Fields[at].Type, path+m.Source+"."))
	}
	return found
}
