package plan

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/query/token"
)

// scope is what the names in an expression may mean. It follows DuckDB's rules, and where those leave
// any doubt it finds nothing. That can only make a plan read more rows.
type scope struct {
	leaves []*leaf
	// aliases are the names that the select list gives, in lower case.
	aliases []string
	outer   *scope
}

// ref is a column of a leaf, or a field within one. The zero ref is no column.
type ref struct {
	leaf   *leaf
	column int
	// fields has the lower-case names that lead into a struct, each after a NUL.
	fields string
}

// soFar returns the scope that a subquery has, of the leaves that have been read until now.
func (s *scope) soFar() *scope { return &scope{slices.Clone(s.leaves), s.aliases, s.outer} }

// resolve returns the column of one of the scope's own leaves that an expression is.
func (s *scope) resolve(expression syntax.Node) ref {
	found, _ := s.lookUp(expression)
	return found
}

// resolveOuter is resolve for the leaves of the next scope out.
func (s *scope) resolveOuter(expression syntax.Node) ref {
	if _, isAbsent := s.lookUp(expression); !isAbsent || s.outer == nil ||
		slices.Contains(s.aliases, syntax.Lower(expression.Texts("column_names")[0])) {
		return ref{}
	}
	return s.outer.resolve(expression)
}

// lookUp also reports whether the expression is a name that none of the leaves can have.
func (s *scope) lookUp(expression syntax.Node) (_ ref, isAbsent bool) {
	path := expression.Texts("column_names")
	if path == nil {
		return ref{}, false
	}
	for i := range path {
		path[i] = syntax.Lower(path[i])
	}
	leaves := filter(s.leaves, func(l *leaf) bool { return !l.isHidden })
	named := filter(leaves, func(l *leaf) bool { return l.alias == path[0] })
	isQualified := len(path) > 1 && len(named) > 0
	if isQualified {
		leaves, path = named, path[1:]
	}
	var found []ref
	isAbsent = len(named) == 0
	for _, l := range leaves {
		column := slices.Index(l.names, path[0])
		isAbsent = isAbsent && column < 0 && !l.hasMore
		if column >= 0 && (isQualified || !slices.Contains(l.merged, path[0])) {
			found = append(found, ref{l, column, strings.Join(append([]string{""}, path[1:]...), "\x00")})
		}
	}
	if len(found) != 1 {
		return ref{}, isAbsent
	}
	return found[0], false
}

// equalities returns, in both directions, the equalities between two leaves that hold whenever a condition does.
func (s *scope) equalities(condition syntax.Node) (found []edge) {
	for _, c := range conjuncts(condition) {
		left, right := s.resolve(c.Child("left")), s.resolve(c.Child("right"))
		if c.Text("type") == "COMPARE_EQUAL" && left.leaf != nil && right.leaf != nil && left.leaf != right.leaf {
			found = append(found, edge{left, right}, edge{right, left})
		}
	}
	return found
}

// isPlainStar reports whether an expression is a star that may have a table and an EXCLUDE, but nothing else.
func isPlainStar(n syntax.Node) bool {
	hasList := func(key string) bool { list, _ := n[key].([]any); return len(list) > 0 }
	return n.Text("class") == "STAR" && n["columns"] != true && n["expr"] == nil &&
		!hasList("replace_list") && !hasList("qualified_exclude_list") && !hasList("rename_list")
}

// expandStar returns the columns that a star stands for, or false if they are not known.
func (s *scope) expandStar(star syntax.Node) (columns []syntax.Node, ok bool) {
	of := syntax.Lower(star.Text("relation_name"))
	leaves := filter(s.leaves, func(l *leaf) bool { return !l.isHidden && (of == "" || token.QuoteName(l.alias) == of) })
	if !isPlainStar(star) || len(leaves) == 0 || slices.ContainsFunc(leaves, func(l *leaf) bool { return l.hasMore }) {
		return nil, false
	}
	for _, l := range leaves {
		for _, name := range l.names {
			isExcluded := func(other string) bool { return syntax.Lower(other) == name }
			isMerged := of == "" && slices.Contains(l.merged, name)
			if !isMerged && !slices.ContainsFunc(star.Texts("exclude_list"), isExcluded) {
				columns = append(columns, columnRef(l.alias, name))
			}
		}
	}
	return columns, true
}

// identify returns a text that is equal for two expressions that are written alike,
// apart from how they name columns.
func (s *scope) identify(expression syntax.Node) string {
	copied := clone(expression)
	copied["alias"] = ""
	walkExpression(copied, func(n syntax.Node) bool {
		if r := s.resolve(n); r.leaf != nil {
			replace(n, columnRef(fmt.Sprintf("%p %d %s", r.leaf, r.column, r.fields)))
		}
		if n["function_name"] != nil {
			n["function_name"] = functionName(n)
		}
		return true
	})
	copied.Visit(func(n syntax.Node) { delete(n, "query_location") })
	text, _ := json.Marshal(copied) // it came from JSON
	return string(text)
}
