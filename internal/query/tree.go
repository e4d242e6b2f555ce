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
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
)

// node is a part of DuckDB's tree of a statement. It has no fixed type, so that
// the walk also reaches into the kinds of part that this file does not know.
type node map[string]any

func (n node) text(key string) string {
	switch value := n[key].(type) {
	case string:
		return value
	case json.Number:
		return value.String()
	default:
		return ""
	}
}

func (n node) child(key string) node {
	child, _ := n[key].(map[string]any)
	return child
}

func (n node) children(key string) (children []node) {
	list, _ := n[key].([]any)
	for _, item := range list {
		if child, ok := item.(map[string]any); ok {
			children = append(children, child)
		}
	}
	return children
}

// lowerASCII lowers a name as DuckDB does, which leaves all but ASCII alone.
func lowerASCII(name string) string {
	return strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' {
			return r + 'a' - 'A'
		}
		return r
	}, name)
}

// tableFunctions read nothing but their arguments and DuckDB's own constants.
var tableFunctions = []string{
	"generate_series", "range", "unnest", "repeat", "repeat_row", "json_each", "json_tree",
	"duckdb_functions", "duckdb_keywords", "pg_timezone_names", "pg_get_keywords",
}

// maxTreeBytes is enough for a list of 50,000 numbers.
const maxTreeBytes = 8 << 20

// serialize gives the tree of a statement as JSON.
const serialize = "SELECT json_serialize_sql($1::VARCHAR, skip_null := true, skip_empty := true)"

// check has DuckDB parse the tokens, refuses all but a query, and finds what that reads.
func (s *statement) check(ctx context.Context, w *worker.Worker, l token.List, r Request) error {
	s.bind(l, r.Params)
	row, _, err := firstRow(ctx, w, worker.Statement{SQL: serialize, Values: []worker.Value{{Text: s.SQL}}})
	if err != nil {
		return err
	}
	var tree node
	text, _ := row.Cut()
	if len(text) > maxTreeBytes {
		return ErrTooLong
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	switch err := decoder.Decode(&tree); {
	case err != nil:
		return Errorf(Unsupported, "the query nests too deeply, or has a number that is out of range")
	case tree.text("error_type") == "not implemented":
		return notAQueryError(l)
	case tree.text("error_type") != "":
		return Errorf(Syntax, "%s", tree.text("error_message"))
	case len(tree.children("statements")) != 1:
		return Errorf(Syntax, "give one statement")
	}
	return walker{statement: s, namespace: r.Namespace}.walk(tree)
}

// walker holds what is in scope at a place in the tree.
type walker struct {
	*statement
	namespace table.Namespace
	// named holds the names that WITH has given.
	named []string
	// filter is the conditions of the WHERE that applies to this FROM.
	filter []*condition
}

func (w walker) walk(n node) error {
	for _, entry := range n.child("cte_map").children("map") {
		if err := w.walk(entry); err != nil {
			return err
		}
		w.named = append(slices.Clip(w.named), lowerASCII(entry.text("key")))
	}
	filter := w.filter
	if n["sample"] != nil || n["column_name_alias"] != nil {
		filter = nil
	}
	switch n.text("type") {
	case "BASE_TABLE":
		if err := w.addSource(n, filter); err != nil {
			return err
		}
	case "TABLE_FUNCTION":
		if name := lowerASCII(n.child("function").text("function_name")); !slices.Contains(tableFunctions, name) {
			return failure.Errorf(failure.Forbidden, "not allowed: a query reads tables by their names, "+
				"and no files or settings: of table functions it has only %s", strings.Join(tableFunctions, ", "))
		}
	}
	for _, key := range slices.Sorted(maps.Keys(n)) {
		if key == "cte_map" {
			continue
		}
		inner := w
		inner.filter = conditionsFor(n, key, filter)
		if key == "right" && n.text("type") == "RECURSIVE_CTE_NODE" {
			inner.named = append(slices.Clip(w.named), lowerASCII(n.text("cte_name")))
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

// addSource records a table that the statement names.
func (w walker) addSource(n node, filter []*condition) error {
	catalog := lowerASCII(n.text("catalog_name"))
	schema := lowerASCII(n.text("schema_name"))
	name := lowerASCII(n.text("table_name"))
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
	case pgcatalog.Has(n.text("schema_name"), name) && (catalog == "" || catalog == pgcatalog.Database):
		w.catalog = append(w.catalog, name)
		return nil
	case !known || catalog != "" && catalog != pgcatalog.Database:
		return fmt.Errorf("%w: the schemas are live, log, deleted and rejected", table.ErrNoTable)
	case strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789_") != "":
		return fmt.Errorf("%w: a table's name is its topic's with _ for all but a-z and 0-9, "+
			"and files cannot be read", table.ErrNoTable)
	}
	at := slices.IndexFunc(w.sources, func(s *source) bool { return s.schema == schema && s.table == name })
	if at < 0 {
		at = len(w.sources)
		w.sources = append(w.sources, &source{schema: schema, table: name, moment: m})
	}
	alias := name
	if n["alias"] != nil {
		alias = lowerASCII(n.text("alias"))
	}
	w.sources[at].uses = append(w.sources[at].uses, use{alias, filter})
	return nil
}
