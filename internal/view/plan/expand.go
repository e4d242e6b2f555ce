package plan

import (
	"fmt"
	"maps"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/table"
)

// maxUses bounds the SQL of one refresh, which grows as the square of the number of uses.
const maxUses = 32

var errTooManyUses = fmt.Errorf("it reads tables and named subqueries in more than %d places", maxUses)

// expander puts a marked name in the place of each table, and makes the tree one that DuckDB prints faithfully.
type expander struct {
	*planner
	// inlinesWith is set if each name that WITH gives is to be replaced by a copy of its query.
	inlinesWith bool
	copies      *int
	names       *namesRead
	// seesOuter is set within a subquery that may name the columns of a query around it.
	seesOuter bool
	// with has the names that WITH has given. One that stays in the tree has nil.
	with map[string]*namedQuery
}

// namedQuery is an entry of WITH, and what was in scope there.
type namedQuery struct {
	entry syntax.Node
	with  map[string]*namedQuery
}

// expand returns a copy of the query's tree, and sets the planner's uses.
func (p *planner) expand(inlinesWith bool) (syntax.Node, error) {
	p.uses = nil
	return expander{planner: p, inlinesWith: inlinesWith, copies: new(int)}.expandTree(p.Tree)
}

func (x expander) expandTree(tree *query.Tree) (syntax.Node, error) {
	root := clone(tree.Query)
	if err := x.keepNames(root); err != nil {
		return nil, err
	}
	var nodes []syntax.Node
	root.Visit(func(n syntax.Node) { nodes = append(nodes, n) })
	for _, n := range nodes {
		simplify(n)
	}
	x.names, x.with, x.seesOuter = readNames(root), nil, false
	x.names.readsUnnamed = x.names.readsUnnamed || x.readsAll
	root.Visit(x.names.dropNamespace)
	return root, x.expand(root)
}

func (x expander) expand(n syntax.Node) error {
	var kept []syntax.Node
	for _, entry := range n.Child("cte_map").Children("map") {
		name, named := syntax.Lower(entry.Text("key")), &namedQuery{entry.Child("value"), x.with}
		if x.seesOuter { // where a copy of its query goes, those names might mean other columns
			x.rulesOut("it has a WITH within a subquery: move that to the start")
		}
		if !x.inlinesWith || named.entry.Child("query").Child("node").Text("type") == "RECURSIVE_CTE_NODE" {
			if err := x.expand(entry); err != nil {
				return err
			}
			kept, named = append(kept, entry), nil
		}
		x.with = withName(x.with, name, named)
	}
	if n["cte_map"] != nil {
		n["cte_map"] = members{}
		defer func() { n["cte_map"] = members{"map": listOf(kept...)} }()
	}
	switch n.Text("type") {
	case "BASE_TABLE":
		return x.expandTable(n)
	case "RECURSIVE_CTE_NODE":
		x.rulesOut("it is recursive")
		if err := x.expand(n.Child("left")); err != nil {
			return err
		}
		x.with = withName(x.with, syntax.Lower(n.Text("cte_name")), nil)
		return x.expand(n.Child("right"))
	case "SHOW_REF":
		return query.Errorf(query.Unsupported, "a view cannot have DESCRIBE, SHOW or SUMMARIZE")
	case "JOIN":
		if err := x.expand(n.Child("left")); err != nil {
			return err
		}
		x.seesOuter = true
		return x.expandAll(n.Child("condition"), n.Child("right"))
	}
	x.seesOuter = x.seesOuter || n.Text("class") == "SUBQUERY"
	return x.expandAll(parts(n)...)
}

func (x expander) expandAll(nodes ...syntax.Node) error {
	for _, n := range nodes {
		if err := x.expand(n); err != nil {
			return err
		}
	}
	return nil
}

func withName(with map[string]*namedQuery, name string, named *namedQuery) map[string]*namedQuery {
	more := map[string]*namedQuery{}
	maps.Copy(more, with)
	more[name] = named
	return more
}

func (x expander) expandTable(n syntax.Node) error {
	name, qualifier := syntax.Lower(n.Text("table_name")), syntax.Lower(n.Text("schema_name"))
	named, isNamed := x.with[name]
	if n.Text("alias") == "" {
		n["alias"] = n.Text("table_name")
	}
	ns, isNamespace := table.ParseNamespace(qualifier)
	if !isNamespace {
		ns = table.Live
	}
	*x.copies++
	switch {
	case x.inlinesWith && *x.copies > maxUses:
		return errTooManyUses
	case isNamed && qualifier == "" && named == nil:
		return nil
	case isNamed && qualifier == "":
		body := clone(named.entry.Child("query").Child("node"))
		becomeSubquery(n, body, named.entry.Texts("aliases"))
		x.with, x.seesOuter = named.with, false
		return x.expand(body)
	case x.Inlined[name] != nil && ns == table.Live:
		return x.inlineView(n, x.Inlined[name])
	case x.Inputs[name] == nil:
		return query.Errorf(query.Unsupported, "the view reads %s.%s beside another view of the same table, and the two "+
			"cannot be had at one snapshot of that: read live.%[2]s, or only one of them", ns, name)
	}
	n["catalog_name"], n["schema_name"], n["table_name"] = "", "", markedName(x.marker, len(x.uses))
	x.uses = append(x.uses, newUse(name, ns, x.Inputs[name], x.names))
	return nil
}

// becomeSubquery turns a table into a subquery. Its first columns have the names, unless the table's alias gave others.
func becomeSubquery(n, body syntax.Node, names []string) {
	given := n.Texts("column_name_alias")
	names = append(given, names[min(len(given), len(names)):]...)
	replace(n, syntax.Node{"type": "SUBQUERY", "column_name_alias": textList(names...)})
	n["subquery"] = members{"node": members(body)}
}

// inlineView turns a view's name into its query, whose columns get the types that the view stores.
func (x expander) inlineView(n syntax.Node, tree *query.Tree) error {
	alone := &planner{Request: x.Request, ctx: x.ctx, sql: x.sql, marker: x.marker}
	alone.Tree = tree
	stored, err := alone.planFullRun()
	if err != nil {
		return err
	}
	body, err := x.expandTree(tree)
	if err != nil {
		return err
	}
	var list []syntax.Node
	names := make([]string, stored.outputs[len(stored.outputs)-1].position+1)
	for position := range names {
		names[position] = fmt.Sprint("c", position)
	}
	for _, o := range stored.outputs {
		item := columnRef(names[o.position])
		if o.isCast() || o.isCollated {
			cast, err := x.sql.Parse(x.ctx, "SELECT "+o.cast(names[o.position])+" FROM t", "")
			if err != nil {
				return err
			}
			item = clone(cast.Query.Children("select_list")[0])
		}
		item["alias"] = o.field.Name
		list = append(list, item)
	}
	inner, outer := syntax.Node{"alias": "stored"}, selectOf(list...)
	becomeSubquery(inner, body, names)
	outer["from_table"] = members(inner)
	becomeSubquery(n, outer, nil)
	return nil
}
