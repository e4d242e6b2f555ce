package postgres

import (
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/token"
)

// statement is SQL that was prepared. It has no tokens if it is empty.
type statement struct {
	// tokens are those of the query, if the statement is a COPY.
	tokens token.List
	sql    string // the tokens as text, once it has been needed
	size   int    // what it takes of the session's room for prepared statements, in tokens
	// isCommand means that the session answers it, and DuckDB never sees it.
	isCommand bool
	calls     *calls      // nil unless it is such a command
	copy      *copyFormat // nil unless it is a COPY

	// oids, params and isList follow the parameters. An oid is zero until it is known.
	oids   []uint32
	params []cell.Type
	isList []bool
	// inferred is the types that DuckDB finds for the parameters, once a value has looked like an array.
	inferred []cell.Type
	// columns is what the client was told, once described is set.
	columns   []cell.Column
	described bool
}

var commandWords = []string{
	"begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release",
	"set", "reset", "show", "discard", "deallocate", "declare", "fetch", "move", "close", "unlisten",
}

var errPrepare = query.Errorf(query.Unsupported,
	"Frazil has no PREPARE or EXECUTE in SQL: use the driver's prepared statements, or send the query itself")

func newStatement(l token.List) (s *statement, err error) {
	s = &statement{tokens: l}
	switch {
	case len(l) == 0:
		s.isCommand = true
	case l[0].Kind != token.Word:
	case strings.EqualFold(l[0].Text, "select"):
		s.calls = readCalls(l)
		s.isCommand = s.calls != nil
	case l.Has(0, "copy"):
		s.tokens, s.copy, err = readCopy(l)
		if query.ChangesViews(s.tokens) {
			err = errCopySyntax
		}
	case query.ChangesViews(l):
		s.isCommand = true
	case l.Has(0, "prepare"), l.Has(0, "execute"):
		err = errPrepare
	default:
		isShowTables := l.Has(0, "show") && l.Has(len(l)-1, "tables") // which is a query of the catalog
		s.isCommand = slices.Contains(commandWords, l[0].Value()) && !isShowTables
	}
	return s, err
}

func (s *statement) text() string {
	if s.sql == "" {
		s.sql = s.tokens.String()
	}
	return s.sql
}

// declareParams takes the types that the client gives for the first parameters.
func (s *statement) declareParams(given []uint32) {
	s.oids = make([]uint32, max(len(given), s.tokens.Params()))
	s.isList = make([]bool, len(s.oids))
	copy(s.oids, given)
	for i, t := range s.tokens {
		if t.Kind != token.Param || t.Number() == 0 {
			continue
		}
		at := t.Number() - 1
		s.isList[at] = s.isList[at] || s.tokens.Quantified(i)
		switch { // DuckDB takes oid for bigint, which a driver may have yet to look up
		case s.oids[at] != 0:
		case s.tokens.Has(i+1, "::", "oid", "["):
			s.oids[at] = pgtype.OIDArrayOID
		case s.tokens.Has(i+1, "::", "oid"):
			s.oids[at] = pgtype.OIDOID
		}
	}
	if s.calls != nil {
		s.calls.declareParams(s.oids)
	}
	s.params = make([]cell.Type, len(s.oids))
	for i, oid := range s.oids {
		s.params[i] = pgcatalog.FromOID(oid)
	}
}
