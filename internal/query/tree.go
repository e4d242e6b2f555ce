package query

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/query/filter"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
)

// tableFunctions read nothing but their arguments and DuckDB's own constants.
var tableFunctions = []string{
	"generate_series", "range", "unnest", "repeat", "repeat_row", "json_each", "json_tree",
	"duckdb_functions", "duckdb_keywords", "pg_timezone_names", "pg_get_keywords",
}

// maxTreeBytes is enough for a list of 50,000 numbers.
const maxTreeBytes = 8 << 20

// serialize gives the tree of a statement as JSON.
const serialize = "SELECT json_serialize_sql($1::VARCHAR, skip_null := true, skip_empty := true)"

// parseTree has DuckDB parse the tokens, and refuses all but one query.
func parseTree(ctx context.Context, w *worker.Worker, l token.List) (syntax.Node, error) {
	return parseTreeBy(ctx, w, l, serialize)
}

func parseTreeBy(ctx context.Context, w *worker.Worker, l token.List, serializer string) (tree syntax.Node, err error) {
	row, _, err := firstRow(ctx, w, worker.Statement{SQL: serializer, Values: []worker.Value{{Text: l.String()}}})
	if err != nil {
		return nil, err
	}
	text, _ := row.Cut()
	if len(text) > maxTreeBytes {
		return nil, ErrTooLong
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	switch err := decoder.Decode(&tree); {
	case err != nil:
		return nil, Errorf(Unsupported, "the query nests too deeply, or has a number that is out of range")
	case tree.Text("error_type") == "not implemented":
		return nil, notAQueryError(l)
	case tree.Text("error_type") != "":
		return nil, Errorf(Syntax, "%s", tree.Text("error_message"))
	case len(tree.Children("statements")) != 1:
		return nil, Errorf(Syntax, "give one statement")
	}
	return tree, nil
}

// check has DuckDB parse the tokens, refuses all but a query, and finds what that reads.
func (p *parsed) check(ctx context.Context, w *worker.Worker, l token.List, r *Request) (syntax.Node, error) {
	var withCasts token.List
	p.boundSQL, withCasts = bind(l, r.Params, "")
	tree, err := parseTree(ctx, w, withCasts)
	if err != nil {
		return nil, err
	}
	p.names = readNames(tree)
	return tree, walker{parsed: p, namespace: r.Namespace}.walk(tree)
}

// use is one place where a query names a table.
type use struct {
	alias string
	// schema is the one that the table is named with there, if it has no alias.
	schema string
	// filter has conditions that every row which it reads there must meet.
	filter []filter.Condition
}

func (u *use) scope(relations map[string]bool) filter.Scope {
	return filter.Scope{Alias: u.alias, Schema: u.schema, Relations: relations}
}

// walker holds what is in scope at a place in the tree.
type walker struct {
	*parsed
	namespace table.Namespace
	// named holds the names that WITH has given.
	named []string
	// filter is the conditions of the WHERE that applies to this FROM.
	filter []filter.Condition
}

func (w walker) walk(n syntax.Node) error {
	for _, entry := range n.Child("cte_map").Children("map") {
		if err := w.walk(entry); err != nil {
			return err
		}
		w.named = append(slices.Clip(w.named), syntax.Lower(entry.Text("key")))
	}
	conditions := w.filter
	if n["sample"] != nil || n["column_name_alias"] != nil {
		conditions = nil
	}
	switch n.Text("type") {
	case "BASE_TABLE":
		if err := w.addTable(n, conditions); err != nil {
			return err
		}
	case "TABLE_FUNCTION":
		if name := syntax.Lower(n.Child("function").Text("function_name")); !slices.Contains(tableFunctions, name) {
			return failure.Errorf(failure.Forbidden, "not allowed: a query reads tables by their names, "+
				"and no files or settings: of table functions it has only %s", strings.Join(tableFunctions, ", "))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(n)) {
		if key == "cte_map" {
			continue
		}
		inner := w
		inner.filter = conditionsFor(n, key, conditions)
		if key == "right" && n.Text("type") == "RECURSIVE_CTE_NODE" {
			inner.named = append(slices.Clip(w.named), syntax.Lower(n.Text("cte_name")))
		}
		if err := inner.walkValue(n[key]); err != nil {
			return err
		}
	}
	return nil
}

func (w walker) walkValue(value any) error {
	switch value := value.(type) {
	case map[string]any:
		return w.walk(value)
	case []any:
		for _, item := range value {
			if err := w.walkValue(item); err != nil {
				return err
			}
		}
	}
	return nil
}

// addTable records a table that the query names.
func (w walker) addTable(n syntax.Node, conditions []filter.Condition) error {
	catalog := syntax.Lower(n.Text("catalog_name"))
	schema := syntax.Lower(n.Text("schema_name"))
	name := syntax.Lower(n.Text("table_name"))
	if schema == pgcatalog.Database && catalog == "" {
		catalog, schema = schema, ""
	}
	m, past := w.moments[schema]
	known := past
	if !past {
		if schema == "" {
			schema = w.namespace.String()
		}
		m.namespace, known = table.ParseNamespace(schema)
	}
	switch {
	case n["at_clause"] != nil:
		return errMisplacedMoment
	case n["schema_name"] == nil && slices.Contains(w.named, name):
		return nil
	case pgcatalog.Has(n.Text("schema_name"), name) && (catalog == "" || catalog == pgcatalog.Database) &&
		(n["schema_name"] != nil || !slices.Contains(w.ownTables, name)):
		w.catalog = append(w.catalog, name)
		return nil
	case !known || catalog != "" && catalog != pgcatalog.Database:
		return fmt.Errorf("%w: the schemas are live, log, deleted and rejected", table.ErrNoTable)
	case strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "":
		return fmt.Errorf("%w: a table's name is its topic's with _ for all but a-z and 0-9, "+
			"and files cannot be read", table.ErrNoTable)
	}
	at := slices.IndexFunc(w.tables, func(t namedTable) bool { return t.schema == schema && t.table == name })
	if at < 0 {
		at = len(w.tables)
		w.tables = append(w.tables, namedTable{schema: schema, table: name, moment: m})
	}
	u := use{alias: name, schema: syntax.Lower(n.Text("schema_name")), filter: conditions}
	if n["alias"] != nil {
		u.alias, u.schema = syntax.Lower(n.Text("alias")), ""
	}
	w.tables[at].uses = append(w.tables[at].uses, u)
	return nil
}

// conditionsFor returns the conditions that hold for the tables under a key of n.
func conditionsFor(n syntax.Node, key string, outer []filter.Condition) []filter.Condition {
	switch n.Text("type") {
	case "SELECT_NODE":
		if key == "from_table" && n["sample"] == nil {
			conditions, _ := filter.Read(n.Child("where_clause"))
			return conditions
		}
	case "JOIN":
		plain := slices.Contains([]string{"REGULAR", "CROSS"}, n.Text("ref_type")) && n["alias"] == nil
		merges := n["using_columns"] != nil && n.Text("join_type") != "INNER"
		isSide := key == "left" || key == "right"
		ordinary := slices.Contains([]string{"INNER", "LEFT", "RIGHT", "FULL"}, n.Text("join_type"))
		if isSide && plain && ordinary && !merges {
			return outer
		}
	}
	return nil
}
