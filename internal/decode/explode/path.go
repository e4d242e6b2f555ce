// Package explode makes a row of each element of a list, with the record's other fields beside the element's own.
package explode

import (
	"fmt"
	"slices"
	"strings"
)

// Path is the dotted path of the list. It is empty if the table explodes nothing.
type Path string

// Whole is the path of a record's whole value.
const Whole Path = "."

// ParentPrefix goes before the name of a record's field if an element has that name too.
const ParentPrefix = "_parent_"

// ParsePath reads a dotted path, also as JSONPath and jq write it: $.order.items[*], .order.items[].
func ParsePath(setting string) (Path, error) {
	path := strings.TrimSpace(setting)
	if path == "" {
		return "", nil
	}
	for _, everyElement := range []string{"[*]", "[]"} {
		path = strings.TrimSuffix(path, everyElement)
	}
	if path == "$" || strings.HasPrefix(path, "$.") {
		path = path[1:]
	}
	path = strings.TrimPrefix(path, ".")
	switch {
	case path == "":
		return Whole, nil
	case strings.ContainsAny(path, "[]*") || slices.Contains(strings.Split(path, "."), ""):
		return "", fmt.Errorf(`%q is not the path of one list: write names with dots between, as in order.items, `+
			`or "." for the whole value`, setting)
	default:
		return Path(path), nil
	}
}

// InElement returns the path within an element for a dotted path in the record, if that leads into the elements.
func (p Path) InElement(path string) (inner string, ok bool) {
	if p == "" || p == Whole {
		return path, false
	}
	return strings.CutPrefix(path, string(p)+".")
}

// PassesThrough reports whether the field at a dotted path in the record is the list, or holds it.
func (p Path) PassesThrough(path string) bool {
	return p != "" && (string(p) == path || strings.HasPrefix(string(p), path+"."))
}
