package dialect

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
)

// sqlType is the target of a cast. The zero value leaves an expression as it is.
type sqlType struct {
	kind kind
	// name is PostgreSQL's own, which a column of the cast gets, and duck is DuckDB's.
	name, duck string
	// modifiers holds a length, or a precision and a scale.
	modifiers []int
	// element is the type of an array's elements.
	element *sqlType
}

var (
	intervalType    = sqlType{kind: interval, name: "interval", duck: "INTERVAL"}
	timestamptzType = sqlType{kind: timestamptz, name: "timestamptz", duck: "TIMESTAMPTZ"}
	textType        = sqlType{kind: text, name: "text", duck: "VARCHAR"}
	numericType     = sqlType{kind: numeric, name: "numeric", duck: "DECIMAL(38,20)"}
	realType        = sqlType{kind: real, name: "float4", duck: "FLOAT"}
)

// types holds PostgreSQL's types by each of their spellings.
var types = func() map[string]sqlType {
	all := map[string]sqlType{}
	for spellings, t := range map[string]sqlType{
		"int2,smallint":                          {kind: smallint, name: "int2", duck: "SMALLINT"},
		"int4,int,integer":                       {kind: integer, name: "int4", duck: "INTEGER"},
		"int8,bigint":                            {kind: bigint, name: "int8", duck: "BIGINT"},
		"numeric,decimal,dec":                    numericType,
		"float4,real":                            realType,
		"float8,float,double,double precision":   {kind: double, name: "float8", duck: "DOUBLE"},
		"bool,boolean":                           {kind: boolean, name: "bool", duck: "BOOLEAN"},
		"text":                                   textType,
		"varchar,character varying,char varying": {kind: text, name: "varchar", duck: "VARCHAR"},
		"bpchar":                                 {kind: text, name: "bpchar", duck: "VARCHAR"},
		"char,character":                         {kind: text, name: "bpchar", duck: "VARCHAR", modifiers: []int{1}},
		"json":                                   {kind: json, name: "json", duck: "JSON"},
		"jsonb":                                  {kind: json, name: "jsonb", duck: "JSON"},
		"bytea":                                  {kind: bytea, name: "bytea", duck: "BLOB"},
		"date":                                   {kind: date, name: "date", duck: "DATE"},
		"time,time without time zone":            {kind: clock, name: "time", duck: "TIME"},
		"timestamp,timestamp without time zone":  {kind: timestamp, name: "timestamp", duck: "TIMESTAMP"},
		"timestamptz,timestamp with time zone":   timestamptzType,
		"interval":                               intervalType,
	} {
		for spelling := range strings.SplitSeq(spellings, ",") {
			all[spelling] = t
		}
	}
	return all
}()

func (p *parser) typeName() sqlType {
	isQuoted := p.peek(0).class == quotedName
	parts := p.dottedName()
	name := strings.Join(parts, ".") + strings.ToLower(p.takeAny("precision", "varying"))
	t, known := types[name]
	var modifiers []int
	switch {
	case !known: // one of DuckDB or of the catalog
		t = sqlType{name: parts[len(parts)-1], duck: quoteNames(parts, ".")}
		if !isQuoted && len(parts) == 1 {
			t.duck = name + p.asWritten()
		}
	case p.takes("("):
		modifiers = commas(p, p.modifier)
		p.need(")")
	}
	if p.peek(0).is("with", "without") && p.peek(1).is("time") {
		name += " " + p.next().value + " time zone"
		p.need("time", "zone")
		t = types[name]
	}
	const realBits = 24
	switch {
	case name == "bit", name == "bit varying", name == "varbit", name == "timetz", t.duck == "":
		p.refuse("the type "+name, useDuckDB)
	case name == "float" && len(modifiers) == 1 && modifiers[0] <= realBits:
		t = realType
	case name == "float":
		p.differs("the type float has 4 bytes, and not 8")
	case isQuoted && name == "char":
		t.name = name
	case modifiers != nil:
		t.modifiers = modifiers
	}
	for p.takes("[", "]") || p.takes("array") {
		p.descend()
		t = sqlType{kind: array, name: t.name, duck: t.sql() + "[]", element: new(t)}
	}
	return t
}

func (p *parser) modifier() int {
	n, err := strconv.Atoi(p.peek(0).value)
	if err != nil {
		p.unexpected()
	}
	p.next()
	return n
}

// asWritten returns what is in the parentheses that come next, if any do, and those.
func (p *parser) asWritten() string {
	var sql strings.Builder
	for depth := 0; depth > 0 || sql.Len() == 0 && p.sees("("); {
		switch {
		case p.peek(0).class == endOfText:
			p.unexpected()
		case p.sees("("):
			depth++
		case p.sees(")"):
			depth--
		}
		sql.WriteString(" " + p.next().written)
	}
	return sql.String()
}

// sql returns DuckDB's name of the type, with a decimal's digits.
func (t sqlType) sql() string {
	if t.kind != numeric || t.modifiers == nil {
		return t.duck
	}
	return fmt.Sprintf("DECIMAL(%d,%d)", min(t.modifiers[0], maxDigits), append(t.modifiers, 0)[1])
}

// namedCast applies a cast that the query has, and so names its column.
func (t *translation) namedCast(e expr, to sqlType) expr {
	result := t.cast(e, to)
	result.isColumn, result.neverNull, result.plain = false, e.neverNull, ""
	result.isParam = e.isParam
	result.name, result.weakName = e.name, false
	if e.name == "" || e.weakName {
		result.name, result.weakName = to.name, true
	}
	return result
}

var wholeNumber = regexp.MustCompile(`^\s*[+-]?\d+\s*$`)

// cast converts an expression. A cast of a literal or a parameter stays a plain one, for the planner.
func (t *translation) cast(e expr, to sqlType) expr {
	if to.duck == "" {
		return e
	}
	switch value, isText := e.textValue(); {
	case e.kind == null:
	case to.kind == text:
		return t.castToText(e, to)
	case to.kind == numeric:
		return t.castToNumeric(e, to)
	case to.kind == array && isText:
		e = t.arrayLiteral(value)
	case to.kind == bytea && isText:
		return t.byteaLiteral(value)
	case to.kind == boolean && isText:
		e = t.booleanLiteral(value)
	case to.kind.isInteger() && isText && !wholeNumber.MatchString(value):
		t.differs("a cast to an integer accepts text with a fraction")
		t.reject(badText, "invalid input syntax for an integer: %.80q", value)
	case to.kind.isInteger() && !isText && (e.kind == text || e.kind == unknown):
		if e.kind == text {
			t.differs("a cast to an integer accepts text with a fraction")
		}
		e = build(unknown, "pg_dialect.whole({1})", e)
	case to.kind.isFloat() && e.long:
		e = build(text, "CAST({1} AS VARCHAR)", e) // DuckDB's own cast can miss the nearest float
	case to.kind.isTemporal() && isText && to.modifiers == nil:
		e = t.timeLiteral(value, to.kind)
	case to.kind == clock && to.modifiers == nil && (e.kind == unknown || e.kind == timestamptz):
		e = build(unknown, "replace_type({1}, NULL::TIMESTAMPTZ, NULL::TIMESTAMP)", e) // DuckDB has no direct cast
	case to.kind.isTemporal() && len(to.modifiers) > 0 && to.modifiers[0] < 6:
		return t.roundTime(e, to)
	}
	result := expr{sql: "CAST(" + e.sql + " AS " + to.sql() + ")", kind: to.kind}
	if to.kind == array && to.element.kind == text {
		result.parts = e.parts
	}
	if to.kind.isNumber() && e.isAtLeast(0) {
		result.value, result.isLiteral = e.value, true
	}
	return result
}

// roundTime casts to a timestamp that has fewer digits than microseconds.
func (t *translation) roundTime(e expr, to sqlType) expr {
	if to.kind != timestamp && to.kind != timestamptz {
		return t.refuse("a precision on the type "+to.name, "leave it out")
	}
	t.differs("a cast to a timestamp with a precision rounds in DuckDB's way")
	const microsTo2000 = "946684800000000" // from where PostgreSQL counts, and rounds away
	return expr{kind: to.kind, sql: fmt.Sprintf(
		"CAST(make_timestamp(round(epoch_us(CAST(%s AS %s)) - %s, %d) + %[3]s) AS %[2]s)",
		e.sql, to.duck, microsTo2000, to.modifiers[0]-6)}
}

// noteText records the difference if a value may become other text than in PostgreSQL.
func (t *translation) noteText(e expr) {
	switch e.kind {
	case unknown, real, double, interval, array, bytea, numeric, other:
		t.differs(textDiffers)
	default:
	}
}

func (t *translation) castToText(e expr, to sqlType) expr {
	switch {
	case e.kind.isText() && e.isLiteral:
		e = expr{sql: "CAST(" + token.QuoteText(e.value) + " AS VARCHAR)", kind: text, value: e.value, isLiteral: true}
	case e.kind == param, e.kind == text, e.kind == json, e.kind == boolean, e.kind.isInteger():
		e = build(text, "CAST({1} AS VARCHAR)", e)
	default:
		t.noteText(e)
		e = build(text, "pg_dialect.text({1})", e)
	}
	switch {
	case to.modifiers == nil:
		return e
	case to.name == "bpchar" && to.modifiers[0] > 1:
		return t.refuse("a cast to char(n)", "cast to varchar(n), and pad with rpad")
	default:
		t.differs("a cast to varchar(n) does not cut the text")
		return build(text, "left({1}, "+strconv.Itoa(to.modifiers[0])+")", e)
	}
}

func (t *translation) castToNumeric(e expr, to sqlType) expr {
	if to.modifiers != nil {
		if e.kind == unknown || e.kind.isFloat() {
			t.differs("a cast of a float to numeric rounds its binary value, and not its first 15 digits")
			e = build(unknown, "pg_dialect.digits({1})", e)
		}
		return expr{sql: "CAST(" + e.sql + " AS " + to.sql() + ")", kind: numeric}
	}
	if !e.kind.isInteger() {
		t.differs("numeric without a precision has 3 decimal places and 15 before the point")
	}
	switch literal := quotedNumber(e); {
	case literal.kind == numeric:
		return literal
	case literal.isLiteral && literal.kind.isInteger():
		return number(literal.value + ".")
	case e.kind.isInteger():
		return build(numeric, "CAST({1} AS DECIMAL(19,0))", e)
	case e.kind == param:
		e = build(numeric, "CAST({1} AS "+to.duck+")", e)
	default:
		e = build(numeric, "pg_dialect.exact({1})", e)
	}
	e.long = true
	return e
}
