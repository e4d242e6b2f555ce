package dialect

import "regexp"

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

// narrow gives arithmetic on two operands, which were widened, the type that PostgreSQL has for it. The macro repeats
// its operands to find their types, so it is used only where they are short.
func narrow(result, a, b expr) expr {
	result.notReal = true
	mayBeReal := func(e expr) bool { return e.kind == real || e.isColumn || e.picksColumn }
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
	case a.kind == untyped && !b.kind.isNumber() && op == "+":
		a = t.cast(a, intervalIfSpelled(a))
	case b.kind == untyped && !a.kind.isNumber() && op == "+":
		b = t.cast(b, intervalIfSpelled(b))
	case b.kind == untyped && a.isColumn && op == "-" && startsWithDate.MatchString(b.value):
		return narrow(build(unknown, "({1} - cast_to_type({2}, {1}))", a, b), a, a)
	}
	a, b = quotedNumber(a), quotedNumber(b)
	wideA, wideB := widen(a), widen(b)
	if op == "*" || a.kind.isNumber() || b.kind.isNumber() { // else a parameter may be an interval or a time
		wideA, wideB = typedLike(wideA, b), typedLike(wideB, a)
	}
	if op == "*" && wideA.long && wideB.long {
		template = "pg_dialect.multiply({1}, {2})"
	}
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
		e = build(unknown, "(CASE WHEN true THEN {1} ELSE pg_dialect.sample({2}) END)", e, other)
		e.long = other.kind == unknown || other.kind == numeric
		return e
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
	if a.floor != "" && b.isAtLeast(1) {
		e.floor = "floor(" + a.floor + " / " + b.sql + ")"
	}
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
	operand := func(e, other expr) expr {
		if e.kind == param {
			other = build(unknown, "pg_dialect.fractional({1})", other)
		}
		return typedLike(e, other)
	}
	e := build(unknown, "pg_dialect.power({1}, {2})", operand(a, b), operand(b, a))
	e.long, e.notReal = true, true
	return e
}
