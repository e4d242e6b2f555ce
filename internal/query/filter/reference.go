package filter

import (
	"regexp"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/valueindex"
)

// Reference is a part of a row as a query names it, such as o.buyer.email or attrs['color'].
type Reference struct {
	// Names are those that are joined by dots. The first may be a table's.
	Names []string
	// steps lead on from there. Only a column's type tells a map's entry from a struct's field, so both are StructField.
	steps []step
	// parameters has, in lower case, those of the lambdas that lead there. A table's name would hide one.
	parameters []string
}

// IsName reports whether the reference is one word.
func (r Reference) IsName() bool { return len(r.Names) == 1 && r.steps == nil }

func (r Reference) equal(other Reference) bool {
	return slices.Equal(r.Names, other.Names) && slices.Equal(r.steps, other.steps) &&
		slices.Equal(r.parameters, other.parameters)
}

func (r Reference) then(kind valueindex.StepKind, names ...string) Reference {
	r.steps = slices.Clip(r.steps)
	for _, name := range names {
		r.steps = append(r.steps, step{kind, name})
	}
	return r
}

// ReadReference reports false unless the expression is a column, or a part of one that constants name.
func ReadReference(n syntax.Node) (Reference, bool) {
	if n.Text("type") == "COLUMN_REF" {
		return Reference{Names: n.Texts("column_names")}, true
	}
	arguments := n.Children("children")
	if len(arguments) != 2 {
		return Reference{}, false
	}
	name, isText := textOf(arguments[1])
	switch function := syntax.Lower(n.Text("function_name")); {
	case !isText:
	case n.Text("type") == "STRUCT_EXTRACT", n.Text("type") == "ARRAY_EXTRACT", function == "struct_extract":
		outer, ok := ReadReference(arguments[0])
		return outer.then(valueindex.StructField, name), ok
	case function == "->>", function == "json_extract_string", function == "json_extract_path_text":
		return readJSONMember(arguments[0], name)
	}
	return Reference{}, false
}

func textOf(constant syntax.Node) (string, bool) {
	value := constant.Child("value")
	return value.Text("value"), value.Child("type").Text("id") == "VARCHAR" && value["is_null"] != true
}

// plainJSONPath matches a member's name, or a path of members such as $.user.id.
var plainJSONPath = regexp.MustCompile(`^(?:[A-Za-z_]\w*|\$(?:\.[A-Za-z_]\w*)+)$`)

func readJSONMember(document syntax.Node, path string) (outer Reference, ok bool) {
	arguments := document.Children("children")
	if document.Text("type") == "LAMBDA" { // which is how the parser reads ->
		arguments = []syntax.Node{document.Child("lhs"), document.Child("expr")}
	}
	if document.Text("type") == "LAMBDA" || document.Text("function_name") == "json_extract" && len(arguments) == 2 {
		innerPath, _ := textOf(arguments[1])
		outer, ok = readJSONMember(arguments[0], innerPath)
	} else {
		// The text of a member may hold JSON too, which an index does not look into.
		outer, ok = ReadReference(document)
		ok = ok && !slices.ContainsFunc(outer.steps, isJSONMember)
	}
	members := strings.Split(strings.TrimPrefix(path, "$."), ".")
	return outer.then(valueindex.JSONMember, members...), ok && plainJSONPath.MatchString(path)
}

func isJSONMember(s step) bool { return s.kind == valueindex.JSONMember }

// readElements returns a reference to the elements of a list, such as tags or [item.sku FOR item IN items].
func readElements(list syntax.Node) (Reference, bool) {
	arguments := list.Children("children")
	transforms := slices.Contains([]string{"list_transform", "list_apply"}, syntax.Lower(list.Text("function_name")))
	if !transforms || len(arguments) != 2 {
		whole, ok := ReadReference(list)
		return whole.then(valueindex.ListElement, ""), ok
	}
	elements, ok := readElements(arguments[0])
	parameter := arguments[1].Child("lhs").Texts("column_names")
	body, isPart := ReadReference(arguments[1].Child("expr"))
	if !ok || !isPart || len(parameter) != 1 || body.Names[0] != parameter[0] {
		return Reference{}, false
	}
	elements = elements.then(valueindex.StructField, body.Names[1:]...)
	elements.steps = append(elements.steps, body.steps...)
	elements.parameters = append(elements.parameters, syntax.Lower(parameter[0]))
	return elements, true
}

// Scope is what a query's names may stand for, at a place where it reads a table.
type Scope struct {
	// Alias is the table's name there, in lower case.
	Alias string
	// Schema is the one that the table was named with, if it has no alias of its own. It is in lower case.
	Schema string
	// Relations has, in lower case, every name that may stand for a table or a schema anywhere in the query.
	Relations map[string]bool
}

// Resolve returns the part of a row with the columns that the reference names. It reports false if there is none.
func (r Reference) Resolve(in Scope, columns []schema.Field) (Path, bool) {
	if slices.ContainsFunc(r.parameters, func(name string) bool { return in.Relations[name] }) {
		return Path{}, false
	}
	names := r.Names
	if len(names) > 2 && in.Schema != "" && syntax.Lower(names[0]) == in.Schema && syntax.Lower(names[1]) == in.Alias {
		names = names[1:]
	}
	if first := syntax.Lower(names[0]); len(names) > 1 && first == in.Alias {
		names = names[1:]
	} else if len(names) > 1 && in.Relations[first] {
		return Path{}, false
	}
	at := fieldNamed(columns, names[0])
	if at < 0 {
		return Path{}, false
	}
	p := PathOf(columns, at)
	steps := slices.Concat(Reference{}.then(valueindex.StructField, names[1:]...).steps, r.steps)
	for i, next := range steps {
		if isJSONMember(next) && p.Type.Kind.Nested() {
			ok := p.followAsJSON(steps[i:])
			return p, ok
		}
		if !p.follow(next) {
			return Path{}, false
		}
	}
	return p, true
}

func fieldNamed(fields []schema.Field, name string) int {
	name = syntax.Lower(name)
	return slices.IndexFunc(fields, func(f schema.Field) bool { return syntax.Lower(f.Name) == name })
}
