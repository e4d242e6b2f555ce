package dialect

import "strings"

var aggregates = map[string]function{
	"count/0 count/1 row_number/0 rank/0 dense_rank/0": {rewrite: func(t *translation, c call) expr {
		if len(c.args) == 1 && c.args[0].isStar && c.args[0].sql != "*" && t.hasOuterJoin {
			return t.refuse("count(table.*) in a query with an outer join", "count a column that is never null")
		}
		return expr{sql: c.as(c.name, c.args...), kind: bigint, neverNull: true}
	}},
	"min/1 max/1 first_value/1 last_value/1 nth_value/2 lag/1 lag/2 lead/1 lead/2 bit_and/1 bit_or/1 bit_xor/1": {
		rewrite: func(_ *translation, c call) expr {
			arg := c.args[0]
			return expr{sql: c.as(c.name, c.args...), kind: common(arg), long: arg.long, picksColumn: arg.isColumn}
		},
	},
	"lag/3 lead/3": {rewrite: func(t *translation, c call) expr {
		if c.args[2].kind == numeric || c.args[2].kind.isFloat() {
			t.differs(c.name + " rounds its default to the type of its value")
			c.args[0] = build(unknown, "(CASE WHEN false THEN {3} ELSE {1} END)", c.args...)
		}
		return expr{sql: c.as(c.name, c.args...), long: c.args[0].long}
	}},
	"ntile/1": {rewrite: func(_ *translation, c call) expr {
		return expr{sql: "CAST(" + c.as(c.name, c.args...) + " AS INTEGER)", kind: integer}
	}},
	"percent_rank/0 cume_dist/0 covar_pop/2 covar_samp/2 regr_avgx/2 regr_avgy/2 regr_sxx/2 regr_sxy/2 regr_syy/2": {
		kind: double,
	},
	"corr/2 regr_slope/2 regr_intercept/2 regr_r2/2": {
		differs: "gives NaN, and not null, where it is undefined",
		rewrite: func(_ *translation, c call) expr {
			return expr{sql: "nullif(" + c.as(c.name, c.args...) + ", 'NaN'::DOUBLE)", kind: double}
		},
	},
	"regr_count/2": {rewrite: func(_ *translation, c call) expr {
		return expr{sql: "CAST(" + c.as(c.name, c.args...) + " AS BIGINT)", kind: bigint}
	}},
	"bool_and/1 bool_or/1": {kind: boolean},
	"every/1": {rewrite: func(_ *translation, c call) expr {
		return expr{sql: c.as("bool_and", c.args...), kind: boolean}
	}},
	"string_agg/2 array_agg/1 json_agg/1": {rewrite: collect},
	"json_object_agg/2": {rewrite: func(_ *translation, c call) expr {
		entry := build(text, "to_json(CAST({1} AS VARCHAR)) || ':' || coalesce(pg_dialect.json({2}), 'null')", c.args...)
		return expr{sql: "CAST('{' || " + c.as("string_agg", entry, textLiteral(",")) + " || '}' AS JSON)", kind: json}
	}},
	"sum/1": {rewrite: sum},
	"avg/1": {rewrite: average},
	"stddev/1 stddev_pop/1 stddev_samp/1 variance/1 var_pop/1 var_samp/1": {rewrite: func(_ *translation, c call) expr {
		spread := expr{sql: c.as(c.name, c.args...)}
		return expr{sql: fill("pg_dialect.spread({1}, {2})", typeOfArgument(c), spread), long: true, notReal: true}
	}},
	"percentile_cont/1 percentile_disc/1 mode/0": {rewrite: orderedSet},
}

// typeOfArgument returns a null of the type of an aggregate's argument, which can stand beside the aggregate.
// DuckDB binds what it is made from, and never computes that.
func typeOfArgument(c call) expr {
	if c.over != "" {
		return build(unknown, "cast_to_type(NULL, {1})", c.args[0])
	}
	return build(unknown, "cast_to_type(NULL, any_value({1}))", c.args[0])
}

// rawSum returns DuckDB's sum of the argument. It has none of intervals, so those are packed into integers.
func rawSum(c call) expr {
	summand := c.args[0]
	if !summand.kind.isNumber() {
		summand = build(unknown, "pg_dialect.summand({1})", summand)
	}
	return expr{sql: c.as("sum", summand)}
}

func sum(_ *translation, c call) expr {
	arg := c.args[0]
	switch arg.kind {
	case smallint, integer:
		return build(bigint, "CAST({1} AS BIGINT)", rawSum(c))
	case bigint:
		return build(numeric, "CAST({1} AS DECIMAL(28,0))", rawSum(c))
	case double:
		return expr{sql: rawSum(c).sql, kind: double}
	default:
		return expr{sql: fill("pg_dialect.total({1}, {2})", typeOfArgument(c), rawSum(c)), kind: common(arg), long: arg.long}
	}
}

func average(t *translation, c call) expr {
	arg := c.args[0]
	if arg.kind.isFloat() {
		return expr{sql: c.as("avg", arg), kind: double}
	}
	if t.isVolatile(arg.sql + c.filter + c.over) { // a sum and a count would see different values
		mean := expr{sql: c.as("avg", arg)}
		return expr{sql: fill("pg_dialect.spread({1}, {2})", typeOfArgument(c), mean), long: true, notReal: true}
	}
	count := expr{sql: c.as("count", arg)}
	e := expr{sql: fill("pg_dialect.mean({1}, {2}, {3})", typeOfArgument(c), rawSum(c), count), long: true, notReal: true}
	if arg.kind.isNumber() {
		e.kind = numeric
	}
	return e
}

// collect is for the aggregates that keep every value. With DISTINCT, PostgreSQL gives those in order.
func collect(t *translation, c call) expr {
	if c.distinct != "" && c.order == "" {
		t.differs(c.name + " with DISTINCT does not sort its values")
		c.order = " ORDER BY " + c.args[0].sql + " NULLS LAST"
	}
	switch c.name {
	case "string_agg":
		separator := c.args[1]
		if separator.kind == null {
			t.differs("string_agg with a null separator gives null")
			separator = textLiteral("")
		}
		return expr{sql: c.as(c.name, c.args[0], separator), kind: text}
	case "array_agg":
		return expr{sql: c.as(c.name, c.args...), kind: array}
	default:
		return expr{sql: "pg_dialect.json_list(" + c.as("list", c.args...) + ")", kind: json}
	}
}

func orderedSet(t *translation, c call) expr {
	if c.sorted == nil {
		return t.refuse(c.name+" without WITHIN GROUP", "add WITHIN GROUP (ORDER BY ...)")
	}
	key := *c.sorted
	if c.name == "mode" {
		t.differs("mode may choose another of the most frequent values")
		c.order = " ORDER BY " + key.sql + c.direction
		return expr{sql: c.as("mode", key), kind: common(key), long: key.long}
	}
	if c.name == "percentile_cont" {
		if !key.kind.isInteger() && key.kind != double {
			t.differs("percentile_cont of a decimal is cut to its decimal places")
		}
		key = build(double, "CAST({1} AS DOUBLE)", key)
	}
	direction, _, _ := strings.Cut(c.direction, " NULLS")
	within := " WITHIN GROUP (ORDER BY " + key.sql + direction + ")"
	return expr{sql: c.name + "(" + c.args[0].sql + ")" + within + c.filter, long: key.long}
}
