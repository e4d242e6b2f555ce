package plan

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/query/syntax"
)

// This file finds the leaves of a block, and the equalities between them.

// readFrom adds the leaves of a FROM to the block.
func (p *planner) readFrom(b *block, n syntax.Node) {
	r := &relation{hasMore: true}
	switch name, isUse := strings.CutPrefix(n.Text("table_name"), p.marker); {
	case n.Text("type") == "EMPTY":
		return
	case n.Text("type") == "JOIN":
		p.readJoin(b, n)
		return
	case isUse:
		use, _ := strconv.Atoi(strings.TrimSuffix(name, "_"))
		r = &relation{uses: []int{use}, isUse: true}
		for _, f := range p.uses[use].Columns {
			r.columns = append(r.columns, syntax.Lower(f.Name))
		}
	case n.Text("type") == "SUBQUERY":
		r = p.readLeaf(n.Child("subquery").Child("node"), b.soFar())
		if n.Text("alias") == "" {
			n["alias"] = fmt.Sprint("frazil_subquery_", len(b.leaves))
		}
	case n.Text("type") == "TABLE_FUNCTION", n.Text("type") == "EXPRESSION_LIST":
		n.Visit(func(part syntax.Node) {
			if part.Text("type") == "BASE_TABLE" {
				p.rulesOut("it has a subquery in VALUES, or in the arguments of a table function")
			}
		})
		isOneColumn := isUnnest(n.Child("function")) && len(n.Child("function").Children("children")) == 1 &&
			n.Text("with_ordinality") != "WITH_ORDINALITY"
		r.hasMore = !isOneColumn || n.Texts("column_name_alias") == nil
	default:
		p.rulesOut("it has PIVOT, or a FROM of another rare kind")
	}
	l := &leaf{relation: r, alias: syntax.Lower(n.Text("alias")), names: slices.Clone(r.columns), isRequired: true}
	for i, name := range n.Texts("column_name_alias") {
		if i == len(l.names) {
			l.names = append(l.names, "")
		}
		l.names[i] = syntax.Lower(name)
	}
	l.correlate()
	b.leaves = append(b.leaves, l)
}

// correlate takes the equalities that tie the leaf's own SELECT to the one that reads it, if there are any.
func (l *leaf) correlate() {
	if l.block != nil && l.block.correlations != nil {
		l.matches, l.isCorrelated, l.isRequired = l.block.correlations, true, false
	}
}

func (p *planner) readJoin(b *block, n syntax.Node) {
	first := len(b.leaves)
	p.readFrom(b, n.Child("left"))
	middle := len(b.leaves)
	p.readFrom(b, n.Child("right"))
	isInFrom := func(l *leaf) bool { return !l.isHidden }
	left := &scope{leaves: filter(b.leaves[first:middle], isInFrom)}
	right := &scope{leaves: filter(b.leaves[middle:], isInFrom)}
	equalities := (&scope{leaves: slices.Concat(left.leaves, right.leaves)}).equalities(n.Child("condition"))
	for _, name := range n.Texts("using_columns") {
		from, to := left.resolve(columnRef(name)), right.resolve(columnRef(name))
		if from.leaf == nil || to.leaf == nil {
			p.rulesOut("it has USING with a subquery whose columns are not plain")
			continue
		}
		to.leaf.merged = append(to.leaf.merged, syntax.Lower(name))
		equalities = append(equalities, edge{from, to}, edge{to, from})
	}
	p.readSubqueries(b, n.Child("condition"), true)

	joinType, optional := n.Text("join_type"), right.leaves
	if joinType == "RIGHT" {
		optional = left.leaves
	}
	switch {
	case n.Text("ref_type") != "REGULAR":
		p.rulesOut(fmt.Sprintf("it has a join that is %s", n.Text("ref_type")))
	case n.Text("alias") != "":
		p.rulesOut("it gives a join an alias")
	case joinType == "INNER":
		b.filters = append(b.filters, equalities...)
	case joinType == "FULL" || joinType == "RIGHT" && n.Texts("using_columns") != nil:
		p.rulesOut("it has a FULL JOIN, or a RIGHT JOIN with USING")
	case len(optional) != 1 || len(b.leaves[first:]) > len(left.leaves)+len(right.leaves) && joinType == "RIGHT":
		p.rulesOut("the outer side of a join is itself a join: put that in a subquery")
	default:
		l := optional[0]
		l.isRequired, l.isHidden = false, joinType == "SEMI" || joinType == "ANTI"
		if !l.isCorrelated {
			l.matches = filter(equalities, func(e edge) bool { return e.to.leaf == l })
		}
	}
}

// readSubqueries adds a leaf for each subquery of an expression. isFilter says that null counts as false there.
func (p *planner) readSubqueries(b *block, expression syntax.Node, isFilter bool) {
	if expression.Text("class") == "CONJUNCTION" {
		for _, part := range expression.Children("children") {
			p.readSubqueries(b, part, isFilter)
		}
		return
	}
	for _, n := range find(ofClass("SUBQUERY"), expression) {
		l := &leaf{relation: p.readLeaf(n.Child("subquery").Child("node"), b.soFar()), isHidden: true}
		l.correlate()
		// Elsewhere a null among the values of IN changes its result for every row.
		isIn := isFilter && expression.Text("class") == "SUBQUERY" && n.Text("comparison_type") == "COMPARE_EQUAL"
		if from := b.resolve(n.Child("child")); isIn && !l.isCorrelated && from.leaf != nil {
			l.matches = []edge{{from, ref{leaf: l}}}
		}
		b.leaves = append(b.leaves, l)
		p.readSubqueries(b, n.Child("child"), false)
	}
}

func (b *block) addCorrelations(where syntax.Node) {
	for _, c := range conjuncts(where) {
		if c.Text("type") != "COMPARE_EQUAL" {
			continue
		}
		for _, sides := range [][2]string{{"left", "right"}, {"right", "left"}} {
			from, to := b.resolveOuter(c.Child(sides[0])), b.resolve(c.Child(sides[1]))
			if from.leaf != nil && to.leaf != nil && to.leaf.isRequired {
				b.correlations = append(b.correlations, edge{from, to})
			}
		}
	}
}
