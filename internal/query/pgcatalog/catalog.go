// Package pgcatalog makes the tables look as PostgreSQL's do to the tools that
// browse them: its types, its catalog, and its way of querying that.
//
// A worker starts with the catalog's functions. A relation of the catalog exists only
// for a query that names it, so that a worker's start does not pay for them.
package pgcatalog

import (
	"cmp"
	_ "embed" // the files in sql
	"regexp"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
)

const (
	// Database is the name of the one database.
	Database = "frazil"
	// Version is the version of PostgreSQL whose catalog this resembles.
	Version = "15.0"

	// DuckDB keeps the names pg_catalog and information_schema for its own.
	catalogSchema, informationSchema = "pg", "pg_information"
	// sessionSchema is not on the search path, so its functions do not hide DuckDB's.
	sessionSchema = "pg_session"
)

var (
	//go:embed sql/database.sql
	databaseSQL string
	//go:embed sql/functions.sql
	functionsSQL string
	//go:embed sql/relations.sql
	relationsSQL string
	//go:embed sql/information.sql
	informationSQL string
	//go:embed sql/empty.sql
	emptySQL string
)

var placeholders = strings.NewReplacer("{{version}}", Version, "{{fixed settings}}", fixedSettingsJSON(),
	"{{types}}", typeRows(), "{{type names}}", typeNames(), "{{type ids}}", typeIDs())

// Setup makes the database, with the catalog's functions.
var Setup = placeholders.Replace(strings.TrimSuffix(databaseSQL+functionsSQL, ";\n"))

// definition is how to create one relation of the catalog.
type definition struct {
	schema, sql string
	// reads names the relations that must be created before it.
	reads []string
}

// definitions are by the relation's name, which no two schemas share.
var definitions = readDefinitions(placeholders.Replace(relationsSQL + informationSQL + emptySQL))

func readDefinitions(script string) map[string]definition {
	// The first relation that a statement names is the one that it creates. A function has no space after its name.
	relationName := regexp.MustCompile(`(?:VIEW|TABLE|FROM|JOIN) (pg|pg_information)\.(\w+)[^\w(]`)
	all := map[string]definition{}
	for sql := range strings.SplitAfterSeq(script, ";\n") {
		names := relationName.FindAllStringSubmatch(sql, -1)
		if names == nil {
			continue
		}
		d := definition{schema: names[0][1], sql: sql}
		for _, read := range names[1:] {
			d.reads = append(d.reads, read[2])
		}
		all[names[0][2]] = d
	}
	return all
}

// withDependencies appends the named relations to a list that lacks them, each after those that it reads.
func withDependencies(list, named []string) []string {
	for _, name := range named {
		if !slices.Contains(list, name) {
			list = append(withDependencies(list, definitions[name].reads), name)
		}
	}
	return list
}

// Has reports whether a translated statement names a relation of the catalog.
func Has(schema, name string) bool {
	schema = cmp.Or(schema, catalogSchema)
	isInternal := schema == catalogSchema && !strings.HasPrefix(name, "pg_")
	return !isInternal && definitions[name].schema == schema
}

// namesCatalog reports whether a statement has the name of a relation of the catalog, before or after Translate.
func namesCatalog(l token.List) bool {
	for i, t := range l {
		if !isName(t) {
			continue
		}
		name := t.Value()
		if Has("", name) || (name == "information_schema" || name == informationSchema) && l.Has(i+1, ".") {
			return true
		}
	}
	return false
}

func isName(t token.Token) bool { return t.Kind == token.Word || t.Kind == token.Quoted }

// isSymbol reports whether the token is one of the characters.
func isSymbol(t token.Token, characters string) bool {
	return len(t.Text) == 1 && strings.Contains(characters, t.Text)
}
