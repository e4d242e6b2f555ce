package query

import (
	"fmt"
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/schema"
)

// renamed returns an expression for a value that was written with type was, in which the fields have
// the names that they have in is. A cast would not do, since it pairs the fields of structs by name.
// depth counts the lambdas that the value is within.
func renamed(value string, was, is schema.Type, depth int) string {
	if is.SameNames(was) {
		return value
	}
	if was.Kind == schema.Struct {
		fields := make([]string, len(was.Fields))
		for i, f := range was.Fields {
			field := fmt.Sprintf("struct_extract(%s, %s)", value, token.QuoteText(f.Name))
			fields[i] = token.QuoteName(is.Fields[i].Name) + " := " + renamed(field, f.Type, is.Fields[i].Type, depth)
		}
		return fmt.Sprintf("(CASE WHEN %s IS NOT NULL THEN struct_pack(%s) END)", value, strings.Join(fields, ", "))
	}
	last, element := len(was.Fields)-1, fmt.Sprint("e", depth)
	each := "lambda " + element + ": " + renamed(element, was.Fields[last].Type, is.Fields[last].Type, depth+1)
	if was.Kind == schema.List {
		return fmt.Sprintf("list_transform(%s, %s)", value, each)
	}
	return fmt.Sprintf("map(map_keys(%s), list_transform(map_values(%[1]s), %s))", value, each)
}
