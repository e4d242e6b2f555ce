package plan

import (
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/query/token"
)

// A plan's SQL is DuckDB's print of a tree. This file changes a tree so that its print means what the user wrote.

// keepNames gives an alias to each column that DuckDB names by its text, if that text is about to change.
func (p *planner) keepNames(root syntax.Node) (err error) {
	changes := func(n syntax.Node) bool { return n.Text("class") == "SUBQUERY" || isMisprinted(n) }
	var items []syntax.Node
	root.Visit(func(n syntax.Node) {
		items = append(items, filter(n.Children("select_list"), func(item syntax.Node) bool {
			return item.Text("alias") == "" && find(changes, item) != nil && find(ofClass("STAR"), item) == nil
		})...)
	})
	names := make([]string, len(items))
	for i, item := range items {
		if names[i], err = p.printExpression(item); err != nil {
			return err
		}
	}
	for i, item := range items {
		item["alias"] = names[i][1 : len(names[i])-1]
	}
	return nil
}

// isMisprinted reports whether a node is a number that DuckDB prints as one of another type, as it does 1e3 and 2.
func isMisprinted(n syntax.Node) bool {
	t := n.Child("value").Child("type")
	width, _ := strconv.Atoi(t.Child("type_info").Text("width"))
	scale, _ := strconv.Atoi(t.Child("type_info").Text("scale"))
	digits := len(strings.TrimPrefix(n.Child("value").Text("value"), "-"))
	isOddDecimal := t.Text("id") == "DECIMAL" && (scale == 0 || width != max(digits, scale+1))
	return n.Text("class") == "CONSTANT" && (t.Text("id") == "DOUBLE" || isOddDecimal)
}

// simplify changes a node to one with the same meaning, where DuckDB would print it wrongly or it would cost more.
func simplify(n syntax.Node) {
	switch value := n.Child("value"); {
	case isMisprinted(n) && value.Child("type").Text("id") == "DOUBLE":
		replace(n, castText(value.Text("value"), "DOUBLE"))
	case isMisprinted(n):
		number := clone(n)
		number["alias"] = ""
		cast := castText("", "")
		cast["cast_type"], cast["child"] = value["type"], members(number)
		replace(n, cast)
	case n.Text("relation_name") != "": // the table of a star is printed without quotes
		n["relation_name"] = token.QuoteName(n.Text("relation_name"))
	case n.Text("ref_type") == "CROSS": // it is printed as a comma, which binds less tightly than a later JOIN
		n["ref_type"], n["condition"] = "REGULAR", members(castText("t", "BOOLEAN"))
	case n.Text("subquery_type") == "EXISTS": // or a star would have every column read
		inner := n.Child("subquery").Child("node")
		list := inner.Children("select_list")
		isPlain := len(inner.Children("modifiers")) == 0 && len(inner.Children("group_expressions")) == 0 &&
			inner.Text("aggregate_handling") == "STANDARD_HANDLING"
		if isPlain && len(list) == 1 && isPlainStar(list[0]) {
			replace(list[0], castText("t", "BOOLEAN"))
		}
	}
}
