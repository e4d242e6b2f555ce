package dialect

import (
	"regexp"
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
	if !a.isRow || !b.isRow || len(a.parts) != len(b.parts) {
		return build(boolean, "({1} "+op+" {2})", t.beside(a, b), t.beside(b, a))
	}
	const mostFields = 32
	if len(a.parts) > mostFields {
		return t.refuse("a comparison of rows of over 32 fields", "compare the fields one by one")
	}
	t.differs("a comparison of rows takes a null field as a value")
	if comparisons[op] != "" {
		t.refuseVolatile("a comparison of rows", a, b)
	}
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
	if k == text && (!a.neverNull || !b.neverNull) {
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
