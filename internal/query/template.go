package query

import (
	"context"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/filter"
	"github.com/frazil-io/frazil/internal/query/indexed"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
)

// template stands for all queries that differ only in the literals of their WHERE. There is one only for a
// query that reads the live rows of one table, at one place, and whose WHERE has only simple conditions.
// The gateway can then find just the rows that pass, and DuckDB need never see the WHERE.
type template struct {
	*parsed
	key templateKey
	// small is nil unless the gateway can also do the rest of the query.
	small *indexed.Select
	// overRows is the query with given rows in place of the table and its WHERE. It is empty if that would
	// change its meaning. overNames are the names in it.
	overRows  boundSQL
	overNames names
	// plan is for the schema that the table last had.
	plan atomic.Pointer[plan]
}

func (t *template) use() *use { return &t.tables[0].uses[0] }

func (t *template) scope() filter.Scope { return t.use().scope(t.names.relations) }

// constants gives the values of a request's parameters, and then of the literals that were taken out.
func (b *boundSQL) constants(params []Param, literals []literal) filter.Constants {
	values := make([]filter.Operand, len(b.numbers))
	for i, number := range b.numbers {
		switch {
		case number > len(params):
			values[i] = literals[number-len(params)-1].Operand
		case !params[number-1].Null:
			values[i] = filter.Operand{Kind: cell.Text, Text: params[number-1].Text}
		}
	}
	return filter.Constants{Params: values}
}

// templateOf returns the template of a request's query, which may be nil, and the literals that fill it.
func (e *Engine) templateOf(ctx context.Context, r *Request) (*template, []literal, error) {
	if r.scansOnly {
		return nil, nil, nil
	}
	asWritten := templateKey{parseKey: parseKeyOf(r.SQL, r)}
	if t, ok := e.templates.get(asWritten); ok {
		return t, nil, nil
	}
	l, err := tokensOf(r)
	if err != nil {
		return nil, nil, err
	}
	c, ok := findClause(l)
	if !ok || c.where-c.from < 2 {
		return nil, nil, nil
	}
	literals := findLiterals(l, c)
	key := templateKey{asWritten.parseKey, len(literals)}
	// A prepared statement keeps its text, so that it need not be cut into tokens each time. One with comments
	// seldom comes again.
	if literals != nil || strings.Contains(r.SQL, "/*") {
		key.sql = withoutLiterals(l, literals, len(r.Params))
	}
	t, ok := e.templates.get(key)
	if !ok {
		t, err = e.addTemplate(ctx, *r, key, len(l))
	}
	return t, literals, err
}

// templateKey has a text, and how many of its parameters stand for literals.
type templateKey struct {
	parseKey
	literals int
}

func (e *Engine) addTemplate(ctx context.Context, r Request, key templateKey, tokens int) (*template, error) {
	ownParams := len(r.Params)
	r.SQL, r.Params = key.sql, slices.Concat(r.Params, make([]Param, key.literals))
	t, err := e.newTemplate(ctx, &r, ownParams)
	switch failure.KindOf(err) {
	case failure.Invalid, failure.Forbidden, failure.NotFound, failure.Gone:
		err = nil // if the query itself is at fault, parsing it with its literals says so
	default:
	}
	if t != nil {
		t.key = key
	}
	if err == nil {
		e.templates.add(key, t, parsedBytes(key.parseKey, tokens))
	}
	return t, err
}

// newTemplate takes a request whose parameters after the first so many stand for literals. It may return nil.
func (e *Engine) newTemplate(ctx context.Context, r *Request, ownParams int) (*template, error) {
	l, err := tokensOf(r)
	if err != nil {
		return nil, err
	}
	p, l, tree, err := e.parseTokens(ctx, l, r)
	if err != nil || len(p.tables) != 1 || len(p.tables[0].uses) != 1 || len(p.moments)+len(p.catalog) > 0 {
		return nil, err
	}
	t := &template{parsed: p}
	reader := selectOfTable(tree)
	if reader == nil || p.tables[0].namespace != table.Live {
		return nil, nil
	}
	conditions, isWhole := filter.Read(reader.Child("where_clause"))
	rest, hasConditions := overGivenRows(l, t.use().alias)
	if !isWhole || rest == nil || hasConditions != (conditions != nil) || rest.Params() > ownParams {
		return nil, nil
	}
	t.small = indexed.ReadSelect(tree.Children("statements")[0].Child("node"), t.use().alias)
	delete(reader, "where_clause")
	if !hasChangedNames(tree) && !namesSchema(tree) {
		t.overRows, _ = bind(rest, r.Params, "::VARCHAR")
	} else if t.small == nil {
		return nil, nil
	}
	t.overNames = readNames(tree)
	return t, nil
}

// namesSchema reports whether a column may be named with its table's schema, which given rows do not have.
func namesSchema(tree syntax.Node) (found bool) {
	qualifiers := []string{table.Live.String(), pgcatalog.Database}
	tree.Visit(func(n syntax.Node) {
		parts := n.Texts("column_names")
		found = found || len(parts) > 1 && slices.Contains(qualifiers, syntax.Lower(parts[0]))
	})
	return found
}

// hasChangedNames reports whether a column might get another name in the query over given rows. DuckDB names
// a column without an alias by its expression, and that query has other text for the table and the parameters.
func hasChangedNames(tree syntax.Node) (found bool) {
	lookForChange := func(n syntax.Node) {
		found = found || n.Text("type") == "BASE_TABLE" || n.Text("class") == "PARAMETER"
	}
	tree.Visit(func(n syntax.Node) {
		if n.Text("type") == "PIVOT" {
			n.Visit(lookForChange)
		}
		for _, selected := range n.Children("select_list") {
			if selected["alias"] == nil {
				selected.Visit(lookForChange)
			}
		}
	})
	return found
}

// selectOfTable returns the one SELECT that reads a table, if the query reads nothing else and takes no sample.
func selectOfTable(tree syntax.Node) (reader syntax.Node) {
	tables := 0
	tree.Visit(func(n syntax.Node) {
		if n.Text("type") == "BASE_TABLE" || n.Text("type") == "TABLE_FUNCTION" {
			tables++
		}
		from := n.Child("from_table")
		isPlain := from.HasOnly("type", "alias", "query_location", "catalog_name", "schema_name", "table_name")
		if from.Text("type") == "BASE_TABLE" && isPlain && n["sample"] == nil {
			reader = n
		}
	})
	if tables != 1 {
		return nil
	}
	return reader
}

// overGivenRows returns a query with the given rows in place of its table and that table's WHERE, or nil.
func overGivenRows(l token.List, alias string) (_ token.List, hadConditions bool) {
	statements, _ := token.Split(l.String()) // an edit may have left several tokens in one
	if len(statements) != 1 {
		return nil, false
	}
	l = statements[0]
	c, ok := findClause(l)
	if !ok || syntax.Lower(l[c.where-1].Value()) != alias {
		return nil, false
	}
	written := l[c.where-1].Text // its case is that of a column which holds the whole row
	if l[c.where-1].Kind == token.Quoted {
		written = l[c.where-1].Value()
	}
	given := token.Token{Space: " ", Text: worker.GivenFunction + "(0) AS " + token.QuoteName(written) + " "}
	return slices.Concat(l[:c.from+1], token.List{given}, l[c.end:]), c.end > c.where
}
