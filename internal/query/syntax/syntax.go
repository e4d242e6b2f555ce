// Package syntax reads the tree that DuckDB's parser gives for a statement.
package syntax

import (
	"encoding/json"
	"slices"
	"strings"
)

// Node is a part of DuckDB's tree of a statement. It has no fixed type, so that
// a walk also reaches into the kinds of part that it does not know.
type Node map[string]any

// Text returns a member that is a string or a number, or else "".
func (n Node) Text(key string) string {
	switch value := n[key].(type) {
	case string:
		return value
	case json.Number:
		return value.String()
	default:
		return ""
	}
}

// Child returns a member that is a node, or else nil.
func (n Node) Child(key string) Node {
	child, _ := n[key].(map[string]any)
	return child
}

// Children returns the nodes of a member that is a list.
func (n Node) Children(key string) (children []Node) {
	list, _ := n[key].([]any)
	for _, item := range list {
		if child, ok := item.(map[string]any); ok {
			children = append(children, child)
		}
	}
	return children
}

// Texts returns the strings of a member that is a list.
func (n Node) Texts(key string) (texts []string) {
	list, _ := n[key].([]any)
	for _, item := range list {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// HasOnly reports whether the node has no members but these. DuckDB leaves out those that are null or empty.
func (n Node) HasOnly(keys ...string) bool {
	for key := range n {
		if !slices.Contains(keys, key) {
			return false
		}
	}
	return true
}

// Visit calls visit for the node and for every node within it, in no fixed order.
func (n Node) Visit(visit func(Node)) {
	visit(n)
	for _, member := range n {
		visitValue(member, visit)
	}
}

func visitValue(value any, visit func(Node)) {
	switch value := value.(type) {
	case map[string]any:
		Node(value).Visit(visit)
	case []any:
		for _, item := range value {
			visitValue(item, visit)
		}
	}
}

// Lower lowers a name as DuckDB does, which leaves all but ASCII alone.
func Lower(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}
