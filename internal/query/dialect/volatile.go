package dialect

import (
	"regexp"
	"slices"
	"strconv"
)

// volatileFunctions holds the functions that give another value at each call.
var volatileFunctions = wordSet("random gen_random_uuid uuid uuidv4 uuidv7")

var volatileCall = regexp.MustCompile(`(?:random|uuid|uuidv[47])"?\(`)

// isVolatile reports whether SQL may give another value where a rewrite repeats it.
func (t *translation) isVolatile(sql string) bool {
	return t.hasVolatile && volatileCall.MatchString(sql)
}

// computeOnce applies a rewrite that may repeat its operands. A volatile one is computed first, and the rewrite
// gets the parameter of a lambda in its place.
func (t *translation) computeOnce(operands []expr, rewrite func([]expr) expr) expr {
	standIns := slices.Clone(operands)
	var before, after string
	for i, e := range operands {
		if !e.isRow && t.isVolatile(e.sql) {
			name := "_once" + strconv.Itoa(i)
			standIns[i] = expr{sql: name, kind: e.kind, long: e.long}
			before += "list_transform([" + e.sql + "], lambda " + name + ": "
			after += ")[1]"
			t.spend(len(before))
		}
	}
	e := rewrite(standIns)
	if before != "" {
		t.differs("CASE, nullif and some functions compute a random operand more than once")
		e = expr{sql: before + e.sql + after, kind: e.kind, long: e.long}
	}
	return e
}

// refuseVolatile is for a rewrite that repeats its operands, and cannot use computeOnce.
func (t *translation) refuseVolatile(construct string, operands ...expr) {
	if slices.ContainsFunc(operands, func(e expr) bool { return t.isVolatile(e.sql) }) {
		t.reject(unsupported, "%s of a random value is not supported under sql_dialect postgres: "+
			"compute the value in a subquery", construct)
	}
}
