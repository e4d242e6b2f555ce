package dialect

import (
	"cmp"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
)

// tables is a translated FROM clause, or a part of one.
type tables struct {
	sql string
	// joinedOn holds the columns of USING clauses, in the order in which they lead PostgreSQL's *.
	joinedOn []string
	// unordered is set if the order of the columns of * cannot be told from the query.
	unordered bool
}

func (p *parser) fromClause() tables {
	all := commas(p, p.joins)
	from, texts := all[0], []string{all[0].sql}
	for _, other := range all[1:] {
		texts = append(texts, other.sql)
		from.unordered = from.unordered || other.unordered || len(other.joinedOn) > 0
	}
	from.sql = strings.Join(texts, ", ")
	return from
}

// expandStars puts the columns of USING first in each *. DuckDB leaves them where the left table has them.
func (p *parser) expandStars(columns []expr, from tables) {
	for i, c := range columns {
		switch {
		case c.sql != "*":
		case from.unordered:
			p.refuse("* over a NATURAL join, or over USING after another table", "list the columns, or join with ON")
		case len(from.joinedOn) > 0:
			p.differs("* does not put the columns of USING first")
			columns[i].sql = quoteNames(from.joinedOn, ", ") + ", * EXCLUDE" + columnList(from.joinedOn)
			p.spend(len(columns[i].sql))
		}
	}
}

var joinWords = []string{
	"natural", "inner", "cross", "left", "right", "full", "outer", "join", "asof", "semi", "anti", "positional",
}

func (p *parser) seesJoin() bool {
	for i := 0; i < len(joinWords) && p.peek(i).is(joinWords...); i++ {
		if p.peek(i).is("join") {
			return true
		}
	}
	return false
}

func (p *parser) joins() tables {
	defer func(depth int) { p.depth = depth }(p.depth)
	p.descend()
	left := p.table()
	for p.seesJoin() {
		p.descend()
		words := p.takeAny(joinWords...)
		needsCondition := !strings.Contains(words, "NATURAL") && !strings.Contains(words, "CROSS") &&
			!strings.Contains(words, "POSITIONAL")
		var right tables
		if needsCondition {
			right = p.joins() // as in a JOIN b JOIN c ON x ON y
		} else {
			right = p.table()
		}
		left.sql += words + " " + right.sql
		left.unordered = left.unordered || right.unordered || len(right.joinedOn) > 0 || strings.Contains(words, "NATURAL")
		switch {
		case !needsCondition:
		case p.takes("using"):
			names := p.columnNames()
			left.sql += " USING" + columnList(names)
			earlier := slices.DeleteFunc(left.joinedOn, func(name string) bool { return slices.Contains(names, name) })
			left.joinedOn = slices.Concat(names, earlier)
		default:
			p.need("on")
			left.sql += " ON " + p.filter()
		}
		p.spend(len(left.sql))
	}
	return left
}

func (p *parser) table() tables {
	lateral := p.takeAny("lateral")
	p.takes("only")
	var t tables
	switch {
	case p.seesSubquery():
		r := p.subquery()
		alias, columns := p.alias()
		if len(columns) == 0 {
			p.innerNames = append(p.innerNames, r.renamed...)
		}
		return tables{sql: strings.TrimSpace(lateral+" "+r.sql) + aliasClause(alias, columns)}
	case p.takes("("):
		t = p.joins()
		p.need(")")
		t.sql = "(" + t.sql + ")"
		p.spend(len(t.sql))
	default:
		name := p.dottedName()
		if p.sees("(") {
			return tables{sql: p.tableFunction(name)}
		}
		t.sql = quoteNames(name, ".")
	}
	t.sql += aliasClause(p.alias())
	if p.sees("tablesample") {
		p.refuse("TABLESAMPLE", "filter with random() instead")
		panic(abort{})
	}
	return t
}

func (p *parser) dottedName() []string {
	parts := []string{p.name()}
	for p.takes(".") {
		parts = append(parts, p.label())
	}
	return parts
}

func (p *parser) alias() (name string, columns []string) {
	if p.takes("as") || p.peek(0).isName() && !p.seesJoin() {
		name = p.name()
		return name, p.columnNames()
	}
	return "", nil
}

func aliasClause(name string, columns []string) string {
	if name == "" {
		return ""
	}
	return " AS " + token.QuoteName(name) + columnList(columns)
}

// tableFunction reads a call in FROM. In PostgreSQL, the one column of such a function is named after its alias.
func (p *parser) tableFunction(name []string) string {
	p.need("(")
	c := call{name: strings.Join(name, ".")}
	p.arguments(&c)
	ordinality := p.takes("with", "ordinality")
	alias, columns := p.alias()
	list, ok := p.listOfRows(c)
	if !ok {
		if len(name) == 1 && isRefused(c.name) {
			p.refuse("the function "+c.name, useDuckDB)
		}
		sql := quoteNames(name, ".") + "(" + join(c.args, ", ") + ")"
		if ordinality {
			sql += " WITH ORDINALITY"
		}
		return sql + aliasClause(alias, columns)
	}
	column := cmp.Or(alias, c.name)
	if strings.Contains(c.name, "_array_elements") {
		column = "value"
	}
	if len(columns) == 0 && column != c.name {
		p.differs("the column of " + c.name + " in FROM is not named after its alias")
	}
	rows := "SELECT unnest(" + list.sql + ") AS " + token.QuoteName(column)
	switch {
	case ordinality:
		p.refuseVolatile("WITH ORDINALITY", list)
		rows += ", generate_subscripts(" + list.sql + ", 1) AS ordinality"
	case c.name == "generate_series": // whose rows need not fit in a list
		args, sample := p.seriesArguments(c.args)
		element := "generate_series"
		if sample != "" {
			element = "cast_to_type(" + element + ", " + sample + "[1])"
		}
		rows = "SELECT " + element + " AS " + token.QuoteName(column) + " FROM generate_series(" + join(args, ", ") + ")"
	}
	return "(" + rows + ")" + aliasClause(cmp.Or(alias, c.name), columns)
}

// listOfRows returns the rows of a set-returning function as a list, or false if the function is not one.
func (p *parser) listOfRows(c call) (expr, bool) {
	if c.name == "generate_series" {
		args, sample := p.seriesArguments(c.args)
		list := "generate_series(" + join(args, ", ") + ")"
		if sample != "" {
			list = "cast_to_type(" + list + ", " + sample + ")"
		}
		return expr{sql: list}, true
	}
	f, ok := setFunctions[c.signature()]
	if !ok {
		return expr{}, false
	}
	return f.apply(p.translation, c), true
}

// seriesArguments returns the arguments for DuckDB's generate_series. That gives bigint for any integers, so for those
// sample is a list whose elements have the type that PostgreSQL gives.
func (t *translation) seriesArguments(args []expr) (_ []expr, sample string) {
	args = slices.Clone(args)
	if len(args) == 3 && (args[2].kind == interval || args[2].kind == untyped) {
		args[2] = t.cast(args[2], intervalType)
		for i := range 2 {
			switch {
			case args[i].kind != untyped:
				args[i] = t.instant(args[i])
			case args[1-i].kind == timestamp:
				args[i] = t.cast(args[i], types["timestamp"])
			default:
				args[i] = t.cast(args[i], timestamptzType)
			}
		}
		return args, ""
	}
	hasParam := slices.ContainsFunc(args, func(e expr) bool { return e.kind == param })
	if hasParam || len(args) == 3 && !args[2].kind.isInteger() {
		return args, ""
	}
	return args, "[NULL::INTEGER, " + join(args, ", ") + "]"
}
