package rename

import (
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Learn returns the lineage that also knows the fields of the struct v. It is for a value that Matcher.Inspect
// finds to be New. The lineage from may be nil.
func (r *Rules) Learn(from *schema.Lineage, v column.Value) *schema.Lineage {
	l := from.Clone()
	r.learn(&l.Row, v)
	return l
}

func (r *Rules) learn(n *schema.Node, v column.Value) {
	switch v[0].Kind {
	case schema.Struct:
		r.learnFields(n, v)
	case schema.List, schema.Map:
		if n.Element == nil && r != nil {
			n.Element = &schema.Node{}
		}
		if n.Element != nil {
			for part := range v.Parts() {
				r.learn(n.Element, part)
			}
		}
	default:
	}
}

func (r *Rules) learnFields(n *schema.Node, v column.Value) {
	for field := range v.Parts() {
		name := string(field[0].Name)
		if g := r.groupOf(name); g != nil && g.memberIn(n) == nil {
			addMember(n, name)
		}
	}
	for _, g := range r.all() {
		if m := g.memberIn(n); m != nil {
			g.tie(n, m)
		}
	}
	for field := range v.Parts() {
		name := string(field[0].Name)
		m := n.Member(n.SourceOf(name))
		if m == nil || m.Source != name && !slices.Contains(m.Tied, name) && r.groupOf(name) == nil {
			continue
		}
		if !hasUsed(m, name) {
			m.Met = with(m.Met, name)
		}
		r.Within(m).learn(&m.Inner, field)
	}
}

// memberIn returns the node's member that has one of the group's names, or nil.
func (g *group) memberIn(n *schema.Node) *schema.Member {
	for _, name := range g.names {
		if m := n.Member(n.SourceOf(name)); m != nil {
			return m
		}
	}
	return nil
}

// untied returns those of the group's names that are yet to be tied to the member. It leaves out any that belongs
// to another member, since only a join can take it from that one.
func (g *group) untied(n *schema.Node, m *schema.Member) (names []string) {
	if g.given == "" {
		return nil
	}
	for _, name := range g.names {
		owner := n.Member(n.SourceOf(name))
		if !slices.Contains(m.Tied, name) && (owner == nil || owner == m) {
			names = append(names, name)
		}
	}
	return names
}

func (g *group) isTied(n *schema.Node, m *schema.Member) bool {
	return (g.given == "" || m.Given != "") && len(g.untied(n, m)) == 0
}

// tie gives the member the group's names.
func (g *group) tie(n *schema.Node, m *schema.Member) {
	for _, name := range g.untied(n, m) {
		tieName(n, m, name)
	}
	if m.Given == "" {
		m.Given = g.given
	}
}

func tieName(n *schema.Node, m *schema.Member, name string) {
	m.Tied = with(m.Tied, name)
	if name != m.Source {
		setLaterName(n, name, m.Source)
	}
}

func setLaterName(n *schema.Node, name, source string) {
	if n.LaterNames == nil {
		n.LaterNames = map[string]string{}
	}
	n.LaterNames[name] = source
}

func addMember(n *schema.Node, source string) {
	n.Members = append(n.Members, schema.Member{Source: source, Name: source})
}

// hasUsed reports whether a record or its schema has called the member by the name.
func hasUsed(m *schema.Member, name string) bool {
	return name == m.Source || slices.Contains(m.Met, name) ||
		slices.ContainsFunc(m.Spellings, func(s schema.Variant) bool {
			return s.Name == name || slices.Contains(s.Aliases, name)
		})
}

// with returns a sorted copy of the names that has some more.
func with(names []string, more ...string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(names, more))))
}
