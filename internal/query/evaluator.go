package query

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
)

// Evaluator runs the SQL that keeps views up to date. It has workers of its own, because a query that
// reads a view waits for that work. It checks no grants. It is safe for concurrent use.
type Evaluator struct {
	workers    *worker.Pool
	linkChunks bool

	mu        sync.Mutex
	functions *Functions // nil until it is needed
}

// viewSpillsPerMemory is higher than a query's, since nobody can narrow a view's first fill.
const viewSpillsPerMemory = 64

// OpenEvaluator returns an evaluator, which starts no process until it is used.
// Of the options it takes Dir, MemoryBytes, Threads, MaxQueries and LinkChunks.
func OpenEvaluator(o Options) (*Evaluator, error) {
	workers, err := o.newPool(viewSpillsPerMemory)
	return &Evaluator{workers: workers, linkChunks: o.LinkChunks}, err
}

// Close waits for the statements that are running, and ends the workers.
func (e *Evaluator) Close() { e.workers.Close() }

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
	return Errorf(Unsupported, "a view cannot use %s, because its result would change while its tables do not. "+
		"Use that in the query that reads the view instead: keep the time or its bucket as a column, "+
		"and filter by it, as in `select * from the_view where hour > now() - interval '1 day'`", slices.Min(found))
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
	statement := worker.Statement{SQL: "SELECT json_deserialize_sql($1::JSON)", Values: []worker.Value{{Text: string(text)}}}
	err = e.run(ctx, worker.Request{Statement: statement}, nil, func(row cell.Cell) error {
		printed, _ := row.Cut()
		sql = string(printed)
		return nil
	})
	return sql, err
}

// Functions says what DuckDB's tree does not show of its functions.
type Functions struct {
	// Aggregates has the name of each aggregate function, and of each macro that calls one. It is true for the macros.
	Aggregates map[string]bool
	// Version is DuckDB's, since another may give other results.
	Version string
}

// listAggregates takes two steps into the macros, since some call others.
const listAggregates = `
	WITH functions AS MATERIALIZED (SELECT DISTINCT function_name AS name, function_type, macro_definition
		FROM duckdb_functions() WHERE function_type IN ('aggregate', 'macro') AND schema_name <> 'pg_dialect'),
	calls AS (SELECT name, unnest(regexp_extract_all(macro_definition, '(\w+)"?\(', 1)) AS callee
		FROM functions WHERE macro_definition NOT LIKE '%SELECT %'),
	plain AS (SELECT name FROM functions WHERE function_type = 'aggregate'),
	macros AS (SELECT name FROM calls WHERE callee IN (FROM plain))
	SELECT name, name NOT IN (FROM plain), (SELECT library_version FROM pragma_version())
	FROM (FROM plain UNION FROM macros UNION SELECT name FROM calls WHERE callee IN (FROM macros))`

// Functions asks DuckDB only once.
func (e *Evaluator) Functions(ctx context.Context) (*Functions, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.functions != nil {
		return e.functions, nil
	}
	found := &Functions{Aggregates: map[string]bool{}}
	err := e.run(ctx, worker.Request{Statement: worker.Statement{SQL: listAggregates}}, nil, func(row cell.Cell) error {
		found.Aggregates[string(row.Part(0))], found.Version = row.Part(1).Int() == 1, string(row.Part(2))
		return nil
	})
	if err == nil {
		e.functions = found
	}
	return e.functions, err
}

var evaluatorSession = []worker.Statement{pgcatalog.Session(auth.Caller{}, table.Live, nil)}

// Describe returns the columns of a query over the relations.
func (e *Evaluator) Describe(ctx context.Context, sql string, over *Relations) ([]cell.Column, error) {
	w, err := e.workers.Take(ctx)
	if err != nil {
		return nil, err
	}
	defer e.workers.Give(w)
	call := over.call
	call.Op, call.Before, call.Statement = worker.Describe, evaluatorSession, worker.Statement{SQL: sql}
	reply, err := w.Call(ctx, call)
	if err != nil {
		return nil, explain(ctx, err)
	}
	return reply.Columns, nil
}

// maxKeptPlanBytes bounds the given rows of a query whose plan is kept, since a plan may hold on to them.
const maxKeptPlanBytes = 256 << 10

// Run calls do with each row of a query over the relations. A row lasts until do returns. A worker may keep the plan
// under the id, so equal SQL with an equal id must read relations of the same columns. An *Error is the query's fault.
func (e *Evaluator) Run(ctx context.Context, sql string, over *Relations, planID uint64, do func(cell.Cell) error) error {
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)
	for _, lease := range over.leases {
		lease.OnRevoke(func() { abort(table.ErrErased) })
	}
	call := over.call
	call.Statement = worker.Statement{SQL: sql}
	if over.leases == nil && len(call.Given) > 0 && over.givenBytes <= maxKeptPlanBytes {
		call.PlanID = planID
	}
	return e.run(ctx, call, over.files, do)
}

func (e *Evaluator) run(ctx context.Context, call worker.Request, given files, do func(cell.Cell) error) error {
	w, err := e.workers.Take(ctx)
	if err != nil {
		return err
	}
	defer e.workers.Give(w)
	call.Op, call.Before = worker.Start, evaluatorSession
	if len(given) > 0 {
		if err := given.handTo(ctx, w, &call, e.linkChunks); err != nil {
			return err
		}
	}
	for more := true; more; call = (worker.Request{Op: worker.Next}) {
		reply, err := w.Call(ctx, call)
		if err != nil {
			return explainUnlessCanceled(ctx, err)
		}
		for _, row := range reply.Rows.Parts() {
			if err := do(row); err != nil {
				return err
			}
		}
		more = reply.More
	}
	return nil
}

// explainUnlessCanceled is explain, but does not blame the query for the end of its context.
func explainUnlessCanceled(ctx context.Context, err error) error {
	if ctx.Err() != nil || errors.Is(err, table.ErrNoChunk) {
		return err
	}
	return explain(ctx, err)
}
