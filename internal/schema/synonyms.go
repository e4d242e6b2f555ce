package schema

import (
	"reflect"
	"slices"
)

// Synonyms are the names that one field has had. A table keeps them through a rebuild, for its masks:
// the records that showed the rename may have left the topic by then.
type Synonyms struct {
	Names []string `json:"names"`
	// Inner has the synonyms of the fields within it, through any lists, maps and unions.
	Inner []Synonyms `json:"inner,omitzero"`
}

// cleared returns what a table that starts over keeps of its lineage. That is usually nil.
func (l *Lineage) cleared() *Lineage {
	if l == nil {
		return nil
	}
	kept := slices.Clone(l.Synonyms)
	for _, s := range l.Row.synonyms() {
		if !slices.ContainsFunc(kept, func(have Synonyms) bool { return reflect.DeepEqual(have, s) }) {
			kept = append(kept, s)
		}
	}
	if len(kept) == 0 {
		return nil
	}
	return &Lineage{Synonyms: kept}
}

func (n *Node) synonyms() (all []Synonyms) {
	if n.Element != nil {
		all = n.Element.synonyms()
	}
	members := n.BySource()
	for i := range n.Members {
		m := &n.Members[i]
		s := Synonyms{Names: slices.Clone(m.Tied), Inner: m.Inner.synonyms()}
		if len(m.Spellings) == 0 || len(m.Tied) > 0 {
			s.Names = append(s.Names, m.Source)
		}
		for _, variant := range m.Spellings {
			s.Names = append(append(s.Names, variant.Name), variant.Aliases...)
		}
		// A relation that goes only one way is a guess, and a rebuild is how a user gets rid of it.
		for _, name := range m.Related {
			if other := members[n.SourceOf(name)]; other != nil && slices.Contains(other.Related, m.Source) {
				s.Names = append(s.Names, name)
			}
		}
		slices.Sort(s.Names)
		s.Names = slices.Compact(s.Names)
		if len(s.Names) > 1 || len(s.Inner) > 0 {
			all = append(all, s)
		}
		if m.IsBranch() {
			all = append(all, s.Inner...)
		}
	}
	return all
}
