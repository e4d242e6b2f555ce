package dialect

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
)

// kind is what the text of a query tells of an expression's type. The types of columns are unknown here, so
// where a meaning depends on them, a macro of Setup chooses it when DuckDB binds the query.
type kind uint8

// The kinds. Those of numbers are in the order in which one is promoted to another.
const (
	unknown kind = iota
	untyped      // a string literal, which takes the type that its place needs
	null
	param
	smallint
	integer
	bigint
	numeric
	real
	double
	boolean
	text
	json
	bytea
	array
	date
	clock
	timestamp
	timestamptz
	interval
	other
)

func (k kind) isInteger() bool  { return smallint <= k && k <= bigint }
func (k kind) isNumber() bool   { return smallint <= k && k <= double }
func (k kind) isFloat() bool    { return k == real || k == double }
func (k kind) isText() bool     { return k == text || k == untyped }
func (k kind) isTemporal() bool { return date <= k && k <= interval }

// expr is a translated expression.
type expr struct {
	// sql can be an operand without further parentheses.
	sql  string
	kind kind
	// plain, if set, is simpler SQL for a condition, which may be false where sql is null. The planner can read it.
	plain string
	// floor, if set, is quick SQL for a numeric's floor, in another type. Tools put each row in a bucket of time that way.
	floor string
	// name is what PostgreSQL calls a column of it. If weakName is set, a cast or a CASE around it replaces the name.
	name     string
	weakName bool
	// value is that of a literal, if isLiteral is set.
	value     string
	isLiteral bool
	// parts holds the fields of a row, or the elements of an array, that the query lists.
	parts []expr
	isRow bool
	// isColumn is set for a plain reference to a column or a field, and isStar for a *.
	isColumn, isStar bool
	// picksColumn is set for a call that gives one of the values of a column, as max and lag do.
	picksColumn bool
	// isParam is set for a parameter, also one that is cast.
	isParam   bool
	neverNull bool
	// notReal is set if the kind is unknown, but cannot be real.
	notReal bool
	// long is set if it may be a numeric with 20 decimal places, such as a quotient. Two cannot be multiplied as they are.
	long bool
}

func textLiteral(value string) expr {
	return expr{sql: token.QuoteText(value), kind: untyped, value: value, isLiteral: true, neverNull: true}
}

// textValue returns the value of a string literal.
func (e expr) textValue() (string, bool) { return e.value, e.isLiteral && e.kind.isText() }

// intValue returns the value of an integer literal.
func (e expr) intValue() (int, bool) {
	n, err := strconv.Atoi(e.value)
	return n, e.isLiteral && e.kind.isInteger() && err == nil
}

// isAtLeast reports whether the expression is an integer literal of at least the value.
func (e expr) isAtLeast(least int) bool {
	n, ok := e.intValue()
	return ok && n >= least
}

func (e expr) isNonzeroLiteral() bool {
	return e.isLiteral && e.kind.isNumber() && strings.ContainsAny(e.value, "123456789")
}

// asFilter returns the SQL of a condition for a place where null counts as false.
func (e expr) asFilter() string { return cmp.Or(e.plain, e.sql) }

func join(all []expr, separator string) string {
	texts := make([]string, len(all))
	for i, e := range all {
		texts[i] = e.sql
	}
	return strings.Join(texts, separator)
}

// fill returns the template with the SQL of the arguments in place of {1} to {9}.
func fill(template string, args ...expr) string {
	var sql strings.Builder
	for {
		before, after, found := strings.Cut(template, "{")
		sql.WriteString(before)
		if !found {
			return sql.String()
		}
		sql.WriteString(args[after[0]-'1'].sql)
		template = after[2:]
	}
}

// build returns an expression of the kind from a template, which must hold no text of the query.
func build(k kind, template string, args ...expr) expr {
	e := expr{sql: fill(template, args...), kind: k}
	if k == unknown || k == numeric {
		for _, arg := range args {
			e.long = e.long || arg.long
		}
	}
	return e
}

// common returns the kind that values have where they stand for each other, as in the branches of a CASE.
func common(all ...expr) kind {
	result := null
	for _, e := range all {
		switch k := e.kind; {
		case k == null, k == untyped && result != null, k == result:
		case result == null, result == untyped:
			result = k
		case k.isNumber() && result.isNumber():
			result = max(result, k)
		default:
			return unknown
		}
	}
	switch result {
	case untyped:
		return text
	case null, param:
		return unknown
	default:
		return result
	}
}

// unify prepares values that stand for each other. DuckDB would cut the decimal places of a long numeric
// to make room for the whole digits that the type of another allows.
func (t *translation) unify(all []expr) (result expr) {
	if typed := slices.IndexFunc(all, func(e expr) bool { return e.kind != untyped && e.kind != null }); typed >= 0 {
		t.allBeside(all, all[typed])
	}
	result.kind = common(all...)
	for _, e := range all {
		result.long = result.long || e.long
	}
	for i, e := range all {
		if result.long && !e.isLiteral && (e.kind == unknown || e.kind == numeric || e.kind == bigint) {
			all[i] = build(e.kind, "pg_dialect.lengthen({1})", e)
		}
	}
	return result
}
