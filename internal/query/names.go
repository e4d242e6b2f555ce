package query

import (
	"slices"
	"sync"

	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/schema"
)

// names is what the names in a query say about it, whatever they stand for. All are in lower case.
type names struct {
	// columns has each name that may be a column's, and relations each that may be a table's or a schema's.
	columns, relations map[string]bool
	// readsUnnamed is set if the query may read columns that it does not name, as * does.
	readsUnnamed bool
	// varies is set if two runs over the same rows may give different results.
	varies bool
}

// implicitRelations are the names that a query can use without giving them to anything.
var implicitRelations = slices.Concat(tableFunctions, []string{
	"frazil", "live", "log", "deleted", "rejected", "unnamed_subquery", "valueslist",
})

func readNames(tree syntax.Node) names {
	found := names{columns: map[string]bool{}, relations: map[string]bool{}}
	var lastNames []string
	tree.Visit(func(n syntax.Node) {
		parts := n.Texts("column_names")
		for _, name := range slices.Concat(parts, n.Texts("using_columns")) {
			found.columns[syntax.Lower(name)] = true
		}
		if parts != nil {
			lastNames = append(lastNames, syntax.Lower(parts[len(parts)-1]))
		}
		if n["class"] == nil { // it is no expression
			found.relations[syntax.Lower(n.Text("alias"))] = true
			found.relations[syntax.Lower(n.Text("table_name"))] = true
		}
		if n.Text("class") == "FUNCTION" { // in x.f(), x may be a column
			found.columns[syntax.Lower(n.Text("schema"))] = true
			found.columns[syntax.Lower(n.Text("catalog"))] = true
		}
		found.readsUnnamed = found.readsUnnamed || n["column_name_alias"] != nil || n.Text("ref_type") == "NATURAL" ||
			slices.Contains([]string{"STAR", "POSITIONAL_REFERENCE", "PIVOT", "SHOW_REF"}, n.Text("type"))
		found.varies = found.varies || n["sample"] != nil || varyingNames()[syntax.Lower(n.Text("function_name"))]
	})
	for _, name := range lastNames {
		found.readsUnnamed = found.readsUnnamed || found.relations[name] // a table's name stands for its whole row
		found.varies = found.varies || slices.Contains(varyingWords, name)
	}
	for _, name := range implicitRelations {
		found.relations[name] = true
	}
	return found
}

// placesRead returns the places of the columns that the query may read. There is at least one.
func (n *names) placesRead(s *schema.Schema) (places []int) {
	for place, f := range s.Layout() {
		if n.readsUnnamed || n.columns[syntax.Lower(f.Name)] {
			places = append(places, place)
		}
	}
	if places == nil {
		return []int{s.Place(schema.SeqID)}
	}
	return places
}

// varyingWords are written as columns are, but stand for the time or the session.
var varyingWords = []string{
	"current_catalog", "current_date", "current_role", "current_schema", "current_time", "current_timestamp",
	"current_user", "localtime", "localtimestamp", "session_user", "user",
}

// varyingFunctions are those of DuckDB's whose results depend on more than their arguments. A test
// compares them with DuckDB's own list.
var varyingFunctions = []string{
	"age", "ago", "current_connection_id", "current_database", "current_localtime", "current_localtimestamp",
	"current_query", "current_query_id", "current_schemas", "current_setting", "current_transaction_id", "currval",
	"gen_random_uuid", "get_current_time", "get_current_timestamp", "getvariable", "in_search_path", "nextval", "now",
	"pg_conf_load_time", "pg_postmaster_start_time", "pg_sleep", "random", "reservoir_quantile", "setseed", "sleep_ms",
	"stats", "today", "transaction_timestamp", "txid_current", "uuid", "uuidv4", "uuidv7", "write_log",
}

// varyingNames has those functions, the tables that a query fills for itself, and all that the workers'
// setup defines in terms of them.
var varyingNames = sync.OnceValue(func() map[string]bool {
	varying := map[string]bool{}
	for _, name := range slices.Concat(varyingWords, varyingFunctions) {
		varying[name] = true
	}
	definitions, _ := token.Split(workerSetup)
	for _, l := range definitions { // each can use only those before it
		kind := slices.IndexFunc(l, func(t token.Token) bool {
			return slices.Contains([]string{"macro", "function", "view", "table"}, t.Value())
		})
		if !l.Has(0, "create") || kind < 0 {
			continue
		}
		name := kind + 1
		for l.Has(name+1, ".") {
			name += 2
		}
		usesVarying := false
		for i := name + 1; i < len(l); i++ {
			// uuid is a type's name too.
			isUse := l[i].Kind != token.String && (l[i].Value() != "uuid" || l.Has(i+1, "("))
			usesVarying = usesVarying || isUse && varying[l[i].Value()]
		}
		if l.Has(kind, "table") || usesVarying {
			varying[l[name].Value()] = true
		}
	}
	return varying
})
