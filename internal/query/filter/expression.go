package filter

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/schema"
)

// Expression is a constant of a query. Its value is known here if it is a literal or a parameter, under
// casts that lose nothing. Only DuckDB knows the value of any other. It is immutable.
type Expression struct {
	// Node is the tree of an expression that DuckDB may be asked for. It is nil for a list.
	Node syntax.Node

	isKnown bool
	// The value starts as that of the parameter, which counts from 1, or else as the constant.
	param    int
	constant Operand
	// isList means that the parameter is a JSON array of strings, and that the casts are those of its elements.
	isList bool
	// mustBeSingle means that the list can be used only if it has one element, which is not null.
	mustBeSingle bool
	casts        []cast
}

// cast is a type that a constant is cast to.
type cast struct {
	kind cell.Kind
	schema.Type
}

var casts = map[string]cast{
	"BOOLEAN": {cell.Bool, schema.Of(schema.Bool)}, "VARCHAR": {cell.Text, schema.Of(schema.String)},
	"SMALLINT": {cell.SmallInt, schema.Of(schema.Int)}, "INTEGER": {cell.Integer, schema.Of(schema.Int)},
	"BIGINT": {cell.BigInt, schema.Of(schema.Long)}, "DECIMAL": {cell.Decimal, schema.Of(schema.Decimal)},
	"FLOAT": {cell.Real, schema.Of(schema.Float)}, "DOUBLE": {cell.Double, schema.Of(schema.Double)},
	"DATE": {cell.Date, schema.Of(schema.Date)}, "TIMESTAMP": {cell.Timestamp, schema.Of(schema.Timestamp)},
	"TIMESTAMP WITH TIME ZONE": {cell.Timestamptz, schema.Of(schema.Timestamptz)},
}

func readCast(t syntax.Node) (cast, bool) {
	c, ok := casts[t.Text("id")]
	if c.kind != cell.Decimal {
		return c, ok && t["type_info"] == nil
	}
	precision, _ := strconv.ParseUint(t.Child("type_info").Text("width"), 10, 8)
	scale, _ := strconv.ParseUint(t.Child("type_info").Text("scale"), 10, 8)
	c.Precision, c.Scale = uint8(precision), uint8(scale)
	return c, precision > 0 && precision <= schema.MaxPrecision && scale <= precision
}

// apply reports false if the cast would fail or change the value.
func (c *cast) apply(o Operand) (Operand, bool) {
	value, ok := o.As(&c.Type)
	fits := c.kind != cell.SmallInt || value.Int == int64(int16(value.Int))
	return c.operand(o.Text), ok && fits
}

// operand returns a value of the cast's type.
func (c *cast) operand(text string) Operand {
	o := Operand{Kind: c.kind, Text: text}
	if c.Scale > 0 {
		_, digits, _ := strings.Cut(text, ".")
		o.zeros = max(int(c.Scale)-len(digits), 0)
	}
	return o
}

// ReadExpression reads an expression that names no column.
func ReadExpression(n syntax.Node) *Expression {
	e := &Expression{Node: n}
	for n.Text("class") == "CAST" {
		c, ok := readCast(n.Child("cast_type"))
		if !ok {
			return e
		}
		e.casts = slices.Insert(e.casts, 0, c)
		n = n.Child("child")
	}
	switch n.Text("class") {
	case "PARAMETER":
		e.param, _ = strconv.Atoi(n.Text("identifier"))
		e.isKnown = e.param > 0
	case "CONSTANT":
		e.constant = ReadLiteral(n)
		e.isKnown = e.constant.Kind != cell.Unknown
	}
	return e
}

// readListExpression reads a parameter that is a list. The engine writes one as $1::VARCHAR::JSON::VARCHAR[]::T[].
func readListExpression(n syntax.Node) *Expression {
	e := &Expression{isList: true}
	for n.Child("cast_type").Text("id") == "LIST" {
		c, ok := readCast(n.Child("cast_type").Child("type_info").Child("child_type"))
		if !ok {
			return e
		}
		e.casts = slices.Insert(e.casts, 0, c)
		n = n.Child("child")
	}
	text := ReadExpression(n.Child("child"))
	e.param = text.param
	e.isKnown = e.param > 0 && syntax.Lower(n.Child("cast_type").Child("type_info").Text("name")) == "json"
	return e
}

// ReadLiteral returns the value of a node of class CONSTANT. It is a null unless it is text or a plain number.
func ReadLiteral(n syntax.Node) Operand {
	value := n.Child("value")
	text := value.Text("value")
	c, ok := readCast(value.Child("type"))
	switch {
	case !ok || value["is_null"] == true:
		return Operand{}
	case c.kind == cell.Text, c.kind == cell.Integer, c.kind == cell.BigInt:
		return Operand{Kind: c.kind, Text: text}
	case c.kind == cell.Decimal:
		digits, err := strconv.ParseInt(text, 10, 64)
		if err == nil {
			exact := column.Value{column.Decimal(decimal128.FromI64(digits), schema.MaxPrecision, c.Scale)}
			return c.operand(string(exact.AppendText(nil)))
		}
	}
	return Operand{}
}

// IsKnown reports whether the expression's value can be found without DuckDB.
func (e *Expression) IsKnown() bool { return e.isKnown }

// Constants gives the expressions of one run of a query their values.
type Constants struct {
	// Params has the value of each parameter, before its cast.
	Params []Operand
	// Evaluated has what DuckDB has given for other expressions.
	Evaluated map[*Expression]Operand
}

// Value returns the value of an expression that is not a list, or a null if it is not known.
func (c Constants) Value(e *Expression) Operand {
	if o, ok := c.Evaluated[e]; ok {
		return o
	}
	switch {
	case !e.isKnown || e.isList || e.param > len(c.Params):
		return Operand{}
	case e.param > 0:
		return e.cast(c.Params[e.param-1])
	default:
		return e.cast(e.constant)
	}
}

func (e *Expression) cast(o Operand) Operand {
	for i := range e.casts {
		var ok bool
		if o, ok = e.casts[i].apply(o); !ok {
			return Operand{}
		}
	}
	return o
}

// appendValues appends the expression's value, or each of a list's, as values of the type.
func (c Constants) appendValues(dst []column.Node, e *Expression, t *schema.Type) ([]column.Node, bool) {
	if !e.isList {
		value, ok := c.Value(e).As(t)
		return append(dst, value), ok
	}
	var elements []*string
	if !e.isKnown || e.param > len(c.Params) || json.Unmarshal([]byte(c.Params[e.param-1].Text), &elements) != nil {
		return dst, false
	}
	if e.mustBeSingle && (len(elements) != 1 || elements[0] == nil) {
		return dst, false
	}
	for _, element := range elements {
		if element == nil {
			continue // it equals nothing
		}
		value, ok := e.cast(Operand{Kind: cell.Text, Text: *element}).As(t)
		if !ok {
			return dst, false
		}
		dst = append(dst, value)
	}
	return dst, true
}
