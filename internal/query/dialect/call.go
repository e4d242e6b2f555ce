package dialect

import (
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
)

// call is a call of a function, whose arguments are translated.
type call struct {
	name string
	args []expr
	// names holds the name of each argument, or "" for one that is given by its place.
	names []string
	// These are the clauses of an aggregate or a window function, as SQL. They may be empty.
	distinct, order, filter, over string
	// sorted is the key of WITHIN GROUP, and direction is what follows it.
	sorted    *expr
	direction string
}

// signature is the key of the tables of functions. JSON has one type here, so jsonb's functions are json's.
func (c call) signature() string {
	return fmt.Sprintf("%s/%d", strings.Replace(c.name, "jsonb", "json", 1), len(c.args))
}

// as returns the SQL of a call of DuckDB's function with the name, with this call's clauses.
func (c call) as(name string, args ...expr) string {
	return name + "(" + c.distinct + join(args, ", ") + c.order + ")" + c.filter + c.over
}

// call reads what follows the opening parenthesis of a call.
func (p *parser) call(name []string) expr {
	c := call{name: name[len(name)-1]}
	if len(name) == 1 && (c.name == "cast" || c.name == "try_cast") {
		return p.castCall(c.name)
	}
	if len(name) > 1 || !p.keywordArguments(&c) {
		p.arguments(&c)
	}
	p.clauses(&c)
	p.hasVolatile = p.hasVolatile || volatileFunctions[c.name]
	var e expr
	if len(name) > 1 {
		e.sql = c.as(quoteNames(name, "."), c.args...) // the caller has chosen whose function it is
	} else if list, ok := p.listOfRows(c); ok {
		if c.name == "generate_series" {
			p.differs("generate_series in a select list gives one list, and not rows")
		}
		e = build(unknown, "unnest({1})", list)
	} else {
		e = p.function(c)
	}
	e.name, e.weakName, e.isColumn = c.name, false, false
	return e
}

func (p *parser) castCall(name string) expr {
	e := p.expression()
	p.need("as")
	to := p.typeName()
	p.need(")")
	if name == "try_cast" {
		return expr{sql: "TRY_CAST(" + e.sql + " AS " + to.sql() + ")", kind: to.kind, name: e.name}
	}
	return p.namedCast(e, to)
}

// arguments reads up to the closing parenthesis of a call.
func (p *parser) arguments(c *call) {
	if p.takes("distinct") {
		c.distinct = "DISTINCT "
	}
	p.takes("all")
	if !p.sees(")") {
		c.args = commas(p, func() expr {
			if !p.peek(1).is("=>", ":=") {
				c.names = append(c.names, "")
				return p.expression()
			}
			name := p.label()
			p.next()
			c.names = append(c.names, name)
			e := p.expression()
			if c.name == "make_interval" {
				return e
			}
			return expr{sql: token.QuoteName(name) + " := " + e.sql}
		})
	}
	if p.takes("order", "by") {
		c.order = " ORDER BY " + p.sortKeys(nil)
	}
	c.order += p.takeAny("ignore", "respect", "nulls")
	p.need(")")
}

// keywordArguments reads the arguments of a function that has words between them, and returns false for any other.
func (p *parser) keywordArguments(c *call) bool {
	switch c.name {
	case "extract":
		field := textLiteral(p.next().value)
		p.need("from")
		c.args = []expr{field, p.expression()}
	case "position":
		part := p.expressionAbove(matchLevel)
		p.need("in")
		c.args = []expr{p.expression(), part}
	case "substring", "overlay":
		c.args = []expr{p.expression()}
		if c.name == "substring" && p.sees("for") {
			c.args = append(c.args, number("1"))
		}
		for p.takes(",") || p.takes("placing") || p.takes("from") || p.takes("for") {
			if p.peek(-1).is("from") && len(c.args) == 3 && c.name == "substring" { // FOR came first
				c.args[1] = p.expression()
				continue
			}
			c.args = append(c.args, p.expression())
		}
	case "trim":
		p.trimArguments(c)
	default:
		return false
	}
	p.need(")")
	return true
}

func (p *parser) trimArguments(c *call) {
	switch p.takeAny("leading", "trailing", "both") {
	case " LEADING":
		c.name = "ltrim"
	case " TRAILING":
		c.name = "rtrim"
	default:
		c.name = "btrim"
	}
	if !p.sees("from") {
		c.args = commas(p, p.expression)
	}
	if p.takes("from") {
		c.args = slices.Concat(commas(p, p.expression), c.args)
	}
}

// clauses reads what may follow the call of an aggregate or a window function.
func (p *parser) clauses(c *call) {
	if p.takes("within", "group") {
		p.need("(", "order", "by")
		c.sorted = new(p.expression())
		c.direction = p.direction(true) // these functions leave nulls out
		p.need(")")
	}
	if p.takes("filter", "(") {
		p.need("where")
		c.filter = " FILTER (WHERE " + p.expression().sql + ")"
		p.need(")")
	}
	if p.takes("over") {
		c.over = " OVER " + p.window()
	}
}
