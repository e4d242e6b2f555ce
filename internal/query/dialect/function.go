package dialect

import (
	"regexp"
	"strings"

	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/token"
)

// function says how DuckDB computes a function of PostgreSQL.
type function struct {
	// kind is that of the result.
	kind kind
	// template is the SQL of a call. If it is empty and rewrite is nil, DuckDB's function of the same name agrees.
	template string
	// rewrite is for a function that needs more than a template.
	rewrite func(*translation, call) expr
	// differs says how DuckDB's function of the same name differs, if it does in more than its type.
	differs string
	// long is set if the result may be a long numeric.
	long bool
	// repeats is set if rewrite may compute an argument more than once. Any template may.
	repeats bool
}

func (f function) apply(t *translation, c call) expr {
	if f.differs != "" {
		t.differs(c.name + " " + f.differs)
	}
	var e expr
	switch {
	case f.repeats:
		e = t.computeOnce(c.args, func(args []expr) expr {
			c.args = args
			return f.rewrite(t, c)
		})
	case f.rewrite != nil:
		e = f.rewrite(t, c)
	case f.template != "":
		e = t.computeOnce(c.args, func(args []expr) expr { return build(f.kind, f.template, args...) })
	default:
		e = expr{sql: c.as(c.name, c.args...), kind: f.kind}
	}
	e.long = e.long || f.long
	return e
}

// functions holds each function of PostgreSQL that has been shown to agree, by its name and its number of
// arguments, or * for any number.
var functions = map[string]function{}

// functionNames holds the names in functions.
var functionNames = map[string]bool{}

// define adds functions. A key may have several signatures, with spaces between them.
func define(group map[string]function) {
	for signatures, f := range group {
		for signature := range strings.FieldsSeq(signatures) {
			name, _, _ := strings.Cut(signature, "/")
			functions[signature], functionNames[name] = f, true
		}
	}
}

func init() {
	for _, group := range []map[string]function{
		conditionals, aggregates, mathFunctions, textFunctions, patternFunctions,
		timeFunctions, arrayFunctions, jsonFunctions,
	} {
		define(group)
	}
}

// unproven holds the other functions that both PostgreSQL and DuckDB have, apart from those of the catalog.
var unproven = wordSet(`acosh asinh atanh bit_count currval current_query decode enum_first enum_last enum_range
	factorial format get_bit json_each like_escape make_timestamptz nextval pg_typeof
	regexp_matches regexp_split_to_table set_bit setseed unnest`)

// ofCatalog holds the functions that package pgcatalog defines.
var ofCatalog = func() map[string]bool {
	names := map[string]bool{}
	for _, found := range regexp.MustCompile(`MACRO pg\.(\w+)`).FindAllStringSubmatch(pgcatalog.Setup, -1) {
		names[found[1]] = true
	}
	return names
}()

// isRefused reports whether a call that is not in functions could silently get DuckDB's meaning for PostgreSQL's.
// A function that only one of them has is safe: it has one meaning, or gives an error.
func isRefused(name string) bool { return (unproven[name] || functionNames[name]) && !ofCatalog[name] }

func (t *translation) function(c call) expr {
	signature := c.signature()
	f, ok := functions[signature]
	if !ok {
		f, ok = functions[signature[:strings.LastIndexByte(signature, '/')]+"/*"]
	}
	switch {
	case ok:
		return f.apply(t, c)
	case isRefused(c.name):
		return t.refuse("this form of the function "+c.name, "call main."+c.name+" for DuckDB's function")
	case c.sorted != nil:
		return t.refuse("WITHIN GROUP for the function "+c.name, useDuckDB)
	default:
		return expr{sql: c.as(token.QuoteName(c.name), c.args...)}
	}
}

var conditionals = map[string]function{
	"coalesce/* greatest/* least/*": {rewrite: func(t *translation, c call) expr {
		neverNull := len(c.args) > 0 && c.args[len(c.args)-1].neverNull
		e := t.unify(c.args)
		e.sql, e.neverNull = c.as(c.name, c.args...), neverNull
		return e
	}},
	"nullif/2": {repeats: true, rewrite: func(t *translation, c call) expr {
		c.args[1] = t.beside(c.args[1], c.args[0])
		k := common(c.args[0])
		if k.isInteger() && !c.args[1].kind.isInteger() {
			k = unknown
		}
		mayBeInteger := c.args[0].kind == unknown || c.args[0].kind.isInteger()
		if !mayBeInteger || c.args[1].kind != numeric && !c.args[1].kind.isFloat() {
			return build(k, "nullif({1}, {2})", c.args...)
		}
		// The result has the type in which the two are compared, so x / nullif(n, 0.0) is no division of integers.
		return build(k, "(CASE WHEN false THEN {2} ELSE nullif({1}, {2}) END)", c.args...)
	}},
	"row/*": {rewrite: func(_ *translation, c call) expr {
		return expr{sql: c.as("row", c.args...), kind: other, parts: c.args, isRow: len(c.args) > 0}
	}},
	"grouping/*": {rewrite: func(_ *translation, c call) expr {
		return expr{sql: "CAST(" + c.as("grouping", c.args...) + " AS INTEGER)", kind: integer, neverNull: true}
	}},
	"gen_random_uuid/0": {kind: other},
}
