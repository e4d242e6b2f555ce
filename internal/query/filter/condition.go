// Package filter reads the simple conditions of a WHERE: those that compare a part of a row with constants.
//
// A Condition is one as it was written. Given a table's columns and the constants' values it becomes a Test, which
// can be put to a chunk's statistics, to an index or to a row. Whatever DuckDB might read differently is left out.
package filter

import (
	"slices"
	"strconv"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/syntax"
)

// Op says how a value must compare with the operands.
type Op uint8

// The ops. A null passes only IsNull.
const (
	OneOf Op = iota
	NoneOf
	Less
	AtMost
	Greater
	AtLeast
	IsNull
	IsNotNull
)

// Condition is a part of a WHERE that every row of the result meets. It is immutable.
type Condition struct {
	Of       Reference
	Op       Op
	Operands []*Expression
	// list has all constants of the list that the operands were written in, if any. DuckDB casts them to one type.
	list []*Expression
}

// comparisons has each comparison's op, and its op when the column is on the right.
var comparisons = map[string][2]Op{
	"COMPARE_EQUAL": {OneOf, OneOf}, "COMPARE_NOTEQUAL": {NoneOf, NoneOf},
	"COMPARE_LESSTHAN": {Less, Greater}, "COMPARE_LESSTHANOREQUALTO": {AtMost, AtLeast},
	"COMPARE_GREATERTHAN": {Greater, Less}, "COMPARE_GREATERTHANOREQUALTO": {AtLeast, AtMost},
}

// Read returns the simple conditions of a WHERE, which may be nil. isWhole reports whether it has no others.
func Read(where syntax.Node) (all []Condition, isWhole bool) {
	if where == nil {
		return nil, true
	}
	if where.Text("type") != "CONJUNCTION_AND" {
		all = readTerm(where)
		return all, all != nil
	}
	isWhole = true
	for _, child := range where.Children("children") {
		some, isChildWhole := Read(child)
		all = append(all, some...)
		isWhole = isWhole && isChildWhole
	}
	return all, isWhole
}

// readTerm returns conditions that together mean just what the term does, or nil.
func readTerm(n syntax.Node) []Condition {
	children := n.Children("children")
	if ops, ok := comparisons[n.Text("type")]; ok {
		left, right := n.Child("left"), n.Child("right")
		return append(compare(left, ops[0], right), compare(right, ops[1], left)...)
	}
	switch n.Text("type") {
	case "COMPARE_IN":
		return compare(children[0], OneOf, children[1:]...)
	case "COMPARE_NOT_IN":
		return compare(children[0], NoneOf, children[1:]...)
	case "COMPARE_BETWEEN":
		lower := compare(n.Child("input"), AtLeast, n.Child("lower"))
		upper := compare(n.Child("input"), AtMost, n.Child("upper"))
		if lower == nil || upper == nil {
			return nil
		}
		return append(lower, upper...)
	case "OPERATOR_IS_NULL":
		return compare(children[0], IsNull)
	case "OPERATOR_IS_NOT_NULL":
		return compare(children[0], IsNotNull)
	case "COLUMN_REF":
		return isTruth(n, "true")
	case "COMPARE_NOT_DISTINCT_FROM": // x IS TRUE, in which x is cast to BOOLEAN
		truth, isBoolean := n.Child("right").Child("value")["value"].(bool)
		if n.Child("left").Child("cast_type").Text("id") != "BOOLEAN" || !isBoolean {
			return nil
		}
		return isTruth(n.Child("left").Child("child"), strconv.FormatBool(truth))
	case "OPERATOR_NOT":
		return isTruth(children[0], "false")
	case "CONJUNCTION_OR":
		return readAlternatives(children)
	case "SUBQUERY":
		return readAny(n)
	case "FUNCTION":
		return readContainment(syntax.Lower(n.Text("function_name")), children)
	default:
		return nil
	}
}

// compare returns one condition, or nil unless the subject is a part of a row and the operands are constants.
func compare(subject syntax.Node, op Op, operands ...syntax.Node) []Condition {
	of, ok := ReadReference(subject)
	if !ok || slices.ContainsFunc(operands, isNoPlainConstant) {
		return nil
	}
	c := Condition{Of: of, Op: op}
	for _, operand := range operands {
		c.Operands = append(c.Operands, ReadExpression(operand))
	}
	return []Condition{c}
}

// isNoPlainConstant reports whether an expression may read a row, or has a collation, which holds for both
// bounds of a BETWEEN.
func isNoPlainConstant(n syntax.Node) (found bool) {
	n.Visit(func(part syntax.Node) {
		class := part.Text("class")
		// In x.f(), x may be a column. The parser itself puts main before some functions.
		hasReceiver := class == "FUNCTION" && part["schema"] != nil && part.Text("schema") != "main"
		found = found || class == "COLUMN_REF" || class == "SUBQUERY" || class == "COLLATE" || hasReceiver
	})
	return found
}

func isTruth(subject syntax.Node, truth string) []Condition {
	all := compare(subject, OneOf)
	if all != nil {
		all[0].Operands = []*Expression{{isKnown: true, constant: Operand{Kind: cell.Bool, Text: truth}}}
	}
	return all
}

// readAlternatives reads a = 1 OR a = 2 as a IN (1, 2).
func readAlternatives(terms []syntax.Node) (all []Condition) {
	for _, term := range terms {
		one := readTerm(term)
		switch {
		case len(one) != 1 || one[0].Op != OneOf, all != nil && !all[0].Of.equal(one[0].Of):
			return nil
		case all == nil:
			all = one
		default:
			all[0].Operands = append(all[0].Operands, one[0].Operands...)
			all[0].list = append(all[0].list, one[0].list...)
		}
	}
	return all
}

// readAny reads x = ANY(list), which DuckDB's parser turns into x = ANY(SELECT unnest(list)).
func readAny(n syntax.Node) []Condition {
	query := n.Child("subquery").Child("node")
	selected := query.Children("select_list")
	isPlain := query.Child("from_table").Text("type") == "EMPTY" && len(selected) == 1 &&
		query.HasOnly("type", "select_list", "from_table", "aggregate_handling")
	if !isPlain || n.Text("subquery_type") != "ANY" || n.Text("comparison_type") != "COMPARE_EQUAL" {
		return nil
	}
	arguments := selected[0].Children("children")
	if selected[0].Text("function_name") != "unnest" || len(arguments) != 1 {
		return nil
	}
	return isInList(n.Child("child"), arguments[0])
}

// isInList reads a test for a list's element, where either the element or the list is a constant.
func isInList(element, list syntax.Node) []Condition {
	if all := hasElement(list, element); all != nil {
		return all
	}
	if elements := elementsOf(list); elements != nil {
		return asList(compare(element, OneOf, elements...))
	}
	all := compare(element, OneOf, list)
	if all != nil {
		all[0].Operands[0] = readListExpression(list)
	}
	return all
}

// asList notes that the operands of all the conditions were written as one list.
func asList(all []Condition) []Condition {
	var list []*Expression
	for _, c := range all {
		list = append(list, c.Operands...)
	}
	for i := range all {
		all[i].list = list
	}
	return all
}

// hasElement returns the condition that a list in the row has one of the constants.
func hasElement(list syntax.Node, constants ...syntax.Node) []Condition {
	of, ok := readElements(list)
	if !ok || len(constants) == 0 || slices.ContainsFunc(constants, isNoPlainConstant) {
		return nil
	}
	c := Condition{Of: of, Op: OneOf}
	for _, constant := range constants {
		c.Operands = append(c.Operands, ReadExpression(constant))
	}
	return []Condition{c}
}

// elementsOf returns the elements of a list that is written out, or nil.
func elementsOf(list syntax.Node) []syntax.Node {
	if list.Text("type") == "ARRAY_CONSTRUCTOR" || list.Text("function_name") == "list_value" {
		return list.Children("children")
	}
	// Under these casts, the type that the elements first have in common changes no value that can be used.
	to := list.Child("cast_type").Child("type_info").Child("child_type")
	isExact := slices.Contains([]string{"VARCHAR", "INTEGER", "BIGINT"}, to.Text("id"))
	if list.Child("cast_type").Text("id") != "LIST" || !isExact {
		return nil
	}
	elements := elementsOf(list.Child("child"))
	for i, element := range elements {
		elements[i] = syntax.Node{"class": "CAST", "child": map[string]any(element), "cast_type": map[string]any(to)}
	}
	return elements
}

// hasElementOf returns the condition that a list in the row has an element of a parameter that is a list, or nil.
func hasElementOf(list syntax.Node, parameter *Expression) []Condition {
	of, ok := readElements(list)
	if !ok || !parameter.isKnown {
		return nil
	}
	return []Condition{{Of: of, Op: OneOf, Operands: []*Expression{parameter}}}
}

func readContainment(function string, arguments []syntax.Node) (all []Condition) {
	if len(arguments) != 2 {
		return nil
	}
	switch function {
	case "contains":
		if elementsOf(arguments[0]) != nil { // any other constant may be text or a map
			return isInList(arguments[1], arguments[0])
		}
		return hasElement(arguments[0], arguments[1])
	case "list_contains", "list_has", "array_contains", "array_has":
		return isInList(arguments[1], arguments[0])
	case "&&", "list_has_any", "array_has_any":
		if elements := elementsOf(arguments[1]); elements != nil {
			return asList(hasElement(arguments[0], elements...))
		}
		return hasElementOf(arguments[0], readListExpression(arguments[1]))
	case "@>", "list_has_all", "array_has_all":
		const mostElements = 64 // each is a condition of its own
		elements := elementsOf(arguments[1])
		if elements == nil {
			parameter := readListExpression(arguments[1])
			parameter.mustBeSingle = true
			return hasElementOf(arguments[0], parameter)
		}
		if len(elements) > mostElements {
			return nil
		}
		for _, element := range elements {
			one := hasElement(arguments[0], element)
			if one == nil {
				return nil
			}
			all = append(all, one...)
		}
	}
	return asList(all)
}
