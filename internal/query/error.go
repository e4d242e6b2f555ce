package query

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/query/worker"
	"github.com/frazil-io/frazil/internal/table"
)

// Error is a fault of the statement. Its kind is failure.Invalid.
type Error struct {
	// Code is PostgreSQL's SQLSTATE.
	Code    string
	Message string
}

func (e *Error) Error() string { return e.Message }

func (e *Error) Unwrap() error { return failure.Invalid }

// Errorf returns an *Error.
func Errorf(code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}

// WithCode gives a code to an error of the kind failure.Refused or failure.Invalid, which keeps its kind.
func WithCode(code string, err error) error { return codedError{err, &Error{code, err.Error()}} }

type codedError struct {
	error
	coded *Error
}

func (e codedError) Unwrap() []error { return []error{e.coded, e.error} }

// The codes.
const (
	Unsupported    = "0A000"
	BadValue       = "22000"
	ReadOnly       = "25006"
	HasDependents  = "2BP01"
	Invalid        = "42000"
	Syntax         = "42601"
	NoColumn       = "42703"
	DuplicateTable = "42P07"
	NoResources    = "53000"
	NoDisk         = "53100"
	NoMemory       = "53200"
	OverLimit      = "54000"
	WrongState     = "55000"
	Canceled       = "57014"
)

// ErrTooLong refuses a query of more than token.MaxTokens.
var ErrTooLong = Errorf(OverLimit, "the query is too long: pass a long list as a parameter")

// notAQueryError refuses a statement that DuckDB parses, but not as one SELECT.
func notAQueryError(l token.List) error {
	pivots := slices.ContainsFunc(l, func(t token.Token) bool { return t.Kind == token.Word && t.Value() == "pivot" })
	switch {
	case l.Has(0, "use"):
		return Errorf(Unsupported, "there is no USE: put the namespace before a table, as in log.orders")
	case l.Has(0, "copy"):
		return Errorf(Unsupported,
			"COPY goes only TO STDOUT, on the PostgreSQL port: for CSV here, run the query with `frazil sql --csv`")
	case pivots:
		return Errorf(Unsupported,
			"PIVOT must list its values, as in ON status IN ('paid', 'placed'), and be part of a query")
	default:
		return Errorf(ReadOnly, "Frazil is read-only, and runs only queries: to change a table, write to its Kafka topic")
	}
}

// explain gives an error from a worker its code, and says what to do about it.
func explain(ctx context.Context, err error) error {
	refusal, refused := errors.AsType[worker.StatementError](err)
	kind, _, _ := strings.Cut(string(refusal), " Error: ")
	switch {
	case errors.Is(context.Cause(ctx), table.ErrErased), errors.Is(err, table.ErrErased):
		return fmt.Errorf("%w: run the query again", table.ErrErased)
	case hasLostAccess(ctx):
		return context.Cause(ctx)
	case ctx.Err() != nil && (errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)):
		if cause, ok := errors.AsType[*Error](context.Cause(ctx)); ok {
			return cause
		}
		return &Error{Canceled, "the query was canceled"}
	case errors.Is(err, worker.ErrMemory), kind == "Out of Memory":
		return &Error{NoMemory, "the query ran out of memory: narrow it, or raise sql_memory_limit"}
	case errors.Is(err, worker.ErrDisk):
		return &Error{NoDisk, "the query does not fit in memory, and the data directory has no room " +
			"to spare for the rest: narrow it, make room, or raise sql_memory_limit"}
	case errors.Is(err, table.ErrNoChunk):
		return fmt.Errorf("%w: the query's snapshot expired while it ran: run it again, or raise history",
			table.ErrNoSnapshot)
	case !refused:
		return err
	case raisedError(string(refusal)) != nil:
		return raisedError(string(refusal))
	case kind == "Parser":
		return &Error{Syntax, err.Error()}
	case kind == "Binder" && strings.Contains(err.Error(), "Referenced column"):
		return &Error{NoColumn, err.Error()}
	case kind == "Binder", kind == "Catalog":
		return &Error{Invalid, err.Error()}
	default:
		return &Error{BadValue, err.Error()}
	}
}
