package query

import (
	"fmt"
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/schema"
)

// renameFields returns an expression for a value of the type written, whose fields have the names that they
// have in the type current. A cast would not do, since it pairs the fields of structs by name.
// depth counts the lambdas that the value is within.
func renameFields(value string, written, current schema.Type, depth int) string {
	if current.SameNames(written) {
		return value
	}
	if written.Kind == schema.Struct {
		fields := make([]string, len(written.Fields))
		for i, f := range written.Fields {
			field := fmt.Sprintf("struct_extract(%s, %s)", value, token.QuoteText(f.Name))
			now := current.Fields[i]
			fields[i] = token.QuoteName(now.Name) + " := " + renameFields(field, f.Type, now.Type, depth)
		}
		return fmt.Sprintf("(CASE WHEN %s IS NOT NULL THEN struct_pack(%s) END)", value, strings.Join(fields, ", "))
	}
	last := len(written.Fields) - 1
	element := fmt.Sprint("e", depth)
	body := renameFields(element, written.Fields[last].Type, current.Fields[last].Type, depth+1)
	each := "lambda " + element + ": " + body
	if written.Kind == schema.List {
		return fmt.Sprintf("list_transform(%s, %s)", value, each)
	}
	return fmt.Sprintf("map(map_keys(%s), list_transform(map_values(%[1]s), %s))", value, each)
}
