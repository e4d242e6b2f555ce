package avro

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// A registry takes any schema that Java's parser takes, and the library's parser is stricter.
// This file rewrites a schema so that the library judges only what decides how a record is read.

// These attributes are renamed so that the parser ignores them. The compiler reads them under their new names.
const (
	aliasesProperty     = "frazil.aliases"
	logicalTypeProperty = "frazil.logicalType"
)

// structure holds the attribute that says what is within each complex type.
var structure = map[string]string{
	"record": "fields", "error": "fields", "enum": "symbols", "array": "items", "map": "values", "fixed": "size",
}

// relaxer rewrites a schema and its references.
type relaxer struct {
	// defined holds each named type so far as it was written, by its full name.
	defined map[string]map[string]any
}

// relax returns the text for the parser. What is not JSON is left for that to refuse.
func (r *relaxer) relax(text string) string {
	var tree any
	decoder := json.NewDecoder(strings.NewReader(withoutComments(text)))
	decoder.UseNumber()
	if decoder.Decode(&tree) != nil {
		return text
	}
	relaxed, err := json.Marshal(r.relaxType(tree, ""))
	if err != nil {
		return text
	}
	return string(relaxed)
}

func (r *relaxer) relaxType(tree any, namespace string) any {
	switch tree := tree.(type) {
	case []any:
		branches := make([]any, len(tree))
		for i, branch := range tree {
			branches[i] = r.relaxType(branch, namespace)
		}
		return branches
	case map[string]any:
		name := definedName(tree, namespace)
		if name != "" && r.repeats(name, tree) {
			return name
		}
		if name != "" {
			namespace = namespaceOf(name)
		}
		return r.relaxObject(tree, namespace)
	default:
		return tree
	}
}

// relaxObject takes a type or a field. Some writers put a type's attributes in its field.
func (r *relaxer) relaxObject(written map[string]any, namespace string) map[string]any {
	object := maps.Clone(written)
	kind, _ := object["type"].(string)
	for _, attribute := range structure {
		if attribute != structure[kind] {
			delete(object, attribute)
		}
	}
	if _, isText := object["namespace"].(string); !isText {
		delete(object, "namespace")
	}
	// Defaults are often invalid, and only a reader's schema has a use for them.
	for _, unused := range []string{"default", "order", "doc"} {
		delete(object, unused)
	}
	for attribute, hidden := range map[string]string{"aliases": aliasesProperty, "logicalType": logicalTypeProperty} {
		if value, ok := object[attribute]; ok {
			object[hidden] = value
			delete(object, attribute)
		}
	}
	for _, attribute := range []string{"type", "items", "values"} {
		if inner, ok := object[attribute]; ok {
			object[attribute] = r.relaxType(inner, namespace)
		}
	}
	if fields, ok := object["fields"].([]any); ok {
		fields = slices.Clone(fields)
		for i, field := range fields {
			if field, ok := field.(map[string]any); ok {
				fields[i] = r.relaxObject(field, namespace)
			}
		}
		object["fields"] = fields
	}
	return object
}

// definedName returns the full name of a record, an enum or a fixed, and "" for any other type.
func definedName(object map[string]any, namespace string) string {
	kind, _ := object["type"].(string)
	name, _ := object["name"].(string)
	if !isNamed(kind) || name == "" {
		return ""
	}
	if own, ok := object["namespace"].(string); ok {
		namespace = own
	}
	return qualify(name, namespace)
}

func isNamed(kind string) bool {
	return slices.Contains([]string{"record", "error", "enum", "fixed"}, kind)
}

// repeats notes the definition of a named type, and reports whether the same one has come before.
func (r *relaxer) repeats(name string, definition map[string]any) bool {
	earlier, ok := r.defined[name]
	if !ok {
		r.defined[name] = definition
	}
	return ok && reflect.DeepEqual(earlier, definition)
}

// withoutComments removes the comments that Java's parser allows in a schema's JSON.
func withoutComments(text string) string {
	var out strings.Builder
	inString := false
	for text != "" {
		size := 1
		switch {
		case inString && text[0] == '\\':
			size = min(2, len(text))
		case text[0] == '"':
			inString = !inString
		case !inString && strings.HasPrefix(text, "//"):
			_, text, _ = strings.Cut(text, "\n")
			continue
		case !inString && strings.HasPrefix(text, "/*"):
			_, text, _ = strings.Cut(text[len("/*"):], "*/")
			continue
		}
		out.WriteString(text[:size])
		text = text[size:]
	}
	return out.String()
}
