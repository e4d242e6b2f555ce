package dialect

import (
	"regexp"
	"strings"
)

// comparisons maps each comparison to the strict one that decides it for the leading fields of a row.
var comparisons = map[string]string{"=": "", "==": "", "<>": "", "!=": "", "<": "<", "<=": "<", ">": ">", ">=": ">"}

// binary applies an operator, which consists of symbols.
func (t *translation) binary(a expr, op string, b expr) expr {
	if _, ok := comparisons[op]; ok {
		return t.compare(a, op, b)
	}
	switch op {
	case "+", "-", "*":
		return t.arithmetic(a, op, b)
	case "/":
		return t.divide(a, b)
	case "%":
		return t.remainder(a, b)
	case "^":
		return t.power(a, b)
	case "||":
		return t.concatenate(a, b)
	case "~", "~*", "!~", "!~*":
		return t.matches(a, op, b)
	case "~~", "~~*", "!~~", "!~~*":
		words := map[string]string{"~~": "LIKE", "~~*": "ILIKE", "!~~": "NOT LIKE", "!~~*": "NOT ILIKE"}
		return t.like(a, words[op], b, nil)
	case "->", "->>":
		return t.jsonField(a, b, op == "->>")
	case "#>", "#>>":
		if b.kind == untyped {
			b = t.arrayLiteral(b.value)
		}
		return t.jsonPath(a, b.parts, op == "#>>")
	case "@>", "<@", "&&":
		return t.containment(a, op, b)
	case "#":
		return build(common(a, b), "xor({1}, {2})", a, b)
	case "&", "|", "<<", ">>", "//":
		return build(unknown, "({1} "+op+" {2})", a, b)
	case "^@":
		return build(boolean, "starts_with({1}, {2})", a, b)
	default:
		return t.refuse("the operator "+op, useDuckDB)
	}
}

// plainJSON matches values that are equal as JSON only to those that have the same text.
var plainJSON = regexp.MustCompile(`^(?:true|false|null|\{\}|\[\]|"[^"\\]*")$`)

// compare leaves a comparison as it is, for the planner, unless it is of rows. DuckDB takes nulls in those as values.
func (t *translation) compare(a expr, op string, b expr) expr {
	if (a.kind == json || b.kind == json) && (comparisons[op] != "" || !plainJSON.MatchString(a.value+b.value)) {
		return t.refuse("this comparison of JSON values", "compare fields with ->>")
	}
	if !a.isRow || !b.isRow || len(a.parts) != len(b.parts) || len(a.parts) > maxDepth {
		return build(boolean, "({1} "+op+" {2})", t.beside(a, b), t.beside(b, a))
	}
	t.differs("a comparison of rows takes a null field as a value")
	last := len(a.parts) - 1
	e := t.compare(a.parts[last], op, b.parts[last])
	for i := last - 1; i >= 0; i-- {
		template := "({1} " + comparisons[op] + " {2} OR {1} = {2} AND {3})"
		switch op {
		case "=", "==":
			template = "({1} = {2} AND {3})"
		case "<>", "!=":
			template = "({1} <> {2} OR {3})"
		}
		e = build(boolean, template, a.parts[i], b.parts[i], e)
	}
	return e
}

// widen makes a real a double, as PostgreSQL does beside any other type of number.
func widen(e expr) expr {
	switch {
	case e.kind == real:
		return build(double, "CAST({1} AS DOUBLE)", e)
	case e.kind == unknown && !e.notReal:
		return build(unknown, "replace_type({1}, NULL::FLOAT, NULL::DOUBLE)", e)
	default:
		return e
	}
}

// promoted returns the kind of a result of arithmetic on numbers that are widened.
func promoted(a, b expr) kind {
	switch {
	case a.kind.isNumber() && b.kind.isNumber():
		return max(a.kind, b.kind)
	case a.kind == double && b.kind != interval && b.kind != unknown, b.kind == double && a.kind == param:
		return double
	default:
		return unknown
	}
}

// narrow gives arithmetic on two operands, which were widened, the type that PostgreSQL has for it.
func narrow(result, a, b expr) expr {
	result.notReal = true
	mayBeReal := func(e expr) bool { return e.kind == real || e.isColumn }
	switch {
	case a.kind == real && b.kind == real:
		return build(real, "CAST({1} AS FLOAT)", result)
	case mayBeReal(a) && mayBeReal(b):
		return build(unknown, "pg_dialect.narrow({1}, {2}, {3})", a, b, result)
	default:
		return result
	}
}

func (t *translation) arithmetic(a expr, op string, b expr) expr {
	template := "({1} " + op + " {2})"
	switch {
	case a.kind.isTemporal() || b.kind.isTemporal():
		return t.temporalArithmetic(a, op, b)
	case op == "*" && a.long && b.long:
		return build(unknown, "pg_dialect.multiply({1}, {2})", widen(a), widen(b))
	case a.kind == untyped && !b.kind.isNumber() && op == "+":
		a = t.cast(a, intervalIfSpelled(a))
	case b.kind == untyped && !a.kind.isNumber() && op == "+":
		b = t.cast(b, intervalIfSpelled(b))
	case b.kind == untyped && a.isColumn && op == "-" && startsWithDate.MatchString(b.value):
		return narrow(build(unknown, "({1} - cast_to_type({2}, {1}))", a, b), a, a)
	}
	a, b = quotedNumber(a), quotedNumber(b)
	wideA, wideB := widen(a), widen(b)
	if a.kind == smallint && b.kind == integer || a.kind == integer && b.kind == smallint {
		template = "(CAST({1} AS INTEGER) " + op + " CAST({2} AS INTEGER))" // DuckDB would narrow a literal
	}
	return narrow(build(promoted(wideA, wideB), template, wideA, wideB), a, b)
}

var startsWithDate = regexp.MustCompile(`^\d{4}-\d`)

// intervalIfSpelled returns the type of a string literal that is added to a column: an interval, unless it is a number.
func intervalIfSpelled(literal expr) sqlType {
	if quotedNumber(literal).kind != untyped {
		return sqlType{}
	}
	return intervalType
}

func (t *translation) temporalArithmetic(a expr, op string, b expr) expr {
	if b.kind == untyped && (op == "+" || a.kind == interval && op == "-") {
		b = t.cast(b, intervalType)
	}
	if b.kind == untyped && op == "-" {
		b = build(a.kind, "cast_to_type({1}, {2})", b, a)
	}
	e := build(unknown, "({1} "+op+" {2})", a, b)
	isMoment := func(k kind) bool { return k == timestamp || k == timestamptz }
	switch {
	case op == "*", a.kind == interval && b.kind == interval:
		e.kind = interval
	case op == "-" && (isMoment(b.kind) || isMoment(a.kind) && b.kind == date):
		e.kind = interval
	case isMoment(a.kind) && (b.kind == interval || op == "+"), a.kind == date && b.kind.isInteger():
		e.kind = a.kind
	case a.kind == date && b.kind == interval:
		e.kind = timestamp
	case op == "-" && (b.kind == date || a.kind == date && b.kind == unknown):
		e = build(unknown, "replace_type({1}, NULL::BIGINT, NULL::INTEGER)", e) // a number of days
	}
	e.long, e.notReal = false, true
	return e
}

// typedLike gives an operand with no type of its own that of the other, which a macro could not do.
func typedLike(e, other expr) expr {
	switch {
	case e.kind == untyped && other.kind == interval, e.kind == null && other.kind == interval:
		return build(double, "CAST({1} AS DOUBLE)", e)
	case (e.kind == untyped || e.kind == null) && other.kind.isFloat():
		return build(other.kind, "cast_to_type({1}, {2})", e, other)
	case e.kind == untyped:
		return quotedNumber(e)
	case e.kind == param && other.kind != interval && other.kind != param:
		// A parameter that has a type keeps it, or is promoted as the operator would promote it.
		return build(unknown, "(CASE WHEN true THEN {1} ELSE {2} END)", e, widen(other))
	default:
		return e
	}
}

func (t *translation) divide(a, b expr) expr {
	switch exact := a.kind == numeric || b.kind == numeric || a.kind.isFloat() || b.kind.isFloat() || a.kind == interval; {
	case !exact:
		t.differs("/ gives a fraction for integers, and no error for a division by zero")
	case !b.isNonzeroLiteral():
		t.differs("/ gives no error for a division by zero")
	}
	x, y := widen(typedLike(a, b)), widen(typedLike(b, a))
	k := promoted(x, y)
	switch {
	case k.isInteger() && b.isNonzeroLiteral() && a.kind != smallint:
		return build(k, "({1} // {2})", x, y)
	case k == double && b.isNonzeroLiteral():
		return narrow(build(k, "({1} / {2})", x, y), a, b)
	case a.kind == interval:
		k = interval
	}
	e := build(k, "pg_dialect.divide({1}, {2})", x, y)
	e.long = k == numeric || k == unknown && x.kind != double && y.kind != double
	return narrow(e, a, b)
}

func (t *translation) remainder(a, b expr) expr {
	if b.isNonzeroLiteral() && a.kind != smallint {
		return build(promoted(a, b), "({1} % {2})", a, b)
	}
	t.differs("% gives no error for a division by zero")
	return build(promoted(a, b), "pg_dialect.remainder({1}, {2})", typedLike(a, b), typedLike(b, a))
}

func (t *translation) power(a, b expr) expr {
	if !b.isAtLeast(0) {
		t.differs("a power that is undefined gives no error")
	}
	e := build(unknown, "pg_dialect.power({1}, {2})", typedLike(a, b), typedLike(b, a))
	e.long, e.notReal = true, true
	return e
}

// textDiffers is the difference that any conversion to text may make.
const textDiffers = "a float, an interval, an array or bytea becomes text in DuckDB's format"

func (t *translation) concatenate(a, b expr) expr {
	switch {
	case a.kind == json && !b.kind.isText(), b.kind == json && !a.kind.isText(),
		a.kind == json && b.kind == untyped, b.kind == json && a.kind == untyped:
		return t.refuse("|| of JSON", "use json_merge_patch, or cast both sides to text")
	case a.kind == array || b.kind == array:
		return build(array, "pg_dialect.join_arrays({1}, {2})", t.asArray(a), t.asArray(b))
	}
	k := unknown
	if a.kind.isText() || b.kind.isText() {
		k = text
	}
	piece := func(e expr) expr {
		switch {
		case e.kind.isText(), e.kind.isInteger(), e.kind == null, e.kind == param, e.kind == bytea:
			return e
		case !e.isColumn: // which is nearly always text
			t.noteText(e)
		}
		return build(unknown, "pg_dialect.piece({1})", e)
	}
	if a.kind == bytea || b.kind == bytea {
		k = bytea
	}
	e := build(k, "({1} || {2})", piece(a), piece(b))
	if k == text && !(a.neverNull && b.neverNull) {
		e = build(k, "CAST({1} AS VARCHAR)", e) // DuckDB gives || of a constant null the type integer
	}
	e.long, e.notReal = false, true
	return e
}

// asArray returns an operand of || that is beside an array as an array.
func (t *translation) asArray(e expr) expr {
	switch e.kind {
	case untyped:
		return t.arrayLiteral(e.value)
	case unknown, array, param, null:
		t.differs("|| of an array and null gives null")
		return e
	default:
		return build(array, "[{1}]", e)
	}
}

// containment applies @>, <@ or && to arrays.
func (t *translation) containment(a expr, op string, b expr) expr {
	if a.kind == json || b.kind == json {
		return t.refuse(op+" of JSON", "compare fields with ->>")
	}
	operand := func(e, other expr) expr {
		if e.kind != untyped {
			return e
		}
		if strings.Contains(e.value, `":`) || strings.HasPrefix(e.value, "[") {
			return t.refuse(op+" of JSON", "compare fields with ->>")
		}
		list := t.arrayLiteral(e.value)
		if len(list.parts) > 0 && numberPattern.MatchString(strings.TrimPrefix(list.parts[0].value, "-")) {
			return build(array, "cast_to_type({1}, {2})", list, other)
		}
		return list
	}
	e := build(boolean, "({1} "+op+" {2})", operand(a, b), operand(b, a))
	contained := map[string]expr{"@>": b, "<@": a, "&&": {isLiteral: true}}[op]
	if contained.isParam || contained.isLiteral && !strings.Contains(strings.ToUpper(contained.value), "NULL") || listsValues(contained) {
		return e
	}
	t.differs(op + " ignores null elements")
	return build(boolean, "({1} AND coalesce(list_count({2}) = len({2}) OR {1} IS NULL, true))", e, operand(contained, a))
}

// listsValues reports whether an array is written with elements that are literals or parameters.
func listsValues(e expr) bool {
	for _, part := range e.parts {
		if !part.isLiteral && !part.isParam {
			return false
		}
	}
	return len(e.parts) > 0
}

// jsonField applies -> or ->>. DuckDB reads some keys as paths.
func (t *translation) jsonField(document, key expr, asText bool) expr {
	if name, ok := key.textValue(); ok && (name == "" || strings.ContainsAny(name[:1], "$/*") || strings.Contains(name, `"`)) {
		t.differs("-> and ->> read a key that starts with $ or / as a path")
		return t.jsonPath(document, []expr{key}, asText)
	}
	if asText {
		return build(text, "({1} ->> {2})", document, key)
	}
	return build(json, "json_extract({1}, {2})", document, key)
}

var pointerEscapes = strings.NewReplacer("~", "~0", "/", "~1")

// jsonPath follows keys into a document.
func (t *translation) jsonPath(document expr, keys []expr, asText bool) expr {
	if len(keys) == 0 {
		return t.refuse("a JSON path that is empty or no literal", "use -> for each key")
	}
	var pointer strings.Builder
	for _, key := range keys {
		name, ok := key.textValue()
		if !ok || strings.HasPrefix(name, "-") {
			return t.refuse("a JSON path whose keys are negative or no literals", "use -> for each key")
		}
		pointer.WriteString("/" + pointerEscapes.Replace(name))
	}
	if asText {
		return build(text, "json_extract_string({1}, {2})", document, textLiteral(pointer.String()))
	}
	return build(json, "json_extract({1}, {2})", document, textLiteral(pointer.String()))
}
