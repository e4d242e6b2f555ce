package dialect

import (
	"github.com/frazil-io/frazil/internal/query/token"
)

func (p *parser) selection() (r relation) {
	inExists := p.at >= 3 && p.peek(-3).is("exists") && p.peek(-2).is("(")
	head := "SELECT" + p.takeAny("all", "distinct")
	if p.takes("on", "(") {
		head += " ON (" + join(commas(p, p.expression), ", ") + ")"
		p.need(")")
	}
	if inExists && p.sees("from") { // DuckDB needs a column
		r.columns = []expr{number("1")}
	} else {
		r.columns = commas(p, func() expr { return p.selectItem(&r) })
	}
	p.limitColumns(len(r.columns))
	p.checkNames(r.columns)
	var tail string
	if p.takes("from") {
		from := p.fromClause()
		tail = " FROM " + from.sql
		p.expandStars(r.columns, from)
	}
	if p.takes("where") {
		tail += " WHERE " + p.filter()
	}
	if p.takes("group", "by") {
		tail += " GROUP BY " + p.commaText(p.groupKey)
	}
	if p.takes("having") {
		tail += " HAVING " + p.expression().sql
	}
	if p.takes("window") {
		tail += " WINDOW " + p.commaText(func() string {
			name := token.QuoteName(p.name())
			p.need("as")
			return name + " AS " + p.window()
		})
	}
	if p.takes("qualify") {
		tail += " QUALIFY " + p.expression().sql
	}
	r.sql = head + " " + join(r.columns, ", ") + tail
	return r
}

// filter reads a condition on rows.
func (p *parser) filter() string {
	defer func(inFilter bool) { p.inFilter = inFilter }(p.inFilter)
	p.inFilter = true
	return p.expression().asFilter()
}

// selectItem reads a column of the relation, and gives it PostgreSQL's name.
func (p *parser) selectItem(r *relation) expr {
	e := p.expression()
	if e.kind == null && p.depth == 1 && !p.hasSetOperation {
		e.sql = "CAST(NULL AS VARCHAR)"
	}
	switch {
	case e.isStar:
		p.hasStar = true
		return e
	case p.takes("as") || p.peek(0).isName():
		if next := p.peek(0); next.class == word && next.value != next.written {
			r.renamed = append(r.renamed, caseDiffers)
		}
		e.name = p.label()
	case e.isColumn:
		return e // it keeps the name that its table gives it
	default:
		r.renamed = append(r.renamed, unnamedDiffers)
		if e.name == "" {
			e.name = "?column?"
		}
	}
	if e.long {
		if p.longNames == nil {
			p.longNames = map[string]bool{}
		}
		p.longNames[e.name] = true
	}
	e.sql += " AS " + token.QuoteName(e.name)
	return e
}

// checkNames refuses names that only PostgreSQL can tell apart, where the query could refer to one.
func (p *parser) checkNames(columns []expr) {
	spellings := map[string]string{}
	for _, c := range columns {
		other, seen := spellings[lowerASCII(c.name)]
		if seen && other != c.name && (p.depth > 1 || p.hasOrder) {
			p.refuse("a pair of columns whose names differ only in case", "rename one of them")
		}
		spellings[lowerASCII(c.name)] = c.name
	}
}

func (p *parser) groupKey() string {
	p.descend()
	defer func() { p.depth-- }()
	var head string
	switch {
	case p.takes("all"):
		return "ALL"
	case p.takes("(", ")"):
		return "()"
	case p.takes("grouping", "sets", "("):
		head = "GROUPING SETS"
	case p.takes("rollup", "("):
		head = "ROLLUP"
	case p.takes("cube", "("):
		head = "CUBE"
	default:
		return p.expression().sql
	}
	keys := p.commaText(p.groupKey)
	p.need(")")
	return head + " (" + keys + ")"
}
