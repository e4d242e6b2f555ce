package query

import (
	"context"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/query/worker"
)

// Tree is a query that may be a view's.
type Tree struct {
	// Query is DuckDB's tree of it with every member, which Print needs. It must not be changed.
	Query syntax.Node
	// Tables has the sorted names of the tables that it reads.
	Tables []string
}

// Parse checks a view's query, and refuses one whose result depends on more than the rows of its tables.
func (e *Evaluator) Parse(ctx context.Context, sql string, d dialect.Dialect) (*Tree, error) {
	if e == nil {
		return nil, ErrNoEngine
	}
	r := &Request{SQL: strings.TrimPrefix(sql, "\ufeff"), Dialect: d}
	if statements, _ := token.Split(r.SQL); slices.ContainsFunc(statements, hasParams) {
		return nil, Errorf(Unsupported, "a view's query can have no parameters: write their values into it")
	}
	l, err := tokensOf(r)
	if err == nil {
		err = refuseMoments(l)
	}
	if err == nil {
		l, _, err = applyDialect(pgcatalog.Translate(l), d)
	}
	if err != nil {
		return nil, err
	}
	w, err := e.workers.Take(ctx)
	if err != nil {
		return nil, err
	}
	defer e.workers.Give(w)
	var p parsed
	if _, err := p.check(ctx, w, l, r); err != nil {
		return nil, explain(ctx, err)
	}
	whole, err := parseTreeBy(ctx, w, l, "SELECT json_serialize_sql($1::VARCHAR)")
	if err != nil {
		return nil, explain(ctx, err)
	}
	tree := &Tree{Query: whole.Children("statements")[0].Child("node")}
	for _, named := range p.tables {
		tree.Tables = append(tree.Tables, named.table)
	}
	tree.Tables = slices.Compact(slices.Sorted(slices.Values(tree.Tables)))
	switch {
	case len(p.catalog) > 0:
		return nil, Errorf(Unsupported, "a view cannot read the catalog's %s. If you mean a table, write live.%[1]s",
			p.catalog[0])
	case len(tree.Tables) == 0:
		return nil, Errorf(Unsupported, "a view's query must read at least one table")
	}
	return tree, refuseVarying(tree.Query)
}

func hasParams(l token.List) bool {
	return slices.ContainsFunc(l, func(t token.Token) bool { return t.Kind == token.Param })
}

func refuseMoments(l token.List) error {
	for i := range l {
		if l.Has(i, "at", "(", "version", "=>") || l.Has(i, "at", "(", "timestamp", "=>") {
			return Errorf(Unsupported, "a view reads its tables as they are now: leave out AT")
		}
	}
	return nil
}

// mayReadClock picks, of the refused names, those whose message should advise keeping a time as a column.
var mayReadClock = regexp.MustCompile(`(?i)now|time|date|today|^ag[eo]`)

// refuseVarying refuses what would make two runs over the same rows differ.
func refuseVarying(query syntax.Node) error {
	var found []string
	query.Visit(func(n syntax.Node) {
		function, column := syntax.Lower(n.Text("function_name")), n.Texts("column_names")
		switch {
		case function == "age" && len(n.Children("children")) == 2: // only the form with one argument reads the clock
		case varyingNames()[function]:
			found = append(found, function+"()")
		case len(column) == 1 && isVaryingWord(column[0]):
			found = append(found, column[0])
		case n["sample"] != nil:
			found = append(found, "a sample")
		}
	})
	if found == nil {
		return nil
	}
	first := slices.Min(found)
	if !mayReadClock.MatchString(first) {
		return Errorf(Unsupported, "a view cannot use %s, because what that gives is no part of its tables. "+
			"Use it in the query that reads the view instead", first)
	}
	return Errorf(Unsupported, "a view cannot use %s, because its result would change while its tables do not. "+
		"Use that in the query that reads the view instead: keep the time or its bucket as a column, "+
		"and filter by it, as in `select * from the_view where hour > now() - interval '1 day'`", first)
}

// isVaryingWord leaves out user, which is far more often a column, and in a view is otherwise a constant.
func isVaryingWord(name string) bool {
	return slices.Contains(varyingWords, syntax.Lower(name)) && syntax.Lower(name) != "user"
}

// Print returns the SQL of a query's tree.
func (e *Evaluator) Print(ctx context.Context, query syntax.Node) (sql string, err error) {
	text, err := json.Marshal(syntax.Node{"statements": []syntax.Node{{"node": query}}})
	if err != nil {
		return "", err
	}
	const deserialize = "SELECT json_deserialize_sql($1::JSON)"
	statement := worker.Statement{SQL: deserialize, Values: []worker.Value{{Text: string(text)}}}
	err = e.run(ctx, worker.Request{Statement: statement}, nil, func(row cell.Cell) error {
		printed, _ := row.Cut()
		sql = string(printed)
		return nil
	})
	return sql, err
}
