package plan

import (
	"maps"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/syntax"
)

// This file has what it takes to change DuckDB's tree of a query. A node's members are plain maps and lists.

type members = map[string]any

func clone(n syntax.Node) syntax.Node {
	if n == nil {
		return nil
	}
	return cloneValue(members(n)).(members)
}

func cloneValue(value any) any {
	switch value := value.(type) {
	case members:
		copied := make(members, len(value))
		for key, member := range value {
			copied[key] = cloneValue(member)
		}
		return copied
	case []any:
		copied := make([]any, len(value))
		for i, item := range value {
			copied[i] = cloneValue(item)
		}
		return copied
	default:
		return value
	}
}

// replace turns a node into a copy of another, and keeps its alias.
func replace(n, by syntax.Node) {
	alias, copied := n.Text("alias"), clone(by)
	clear(n)
	maps.Copy(n, copied)
	n["alias"] = alias
}

func listOf(nodes ...syntax.Node) []any {
	list := make([]any, len(nodes))
	for i, n := range nodes {
		list[i] = members(n)
	}
	return list
}

func textList(texts ...string) []any {
	list := make([]any, len(texts))
	for i, text := range texts {
		list[i] = text
	}
	return list
}

// parts returns the nodes directly within a node, in a fixed order.
func parts(n syntax.Node) (found []syntax.Node) {
	for _, key := range slices.Sorted(maps.Keys(n)) {
		if child := n.Child(key); child != nil {
			found = append(found, child)
		}
		found = append(found, n.Children(key)...)
	}
	return found
}

// walkExpression calls visit for an expression and for what is within it, wherever visit
// reports true. It does not enter the query of a subquery. The expression may be nil.
func walkExpression(n syntax.Node, visit func(syntax.Node) bool) {
	if n == nil || !visit(n) {
		return
	}
	if n.Text("class") == "SUBQUERY" {
		walkExpression(n.Child("child"), visit)
		return
	}
	for _, part := range parts(n) {
		walkExpression(part, visit)
	}
}

// find returns the outermost nodes that match, within some expressions.
func find(matches func(syntax.Node) bool, expressions ...syntax.Node) (found []syntax.Node) {
	for _, expression := range expressions {
		walkExpression(expression, func(n syntax.Node) bool {
			if matches(n) {
				found = append(found, n)
				return false
			}
			return true
		})
	}
	return found
}

func ofClass(class string) func(syntax.Node) bool {
	return func(n syntax.Node) bool { return n.Text("class") == class }
}

// functionName returns the lower-case name of a function or a window function, or else "".
func functionName(n syntax.Node) string { return syntax.Lower(n.Text("function_name")) }

func isUnnest(n syntax.Node) bool {
	return slices.Contains([]string{"unnest", "unlist", "generate_subscripts", "regexp_split_to_table"}, functionName(n))
}

// conjuncts returns the conditions that must all hold for a condition to hold. It may be nil.
func conjuncts(condition syntax.Node) (all []syntax.Node) {
	if condition.Text("type") != "CONJUNCTION_AND" {
		return []syntax.Node{condition}
	}
	for _, part := range condition.Children("children") {
		all = append(all, conjuncts(part)...)
	}
	return all
}

func columnRef(names ...string) syntax.Node {
	return syntax.Node{"class": "COLUMN_REF", "type": "COLUMN_REF", "column_names": textList(names...)}
}

// call returns a call of a function, with all the members that DuckDB's parser gives one.
func call(function string, arguments ...syntax.Node) syntax.Node {
	unnamed := make([]syntax.Node, len(arguments))
	for i, argument := range arguments {
		unnamed[i] = clone(argument)
		unnamed[i]["alias"] = ""
	}
	return syntax.Node{
		"class": "FUNCTION", "type": "FUNCTION", "function_name": function, "schema": "", "catalog": "",
		"children": listOf(unnamed...), "filter": nil, "order_bys": members{"type": "ORDER_MODIFIER", "orders": listOf()},
		"distinct": false, "is_operator": false, "export_state": false,
	}
}

// castText returns a text that is cast to a type.
func castText(text, typeID string) syntax.Node {
	value := members{"type": members{"id": "VARCHAR"}, "is_null": false, "value": text}
	return syntax.Node{
		"class": "CAST", "type": "OPERATOR_CAST", "cast_type": members{"id": typeID},
		"child": members{"class": "CONSTANT", "type": "VALUE_CONSTANT", "value": value},
	}
}

// selectOf returns a SELECT of expressions, with no FROM.
func selectOf(expressions ...syntax.Node) syntax.Node {
	return syntax.Node{
		"type": "SELECT_NODE", "cte_map": members{}, "select_list": listOf(expressions...),
		"from_table": members{"type": "EMPTY"}, "aggregate_handling": "STANDARD_HANDLING",
	}
}

// modifier returns a query's modifier of a type, or nil.
func modifier(query syntax.Node, typeName string) syntax.Node {
	for _, m := range query.Children("modifiers") {
		if m.Text("type") == typeName {
			return m
		}
	}
	return nil
}

func hasLimit(query syntax.Node) bool {
	return modifier(query, "LIMIT_MODIFIER") != nil || modifier(query, "LIMIT_PERCENT_MODIFIER") != nil
}

// withoutOrder takes away an ORDER BY that chooses no rows, since a table's rows have no order.
func withoutOrder(query syntax.Node) syntax.Node {
	if !hasLimit(query) && len(modifier(query, "DISTINCT_MODIFIER").Children("distinct_on_targets")) == 0 {
		isOrder := func(m syntax.Node) bool { return m.Text("type") == "ORDER_MODIFIER" }
		query["modifiers"] = listOf(slices.DeleteFunc(query.Children("modifiers"), isOrder)...)
	}
	return query
}

func hasCollation(query syntax.Node) (found bool) {
	query.Visit(func(n syntax.Node) { found = found || n.Text("class") == "COLLATE" })
	return found
}

// printExpression returns the SQL of an expression, without its alias.
func (p *planner) printExpression(expression syntax.Node) (string, error) {
	bare := maps.Clone(expression)
	bare["alias"] = ""
	sql, err := p.sql.Print(p.ctx, selectOf(bare))
	return "(" + strings.TrimPrefix(sql, "SELECT ") + ")", err
}
