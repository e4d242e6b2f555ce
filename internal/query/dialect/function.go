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
}

func (f function) apply(t *translation, c call) expr {
	if f.differs != "" {
		t.differs(c.name + " " + f.differs)
	}
	var e expr
	switch {
	case f.rewrite != nil:
		e = f.rewrite(t, c)
	case f.template != "":
		e = build(f.kind, f.template, c.args...)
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
		conditionals, aggregates, mathFunctions, textFunctions, patternFunctions, timeFunctions, arrayFunctions, jsonFunctions,
	} {
		define(group)
	}
}

// unproven holds the other functions that both PostgreSQL and DuckDB have, apart from those of the catalog.
var unproven = wordSet(`acosh asinh atanh bit_count currval current_query decode enum_first enum_last enum_range factorial
	format get_bit json_each like_escape make_timestamptz nextval pg_size_pretty pg_typeof regexp_matches
	regexp_split_to_table set_bit setseed unnest`)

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
	"nullif/2": {rewrite: func(_ *translation, c call) expr {
		k := common(c.args[0])
		if k.isInteger() && !c.args[1].kind.isInteger() {
			k = unknown
		}
		if c.args[0].kind != unknown && !c.args[0].kind.isInteger() || c.args[1].kind != numeric && !c.args[1].kind.isFloat() {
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

var mathFunctions = map[string]function{
	"abs/1": {rewrite: func(_ *translation, c call) expr { return build(common(c.args...), "abs({1})", c.args...) }},
	"ceil/1 ceiling/1 floor/1 trunc/1": {rewrite: func(_ *translation, c call) expr {
		return rounded(c.args[0], c.name+"(pg_dialect.fractional({1}))")
	}},
	"round/1": {rewrite: func(t *translation, c call) expr {
		if k := c.args[0].kind; k != numeric && !k.isInteger() {
			t.differs("round takes half of a float away from zero, and not to the even number")
		}
		return rounded(c.args[0], "pg_dialect.round({1})")
	}},
	"sign/1":          {rewrite: func(_ *translation, c call) expr { return rounded(c.args[0], "pg_dialect.sign({1})") }},
	"round/2 trunc/2": {rewrite: roundToPlaces},
	"mod/2":           {rewrite: func(t *translation, c call) expr { return t.remainder(c.args[0], c.args[1]) }},
	"div/2":           {kind: numeric, template: "trunc(pg_dialect.divide(pg_dialect.exact({1}), {2}))"},
	"power/2 pow/2":   {rewrite: func(t *translation, c call) expr { return t.power(c.args[0], c.args[1]) }},
	"sqrt/1 ln/1 exp/1 log/1 log10/1": {long: true, rewrite: func(t *translation, c call) expr {
		if c.name == "exp" {
			t.differs("exp gives infinity, and no error, when it overflows")
		}
		return build(unknown, "pg_dialect.inexact({1}, pg_dialect.finite("+c.name+"({1})))", c.args...)
	}},
	"log/2": {kind: numeric, long: true, template: "pg_dialect.exact(log({1}, {2}))"},
	"pi/0 random/0 cbrt/1 degrees/1 radians/1 sin/1 cos/1 tan/1 cot/1 asin/1 acos/1 atan/1 atan2/2 sinh/1 cosh/1 tanh/1": {
		kind: double,
	},
	"gcd/2 lcm/2": {rewrite: func(_ *translation, c call) expr {
		return build(common(c.args...), "cast_to_type("+c.name+"({1}, {2}), {1} + {2})", c.args...)
	}},
	"width_bucket/4": {kind: integer, template: "pg_dialect.width_bucket({1}, {2}, {3}, {4})"},
}

// rounded applies a function that gives a whole numeric for a numeric, and a double for any other number.
func rounded(e expr, template string) expr {
	result := expr{sql: fill(template, e), notReal: true}
	switch {
	case e.kind == numeric:
		result.kind = numeric
	case e.kind.isNumber():
		result.kind = double
	}
	return result
}

func roundToPlaces(t *translation, c call) expr {
	const wholeDigits, mostPlaces = 24, 19
	value, places := c.args[0], c.args[1]
	if value.long {
		t.differs(c.name + " of a quotient or an average works on a double, whose last place may round the other way")
	}
	if value.kind != numeric {
		value = build(numeric, "pg_dialect.exact({1})", value)
	}
	e := expr{sql: fill(c.name+"({1}, {2})", value, places), kind: numeric}
	n, ok := places.intValue()
	if !ok || n > mostPlaces {
		e.long = true
		return e
	}
	n = max(n, 0)
	return t.cast(e, sqlType{kind: numeric, duck: "DECIMAL", modifiers: []int{wholeDigits + n, n}})
}

var textFunctions = map[string]function{
	"lower/1 upper/1 left/2 right/2 replace/3 translate/3 repeat/2 md5/1 lpad/3 rpad/3 ltrim/2 rtrim/2": {kind: text},
	"starts_with/2": {kind: boolean},
	"ascii/1":       {kind: integer},
	"length/1 char_length/1 character_length/1": {kind: integer, template: "pg_dialect.length({1})"},
	"octet_length/1":      {kind: integer, template: "pg_dialect.bytes({1})"},
	"bit_length/1":        {kind: integer, template: "(pg_dialect.bytes({1}) * 8)"},
	"strpos/2 position/2": {kind: integer, template: "CAST(strpos({1}, {2}) AS INTEGER)"},
	"chr/1":               {kind: text, template: "pg_dialect.checked({1} = 0, '54000: null character not permitted', chr({1}))"},
	"btrim/1":             {kind: text, template: "trim({1}, ' ')"},
	"btrim/2":             {kind: text, template: "trim({1}, {2})"},
	"ltrim/1":             {kind: text, template: "ltrim({1}, ' ')"},
	"rtrim/1":             {kind: text, template: "rtrim({1}, ' ')"},
	"lpad/2":              {kind: text, template: "lpad({1}, {2}, ' ')"},
	"rpad/2":              {kind: text, template: "rpad({1}, {2}, ' ')"},
	"reverse/1": {
		kind: text, template: "pg_dialect.joined(list_reverse(string_split({1}, '')))", differs: "keeps accents with their letters",
	},
	"initcap/1": {kind: text, template: `pg_dialect.joined(list_transform(regexp_extract_all({1}, '[\pL\pN]+|[^\pL\pN]+'), ` +
		"lambda _w: upper(_w[1]) || lower(_w[2:])))"},
	"to_hex/1":             {kind: text, template: "pg_dialect.hex({1})", differs: "gives capital letters"},
	"sha256/1":             {kind: bytea, template: "unhex(sha256({1}))", differs: "gives text"},
	"encode/2":             {rewrite: encode},
	"concat/* concat_ws/*": {rewrite: concat},
	"substring/2 substring/3 substr/2 substr/3": {rewrite: substring},
	"overlay/3": {kind: text, template: "(pg_dialect.part({1}, 1, {3} - 1) || {2} || substr({1}, {3} + length({2})))"},
	"overlay/4": {kind: text, template: "(pg_dialect.part({1}, 1, {3} - 1) || {2} || substr({1}, greatest({3} + {4}, 1)))"},
	"split_part/3": {rewrite: func(t *translation, c call) expr {
		if separator, _ := c.args[1].textValue(); separator != "" && c.args[2].isNonzeroLiteral() {
			return build(text, "split_part({1}, {2}, {3})", c.args...)
		}
		t.differs("split_part splits at an empty separator, and accepts field 0")
		return build(text, "pg_dialect.split_part({1}, {2}, {3})", c.args...)
	}},
}

func substring(t *translation, c call) expr {
	switch start := c.args[1]; {
	case start.kind.isText() && c.name == "substring" && len(c.args) == 2:
		return t.firstMatch(c.args[0], start)
	case start.kind.isText() && c.name == "substring":
		return t.refuse("substring with a pattern of SIMILAR TO", "give a regular expression, as in substring(s FROM 'a(.*)')")
	case start.isAtLeast(1) && (len(c.args) == 2 || c.args[2].isAtLeast(0)):
		return expr{sql: c.as("substr", c.args...), kind: text}
	}
	t.differs(c.name + " counts a negative start from the end, and accepts a negative length")
	if len(c.args) == 2 {
		return build(text, "substr({1}, pg_dialect.subscript({2}))", c.args...)
	}
	return build(text, "pg_dialect.part({1}, {2}, {3})", c.args...)
}

func concat(t *translation, c call) expr {
	for i, arg := range c.args {
		if arg.kind.isText() || arg.kind.isInteger() || arg.kind == null || arg.kind == param {
			continue
		}
		if arg.kind == boolean {
			t.differs(c.name + " writes a boolean as true or false, and not as t or f")
		}
		if !arg.isColumn { // which is nearly always text
			t.noteText(arg)
		}
		c.args[i] = build(text, "pg_dialect.output({1})", arg)
	}
	return expr{sql: c.as(c.name, c.args...), kind: text}
}

func encode(t *translation, c call) expr {
	switch format, _ := c.args[1].textValue(); strings.ToLower(format) {
	case "hex":
		return build(text, "lower(hex(CAST({1} AS BLOB)))", c.args...)
	case "base64":
		return build(text, `regexp_replace(to_base64({1}), '([^=]{2})', '\1' || chr(10), 'g')`, c.args[0], expr{sql: "{76}"})
	default:
		return t.refuse("this format of encode", "give 'hex' or 'base64'")
	}
}

var arrayFunctions = map[string]function{
	"array_append/2 array_prepend/2": {kind: array},
	"array_cat/2":                    {kind: array, template: "pg_dialect.join_arrays({1}, {2})", differs: "of two nulls is not null"},
	"array_position/2":               {kind: integer},
	"array_remove/2":                 {kind: array, template: "pg_dialect.without({1}, {2})"},
	"cardinality/1":                  {kind: integer, template: "CAST(len(pg_dialect.flat({1})) AS INTEGER)"},
	"array_length/2 array_upper/2": {
		kind: integer, template: "CAST(nullif(array_length({1}, {2}), 0) AS INTEGER)", differs: "of an empty array is 0, and not null",
	},
	"array_lower/2": {kind: integer, template: "(CASE WHEN array_length({1}, {2}) > 0 THEN 1 END)"},
	"array_to_string/2": {
		kind: text, template: "pg_dialect.array_text({1}, {2}, NULL)", differs: "writes floats and booleans in DuckDB's format",
	},
	"array_to_string/3": {kind: text, template: "pg_dialect.array_text({1}, {2}, {3})"},
	"string_to_array/2": {
		kind: array, template: "pg_dialect.split({1}, {2})", differs: "gives an element for empty text, and splits at an empty separator",
	},
	"generate_subscripts/2": {kind: integer, template: "CAST(generate_subscripts({1}, {2}) AS INTEGER)"},
}

// setFunctions holds the set-returning functions other than generate_series. Each gives its rows as a list.
var setFunctions = map[string]function{
	"unnest/1": {rewrite: func(t *translation, c call) expr {
		if parts := c.args[0].parts; len(parts) > 0 && parts[0].kind == array {
			t.differs("unnest opens only the first dimension of an array")
		}
		return build(array, "pg_dialect.flat({1})", c.args...)
	}},
	"string_to_table/2":          {template: "pg_dialect.split({1}, {2})"},
	"regexp_split_to_table/2":    {rewrite: splitByPattern},
	"json_array_elements/1":      {template: "json_extract(pg_dialect.json_of('ARRAY', {1}), '$[*]')"},
	"json_array_elements_text/1": {template: "json_extract_string(pg_dialect.json_of('ARRAY', {1}), '$[*]')"},
	"json_object_keys/1":         {template: "json_keys(pg_dialect.json_of('OBJECT', {1}))"},
}

var jsonFunctions = map[string]function{
	// PostgreSQL's takes one or two arrays. DuckDB's takes keys and values, and package pgcatalog calls it.
	"json_object/*": {rewrite: func(t *translation, c call) expr {
		if len(c.args) == 1 || len(c.args) == 2 && (c.args[0].kind == array || strings.HasPrefix(c.args[0].value, "{")) {
			return t.refuse("json_object of arrays", "use json_build_object")
		}
		return expr{sql: c.as("json_object", c.args...), kind: json}
	}},
	"to_json/1 row_to_json/1 array_to_json/1": {
		kind: json, template: "pg_dialect.json({1})", differs: "writes times and bytea in DuckDB's format",
	},
	"json_build_object/* json_build_array/*": {rewrite: func(_ *translation, c call) expr {
		isObject := strings.HasSuffix(c.name, "object")
		for i, arg := range c.args {
			switch {
			case isObject && i%2 == 0:
				c.args[i] = build(text, "CAST({1} AS VARCHAR)", arg)
			case arg.kind != null && arg.kind != param:
				c.args[i] = build(json, "pg_dialect.json({1})", arg)
			}
		}
		return expr{sql: c.as("json_"+c.name[strings.LastIndexByte(c.name, '_')+1:], c.args...), kind: json}
	}},
	"json_extract_path/* json_extract_path_text/*": {differs: "reads a key as a path", rewrite: func(t *translation, c call) expr {
		if len(c.args) == 0 {
			return t.jsonPath(expr{}, nil, false)
		}
		return t.jsonPath(c.args[0], c.args[1:], strings.HasSuffix(c.name, "text"))
	}},
	"json_array_length/1": {
		kind: integer, template: "CAST(json_array_length(pg_dialect.json_of('ARRAY', {1})) AS INTEGER)",
		differs: "gives 0 for what is no array, and no error",
	},
	"json_typeof/1": {kind: text, template: "(CASE json_type({1}) WHEN 'VARCHAR' THEN 'string' WHEN 'BIGINT' THEN 'number' " +
		"WHEN 'UBIGINT' THEN 'number' WHEN 'DOUBLE' THEN 'number' ELSE lower(json_type({1})) END)"},
}
