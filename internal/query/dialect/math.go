package dialect

var mathFunctions = map[string]function{
	"abs/1": {rewrite: func(_ *translation, c call) expr { return build(common(c.args...), "abs({1})", c.args...) }},
	"ceil/1 ceiling/1 floor/1 trunc/1": {rewrite: func(_ *translation, c call) expr {
		if c.name == "floor" && c.args[0].floor != "" {
			return expr{sql: "CAST(" + c.args[0].floor + " AS DECIMAL(18,0))", kind: numeric}
		}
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
	if c.name == "round" && !places.isLiteral {
		return expr{sql: fill("pg_dialect.round_to({1}, {2})", value, places), kind: numeric, long: true}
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
