package pgcatalog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/cell"
)

// listed are the types that the catalog has, each with its array.
var listed = slices.Concat(scalars[cell.Unknown+1:], textScalars, []scalar{oidScalar, jsonbScalar})

// typeAliases gives the name of a type for each further name that SQL has for it.
var typeAliases = [][2]string{{"int", "int4"}, {"float", "float8"}, {"decimal", "numeric"}}

// functionPrefix returns what the names of the type's input and output functions start with.
// Clients tell types apart by those names.
func (s scalar) functionPrefix() string {
	if s.category == 'D' || s.category == 'T' || slices.Contains([]string{"numeric", "json", "jsonb", "uuid"}, s.name) {
		return s.name + "_"
	}
	return s.name
}

// typeRows returns the rows of pg.types as SQL.
func typeRows() string {
	var rows []string
	for _, s := range listed {
		rows = append(rows,
			fmt.Sprintf("(%d, '%s', '%s', %d, '%c', 0, %d, '%s')",
				s.oid, s.name, s.long, s.bytes, s.category, s.array, s.functionPrefix()),
			fmt.Sprintf("(%d, '_%s', '%s[]', -1, 'A', %d, 0, 'array_')", s.array, s.name, s.long, s.oid))
	}
	return strings.Join(rows, ", ")
}

// typeNames returns a JSON object with the name that SQL has for each type, by its id.
// One constant costs a worker's start less than a list of many.
func typeNames() string {
	var members []string
	for _, s := range listed {
		members = append(members, fmt.Sprintf(`"%d": %q, "%d": %q`, s.oid, s.long, s.array, s.long+"[]"))
	}
	return "{" + strings.Join(members, ", ") + "}"
}

// typeIDs returns a JSON object with the id of each type, by each of its names.
func typeIDs() string {
	var members []string
	for _, s := range listed {
		names := []string{s.name, strings.Trim(s.long, `"`)}
		for _, alias := range typeAliases {
			if alias[1] == s.name {
				names = append(names, alias[0])
			}
		}
		for _, name := range slices.Compact(names) {
			members = append(members, fmt.Sprintf(`%q: %d, %q: %d`, name, s.oid, name+"[]", s.array))
		}
		members = append(members, fmt.Sprintf(`"_%s": %d`, s.name, s.array))
	}
	return "{" + strings.Join(members, ", ") + "}"
}
