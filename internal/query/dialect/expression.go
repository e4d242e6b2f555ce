package dialect

import (
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
)

// level is the precedence of an operator in PostgreSQL. A higher one binds more tightly.
type level uint8

const (
	noLevel level = iota
	orLevel
	andLevel
	notLevel
	isLevel
	comparisonLevel
	matchLevel // BETWEEN, IN, LIKE and SIMILAR
	otherLevel
	sumLevel
	productLevel
	powerLevel
	zoneLevel
	collateLevel
	signLevel
)

func (p *parser) expression() expr { return p.expressionAbove(noLevel) }

// expressionAbove reads an expression up to the first operator whose level is not above the floor.
func (p *parser) expressionAbove(floor level) expr {
	defer func(depth int) { p.depth = depth }(p.depth)
	p.descend()
	e := p.prefixed()
	for {
		p.spend(len(e.sql))
		next := p.nextLevel()
		if next <= floor || e.isStar {
			return e
		}
		p.descend()
		e = p.infix(e, next)
	}
}

// nextLevel returns the level of the operator that comes next, if one does.
func (p *parser) nextLevel() level {
	switch next := p.peek(0); {
	case next.is("or"):
		return orLevel
	case next.is("and"):
		return andLevel
	case next.is("is", "isnull", "notnull"):
		return isLevel
	case next.is("=", "<>", "!=", "<", "<=", ">", ">=", "=="):
		return comparisonLevel
	case next.is("between", "in", "like", "ilike"), p.sees("similar", "to"),
		next.is("not") && p.peek(1).is("between", "in", "like", "ilike", "similar"):
		return matchLevel
	case next.is("+", "-"):
		return sumLevel
	case next.is("*", "/", "%", "//"):
		return productLevel
	case next.is("^"):
		return powerLevel
	case p.sees("at", "time", "zone"):
		return zoneLevel
	case next.is("collate"):
		return collateLevel
	case next.class == operator && next.value != "=>":
		return otherLevel
	default:
		return noLevel
	}
}

func (p *parser) prefixed() expr {
	switch next := p.peek(0); {
	case p.takes("not"):
		defer func(inFilter bool) { p.inFilter = inFilter }(p.inFilter)
		p.inFilter = false
		return build(boolean, "(NOT {1})", p.expressionAbove(notLevel))
	case p.takes("+"):
		e := p.expressionAbove(signLevel)
		return build(e.kind, "(+ {1})", e)
	case p.takes("-"):
		e := p.expressionAbove(signLevel)
		if e.isLiteral && e.kind.isNumber() && e.sql == e.value {
			return number("-" + e.value)
		}
		return build(common(e), "(- {1})", e)
	case next.is("@", "|/", "||/", "~"):
		p.next()
		e := p.expressionAbove(otherLevel)
		if name, ok := map[string]string{"@": "abs", "|/": "sqrt", "||/": "cbrt"}[next.value]; ok {
			return build(unknown, name+"({1})", e)
		}
		return build(e.kind, "(~ {1})", e)
	default:
		return p.postfixed(p.primary())
	}
}

func (p *parser) infix(left expr, at level) expr {
	switch at {
	case orLevel, andLevel:
		connective, terms := p.peek(0).value, []expr{left}
		for p.takes(connective) {
			terms = append(terms, p.expressionAbove(at))
		}
		return connect(terms, " "+strings.ToUpper(connective)+" ")
	case isLevel:
		return p.isTest(left)
	case matchLevel:
		if p.takes("not") {
			return p.matchTest(left, "NOT ")
		}
		return p.matchTest(left, "")
	case zoneLevel:
		p.need("at", "time", "zone")
		e := p.atTimeZone(p.expressionAbove(at), left)
		e.name = "timezone"
		return e
	case collateLevel:
		p.need("collate")
		if name := p.label(); name != "C" && name != "POSIX" && name != "default" && name != "ucs_basic" {
			p.refuse("a collation other than C", "leave it out to sort text by its bytes")
		}
		return left
	default:
		op := p.next().value
		if p.seesQuantifier() {
			return p.quantified(left, op)
		}
		right := p.expressionAbove(at)
		if (op == "->" || op == "->>") && p.followsOperator(left) {
			p.differs("-> and ->> take all that comes before them, even AND, as their left side")
		}
		return p.binary(left, op, right)
	}
}

// followsOperator reports whether the JSON operator that was just read has an operator or a connective before its
// left side. DuckDB gives those the higher precedence.
func (p *parser) followsOperator(left expr) bool {
	const operandAndOperator = 3 // the key, the operator, and the last part of the column's name
	i := p.at - operandAndOperator
	for i >= 2 && p.lexemes[i-1].is(".") {
		i -= 2
	}
	return left.isColumn && i > 0 && (p.lexemes[i-1].class == operator || p.lexemes[i-1].is("and", "or", "not"))
}

// connect joins conditions with AND or OR.
func connect(terms []expr, connective string) expr {
	e := expr{sql: "(" + join(terms, connective) + ")", kind: boolean}
	if slices.ContainsFunc(terms, func(term expr) bool { return term.plain != "" }) {
		for i := range terms {
			terms[i].sql = terms[i].asFilter()
		}
		e.plain = "(" + join(terms, connective) + ")"
	}
	return e
}

func (p *parser) isTest(e expr) expr {
	not := ""
	if p.takes("notnull") || p.takes("is", "not") {
		not = "NOT "
	} else {
		p.next()
	}
	switch {
	case p.peek(-1).is("isnull", "notnull"), p.takes("null"), p.takes("unknown"):
		if e.isRow {
			p.differs("IS NULL does not look at the fields of a row")
			return build(boolean, "({1} IS "+not+"NULL)", expr{sql: join(e.parts, " IS "+not+"NULL AND ")})
		}
		return build(boolean, "({1} IS "+not+"NULL)", e)
	case p.peek(0).is("true", "false"):
		return build(boolean, "({1} IS "+not+p.next().value+")", e)
	default:
		p.need("distinct", "from")
		right := p.expressionAbove(isLevel)
		return build(boolean, "({1} IS "+not+"DISTINCT FROM {2})", p.beside(e, right), p.beside(right, e))
	}
}

// matchTest reads a BETWEEN, IN, LIKE or SIMILAR TO. not is empty, or NOT and a space.
func (p *parser) matchTest(e expr, not string) expr {
	switch word := p.next().value; word {
	case "between":
		symmetric := p.takeAny("symmetric", "asymmetric") == " SYMMETRIC"
		low := p.expressionAbove(matchLevel)
		p.need("and")
		high := p.expressionAbove(matchLevel)
		low, high = p.beside(low, e), p.beside(high, e)
		if symmetric {
			return build(boolean, "("+not+"({1} BETWEEN {2} AND {3} OR {1} BETWEEN {3} AND {2}))", e, low, high)
		}
		return build(boolean, "({1} "+not+"BETWEEN {2} AND {3})", e, low, high)
	case "in":
		return p.in(e, not)
	case "similar":
		p.need("to")
		pattern := p.expressionAbove(matchLevel)
		return build(boolean, "("+not+"{1})", p.similar(e, pattern, p.escape()))
	default:
		if p.seesQuantifier() {
			op := map[string]string{"like": "~~", "ilike": "~~*"}[word]
			if not != "" {
				op = "!" + op
			}
			return p.quantified(e, op)
		}
		pattern := p.expressionAbove(matchLevel)
		return p.like(e, not+strings.ToUpper(word), pattern, p.escape())
	}
}

// escape reads an ESCAPE clause, and returns nil if there is none.
func (p *parser) escape() *expr {
	if !p.takes("escape") {
		return nil
	}
	return new(p.expressionAbove(matchLevel))
}

func (p *parser) in(e expr, not string) expr {
	if p.seesSubquery() {
		if e.isRow && (not != "" || !p.inFilter) {
			p.refuse("NOT IN of a row and a subquery, or such an IN outside WHERE,", "use EXISTS or NOT EXISTS")
		}
		return build(boolean, "({1} "+not+"IN {2})", e, expr{sql: p.subquery().sql})
	}
	p.need("(")
	list := commas(p, p.expression)
	p.need(")")
	if e.isRow {
		return build(boolean, "("+not+"{1})", p.each(e, "=", list, " OR "))
	}
	p.allBeside(list, e)
	return build(boolean, "({1} "+not+"IN ({2}))", e, expr{sql: join(list, ", ")})
}

// each applies an operator to a value and each of a list, and joins the answers with a connective.
func (p *parser) each(left expr, op string, list []expr, connective string) expr {
	if len(left.sql)*len(list) > maxBytes {
		p.stop(overLimit, "the list is too long for sql_dialect postgres: join with VALUES instead")
	}
	if left.isRow && len(list) > 1 {
		p.refuseVolatile("a comparison of rows", left)
	}
	return p.computeOnce([]expr{left}, func(once []expr) expr {
		terms := make([]expr, len(list))
		for i, right := range list {
			terms[i] = p.binary(once[0], op, right)
		}
		return connect(terms, connective)
	})
}

func (p *parser) seesQuantifier() bool {
	return p.peek(0).is("any", "some", "all") && p.peek(1).is("(")
}

// quantified reads the ANY or ALL that follows an operator.
func (p *parser) quantified(left expr, op string) expr {
	quantifier, connective := "ANY", " OR "
	if p.next().value == "all" {
		quantifier, connective = "ALL", " AND "
	}
	_, compares := comparisons[op]
	if p.seesSubquery() && compares {
		return build(boolean, "({1} "+op+" "+quantifier+" {2})", left, expr{sql: p.subquery().sql})
	}
	p.need("(")
	list := p.expression()
	p.need(")")
	if list.kind == untyped {
		list = p.arrayLiteral(list.value)
		compares = compares && len(list.parts) == 0 // each element takes the type of the left side
	}
	switch {
	case compares:
		e := build(boolean, "({1} "+op+" "+quantifier+" ({2}))", left, list)
		if list.neverNull {
			return e
		}
		exact := build(boolean, "(CASE WHEN {1} IS NOT NULL THEN {2} END)", list, e)
		if quantifier == "ANY" {
			exact.plain = e.sql
		}
		if quantifier == "ALL" || !p.inFilter {
			p.differs("ANY and ALL take a null array as an empty one")
		}
		return exact
	case len(list.parts) > 0:
		return p.each(left, op, list.parts, connective)
	default:
		return p.refuse(op+" with "+quantifier+" of anything but ARRAY[...]", "use EXISTS")
	}
}

// postfixed reads the casts, subscripts and fields that follow an operand.
func (p *parser) postfixed(e expr) expr {
	for !e.isStar {
		switch {
		case p.takes("::"):
			e = p.namedCast(e, p.typeName())
		case p.takes("["):
			e = p.subscript(e)
		case p.takes(".", "*"):
			e = expr{sql: "unnest(" + e.sql + ")", isStar: true}
		case p.takes("."):
			name := p.label()
			e = expr{sql: "(" + e.sql + ")." + token.QuoteName(name), name: name}
		default:
			return e
		}
		p.descend()
		p.spend(len(e.sql))
	}
	return e
}

// subscript reads what follows a [. DuckDB counts a negative subscript from the end, where PostgreSQL finds nothing.
func (p *parser) subscript(e expr) expr {
	bound := func() string {
		if p.peek(0).is(":", "]") {
			return ""
		}
		index := p.expression()
		if index.isAtLeast(0) || index.kind.isText() || e.kind == json {
			return index.sql
		}
		p.differs("a negative subscript counts from the end of the array")
		if index.kind == param {
			index = p.cast(index, types["integer"])
		}
		return fill("pg_dialect.subscript({1})", index)
	}
	result := expr{name: e.name, weakName: e.weakName}
	within := bound()
	if p.takes(":") {
		within += ":" + bound()
		result.kind = e.kind
	}
	p.need("]")
	result.sql = "(" + e.sql + ")[" + within + "]"
	return result
}
