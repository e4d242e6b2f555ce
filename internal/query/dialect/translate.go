package dialect

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/token"
)

// Error says why a query cannot be given PostgreSQL's meaning.
type Error struct {
	// Code is PostgreSQL's SQLSTATE.
	Code    string
	Message string
}

func (e *Error) Error() string { return e.Message }

// The codes.
const (
	unsupported = "0A000"
	badText     = "22P02"
	badEscape   = "22025"
	badSyntax   = "42601"
	overLimit   = "54000"
)

const (
	// maxDepth is DuckDB's own limit on how deeply expressions nest.
	maxDepth = 1000
	// maxBytes bounds the SQL of one expression, which grows where a rewrite repeats an operand.
	maxBytes = 4 << 20
	// maxWorkBytes bounds the SQL of all parts together, each counted again in those that it is within.
	maxWorkBytes = 64 << 20
	// maxPatternBytes bounds the regular expressions that are parsed here, where \pL alone takes kilobytes.
	maxPatternBytes = 16 << 10
	// maxColumns is PostgreSQL's own limit on a select list.
	maxColumns = 1664
	maxNotices = 16
)

// Translate returns SQL that has in DuckDB the meaning that the statement has in PostgreSQL. It needs the
// macros of Setup. A statement that is no query is returned as it is. Any error is an *Error.
func Translate(l token.List) (string, error) {
	t := translate(l)
	if t.refusal != nil {
		return "", t.refusal
	}
	return t.sql, nil
}

// Notices returns a remark for each construct of the statement that may have another meaning in PostgreSQL.
// Queries of the catalog get none: tools write those, and their users cannot change them.
func Notices(l token.List) (notices []string) {
	if slices.ContainsFunc(l, namesCatalog) {
		return nil
	}
	for _, difference := range translate(l).differences {
		notices = append(notices, difference+": set sql_dialect to postgres for PostgreSQL's meaning")
	}
	return notices
}

// namesCatalog takes a token of a statement that pgcatalog.Translate has edited.
func namesCatalog(t token.Token) bool {
	name := t.Value()
	if t.Kind == token.String || !strings.HasPrefix(name, "pg_") {
		return false
	}
	return name == "pg_information" || pgcatalog.Has("", name)
}

// translation is what came of a statement.
type translation struct {
	sql string
	// refusal is the first reason why sql must not be run.
	refusal *Error
	// differences describes each construct whose meaning depends on the dialect.
	differences []string
	// workBytes and patternBytes count towards their limits.
	workBytes, patternBytes int
	// hasVolatile is set once the statement has called a function such as random.
	hasVolatile bool
	// hasOuterJoin is set if the statement may have one anywhere.
	hasOuterJoin bool
	// longNames holds the names of the columns that may be long numerics. See expr.long.
	longNames map[string]bool
}

func translate(l token.List) translation {
	t := translateKnowing(l, nil)
	if len(t.longNames) > 0 && t.refusal == nil {
		// A select list comes before the subquery whose columns it uses.
		t = translateKnowing(l, t.longNames)
	}
	return t
}

// abort is the panic with which the parser gives up.
type abort struct{}

func translateKnowing(l token.List, longNames map[string]bool) (t translation) {
	t.longNames = longNames
	defer func() {
		if r := recover(); r != nil && r != (abort{}) {
			panic(r)
		}
	}()
	p := parser{translation: &t, scanner: scanner{lexemes: t.lex(l)}}
	t.sql = p.statement(l.String())
	return t
}

// spend counts the work of writing so many bytes of SQL, and stops a statement that needs too much.
func (t *translation) spend(bytes int) {
	t.workBytes += bytes
	if bytes > maxBytes || t.workBytes > maxWorkBytes {
		t.stop(overLimit, "the query is too long or too deeply nested for sql_dialect postgres: split it up")
	}
}

// differs records that a construct has another meaning without the dialect.
func (t *translation) differs(difference string) {
	if len(t.differences) < maxNotices && !slices.Contains(t.differences, difference) {
		t.differences = append(t.differences, difference)
	}
}

// reject records an error. The parser goes on, to find the other differences.
func (t *translation) reject(code, format string, args ...any) {
	if t.refusal == nil {
		t.refusal = &Error{code, fmt.Sprintf(format, args...)}
	}
}

// refuse rejects a construct that cannot be given PostgreSQL's meaning.
func (t *translation) refuse(construct, wayOut string) expr {
	t.differs(construct + " may give another answer than in PostgreSQL")
	t.reject(unsupported, "%s is not supported under sql_dialect postgres: %s", construct, wayOut)
	return expr{sql: "NULL"}
}

// useDuckDB is the way out of last resort.
const useDuckDB = "set sql_dialect to duckdb for DuckDB's meaning"

// stop ends the translation with an error.
func (t *translation) stop(code, format string, args ...any) {
	t.reject(code, format, args...)
	panic(abort{})
}

var raised = regexp.MustCompile(`^Conversion Error: Could not convert string 'SQLSTATE (\w{5}): ([^']*)'`)

// Raised returns the error of Setup's macros that DuckDB's message stands for, or nil.
func Raised(message string) *Error {
	if found := raised.FindStringSubmatch(message); found != nil {
		return &Error{found[1], found[2]}
	}
	return nil
}
