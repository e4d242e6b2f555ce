package query

import (
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/view"
)

// IfExists says what a CREATE does if there is a view of that name.
type IfExists uint8

// The choices: a plain CREATE, OR REPLACE, and IF NOT EXISTS.
const (
	RefuseExisting IfExists = iota
	ReplaceExisting
	KeepExisting
)

// viewStatement is a statement about a materialized view. DuckDB has none, so Frazil reads them itself.
type viewStatement struct {
	action viewAction
	// Definition has only a name, unless the statement has a query.
	view.Definition
	ifExists     IfExists
	mayBeMissing bool
}

type viewAction uint8

const (
	createView viewAction = iota
	dropView
	explainNewView
	explainView
)

var errCreateSyntax = Errorf(Syntax,
	"write CREATE [OR REPLACE] MATERIALIZED VIEW [IF NOT EXISTS] name [WITH (incremental = 'required')] AS query")

// ChangesViews reports whether a statement would create, change or drop a materialized view. It gives no rows.
func ChangesViews(l token.List) bool {
	verbs := []string{"create", "drop", "alter", "refresh"}
	return l.Has(1, "materialized", "view") && slices.Contains(verbs, l[0].Value()) ||
		l.Has(0, "create", "or", "replace", "materialized")
}

// viewStatementOf returns nil, with no error, if the request is not about a view.
func viewStatementOf(r *Request) (*viewStatement, error) {
	switch token.First(r.SQL).Value() { // which spares a query from being cut into tokens
	case "create", "drop", "alter", "refresh", "explain", "show":
	default:
		return nil, nil
	}
	statements, _ := token.Split(r.SQL)
	if len(statements) != 1 {
		return nil, nil // it is refused as any such text is
	}
	s, err := readViewStatement(statements[0])
	if s == nil || err != nil {
		return nil, err
	}
	if statements[0].Params() > 0 {
		return nil, Errorf(Unsupported, "a materialized view cannot have parameters: write their values in the query")
	}
	s.Dialect = r.Dialect
	_, err = tokensOf(r)
	return s, err
}

func readViewStatement(l token.List) (s *viewStatement, err error) {
	s = &viewStatement{}
	switch {
	case l.Has(0, "explain", "materialized", "view"):
		s.action = explainView
		if s.Name, l, err = cutViewName(l[3:]); err == nil && len(l) > 0 {
			err = Errorf(Syntax, "write EXPLAIN MATERIALIZED VIEW name")
		}
	case l.Has(0, "explain", "create") && ChangesViews(l[1:]):
		s.action = explainNewView
		err = s.readCreate(l[2:])
	case l.Has(0, "explain", "analyze", "create") && ChangesViews(l[2:]):
		err = Errorf(Syntax, "leave out ANALYZE: EXPLAIN CREATE MATERIALIZED VIEW does not run the query")
	case l.Has(0, "show", "materialized", "views"):
		err = Errorf(Syntax, "to list the materialized views, write SELECT matviewname, definition FROM pg_matviews")
	case l.Has(0, "create") && ChangesViews(l):
		s.action = createView
		err = s.readCreate(l[1:])
	case l.Has(0, "drop", "materialized", "view"):
		s.action = dropView
		err = s.readDrop(l[3:])
	case l.Has(0, "refresh", "materialized", "view"):
		err = Errorf(Unsupported, "a materialized view needs no REFRESH, because every read waits until it is "+
			"up to date. To compute it again from its inputs, run `frazil rebuild`")
	case l.Has(0, "alter", "materialized", "view"):
		err = Errorf(Unsupported, "there is no ALTER: change a view's query with CREATE OR REPLACE MATERIALIZED VIEW, "+
			"and its settings under tables in the config file")
	case l.Has(0, "create", "view"), l.Has(0, "create", "or", "replace", "view"), l.Has(0, "drop", "view"):
		err = Errorf(ReadOnly, "Frazil has only materialized views, which it keeps up to date: write %s MATERIALIZED VIEW",
			strings.ToUpper(l[0].Text))
	default:
		return nil, nil
	}
	return s, err
}

// readCreate reads what follows CREATE.
func (s *viewStatement) readCreate(l token.List) (err error) {
	if l.Has(0, "or", "replace") {
		s.ifExists, l = ReplaceExisting, l[2:]
	}
	if !l.Has(0, "materialized", "view") {
		return errCreateSyntax
	}
	l = l[2:]
	if l.Has(0, "if", "not", "exists") {
		if s.ifExists == ReplaceExisting {
			return Errorf(Syntax, "give OR REPLACE or IF NOT EXISTS, and not both")
		}
		s.ifExists, l = KeepExisting, l[3:]
	}
	if s.Name, l, err = cutViewName(l); err != nil {
		return err
	}
	if l.Has(0, "with", "(") && l.Match(1) > 0 {
		if err := s.readOptions(l[2:l.Match(1)]); err != nil {
			return err
		}
		l = l[l.Match(1)+1:]
	}
	if l.Has(len(l)-2, "with", "data") {
		l = l[:len(l)-2]
	}
	switch {
	case l.Has(0, "("):
		return Errorf(Unsupported, "a view takes no list of columns: name them in its query, with AS")
	case l.Has(len(l)-3, "with", "no", "data"):
		return Errorf(Unsupported, "a view is always filled: leave out WITH NO DATA")
	case !l.Has(0, "as") || len(l) < 2:
		return errCreateSyntax
	}
	s.SQL = strings.TrimSpace(l[1:].String())
	return nil
}

// readOptions reads what is within the parentheses of WITH.
func (s *viewStatement) readOptions(l token.List) error {
	if len(l) == 3 && l.Has(0, "incremental", "=") {
		if value := strings.ToLower(l[2].Value()); value == "required" || value == "auto" {
			s.RequiresIncremental = value == "required"
			return nil
		}
	}
	return Errorf(Unsupported, "the only option is incremental, which is 'auto' or 'required'. "+
		"Give a view's other settings under tables in the config file")
}

// readDrop reads what follows DROP MATERIALIZED VIEW.
func (s *viewStatement) readDrop(l token.List) (err error) {
	if l.Has(0, "if", "exists") {
		s.mayBeMissing, l = true, l[2:]
	}
	s.Name, l, err = cutViewName(l)
	switch {
	case err != nil || len(l) == 0 || len(l) == 1 && l.Has(0, "restrict"):
		return err
	case l.Has(0, "cascade"):
		return Errorf(Unsupported, "there is no CASCADE: drop the views that read this one first")
	default:
		return Errorf(Syntax, "write DROP MATERIALIZED VIEW [IF EXISTS] name, with one name")
	}
}

// cutViewName reads a name, which may have the catalog and the namespace live before it.
func cutViewName(l token.List) (name string, rest token.List, err error) {
	if l.Has(0, "frazil", ".") {
		l = l[2:]
	}
	if l.Has(0, "live", ".") {
		l = l[2:]
	}
	switch {
	case len(l) == 0 || l[0].Kind != token.Word && l[0].Kind != token.Quoted:
		return "", nil, Errorf(Syntax, "MATERIALIZED VIEW must be followed by the view's name")
	case l.Has(1, "."):
		return "", nil, Errorf(Invalid, "a view is in the namespace live: write its name alone, or as live.name")
	}
	name = strings.ToLower(l[0].Value())
	return name, l[1:], view.CheckName(name)
}
