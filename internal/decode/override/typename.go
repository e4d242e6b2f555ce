package override

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/schema"
)

// target is a type to convert to, and what the values do not say themselves.
type target struct {
	// kind is null for the values of a bare list or map, which stay as they are.
	kind schema.Kind
	// A decimal of precision 0 has the precision and scale of each value.
	precision, scale uint8
	// unit is what a number counts, or 0 if the override does not say.
	unit time.Duration
	// layout is how text holds a date or a time, if the override states it.
	layout *layout
	// json marks a value of kind null that text may hold as JSON.
	json bool
	// clock marks a string that is a time of day.
	clock bool
	// encoding is how text holds a decimal or a binary, if the override says.
	encoding string
	// parts are a list's element, or a map's key and value.
	parts []*target
}

const day = 24 * time.Hour

var units = map[string]time.Duration{
	"seconds": time.Second, "millis": time.Millisecond, "micros": time.Microsecond, "nanos": time.Nanosecond,
}

var plainKinds = map[string]schema.Kind{
	"boolean": schema.Bool, "int": schema.Int, "long": schema.Long, "float": schema.Float, "double": schema.Double,
	"string": schema.String,
}

var temporalKinds = map[string]schema.Kind{
	"date": schema.Date, "time": schema.String, "timestamp": schema.Timestamp, "timestamptz": schema.Timestamptz,
}

var errUnknownType = errors.New("the types are boolean, int, long, float, double, string, binary, decimal(p,s), " +
	"date, time(unit), timestamp(unit), timestamptz(unit), json, list<type> and map<type,type>")

// temporalArgument finds what stands in the brackets of a date or a time: a unit or a layout.
var temporalArgument = regexp.MustCompile(`(?i)(?:date|time|timestamp|timestamptz)\s*\(([^()]*)\)`)

// Normalize gives all ways of writing one type the same text. Only in a layout do case and spaces count.
func Normalize(typeText string) string {
	var text strings.Builder
	done := 0
	for _, match := range temporalArgument.FindAllStringSubmatchIndex(typeText, -1) {
		start, end := match[2], match[3]
		if unit := squeeze(typeText[start:end]); units[unit] == 0 && unit != "days" {
			text.WriteString(squeeze(typeText[done:start]) + unquote(strings.TrimSpace(typeText[start:end])))
			done = end
		}
	}
	return text.String() + squeeze(typeText[done:])
}

func squeeze(text string) string { return strings.ToLower(strings.Join(strings.Fields(text), "")) }

// unquote takes off the quotes that SQL would have around a whole layout.
func unquote(layout string) string {
	for _, quote := range []string{`'`, `"`} {
		if len(layout) > 2 && layout[:1] == quote && strings.Index(layout[1:], quote) == len(layout)-2 {
			return layout[1 : len(layout)-1]
		}
	}
	return layout
}

// parse reads the normalized text of a type.
func parse(typeText string) (*target, error) {
	name, args := typeText, []string(nil)
	if open := strings.IndexAny(typeText, "(<"); open >= 0 {
		name = typeText[:open]
		brackets := "()"
		if name == "list" || name == "map" {
			brackets = "<>"
		}
		if typeText[open] != brackets[0] || typeText[len(typeText)-1] != brackets[1] {
			return nil, errUnknownType
		}
		args = split(typeText[open+1 : len(typeText)-1])
	}
	switch {
	case plainKinds[name] != schema.Null && args == nil:
		return &target{kind: plainKinds[name]}, nil
	case temporalKinds[name] != schema.Null:
		return parseTemporal(name, args)
	case name == "json" && args == nil:
		return &target{json: true}, nil
	case name == "decimal":
		return parseDecimal(args)
	case name == "binary" && args == nil:
		return &target{kind: schema.Binary}, nil
	case name == "binary" && len(args) == 1 && (args[0] == "hex" || args[0] == "base64"):
		return &target{kind: schema.Binary, encoding: args[0]}, nil
	case name == "list" && args == nil:
		return &target{kind: schema.List, parts: []*target{{}}}, nil
	case name == "map" && args == nil:
		return &target{kind: schema.Map, parts: []*target{{kind: schema.String}, {}}}, nil
	case name == "list" && len(args) == 1:
		return parseNested(schema.List, args)
	case name == "map" && len(args) == 2:
		return parseNested(schema.Map, args)
	default:
		return nil, errUnknownType
	}
}

// split cuts text at the commas that are outside all brackets.
func split(text string) (args []string) {
	depth, start := 0, 0
	for i, c := range text {
		switch {
		case c == '(' || c == '<':
			depth++
		case c == ')' || c == '>':
			depth--
		case c == ',' && depth == 0:
			args, start = append(args, text[start:i]), i+1
		}
	}
	return append(args, text[start:])
}

func parseNested(kind schema.Kind, args []string) (*target, error) {
	t := &target{kind: kind}
	for _, arg := range args {
		part, err := parse(arg)
		if err != nil {
			return nil, err
		}
		t.parts = append(t.parts, part)
	}
	if kind == schema.Map && (t.parts[0].kind.Nested() || t.parts[0].json) {
		return nil, errors.New("a map's key cannot be a list, a map or json")
	}
	return t, nil
}

func parseTemporal(name string, args []string) (*target, error) {
	t := &target{kind: temporalKinds[name], clock: name == "time"}
	switch {
	case name == "date" && (args == nil || len(args) == 1 && args[0] == "days"):
		t.unit = day
	case len(args) == 1 && units[args[0]] != 0:
		t.unit = units[args[0]]
	case args != nil:
		var err error
		if t.layout, err = t.parseLayout(strings.Join(args, ",")); err != nil {
			return nil, fmt.Errorf("the units are seconds, millis, micros and nanos, and as a layout, %w", err)
		}
	}
	return t, nil
}

func parseDecimal(args []string) (*target, error) {
	t := &target{kind: schema.Decimal}
	if args == nil {
		return t, nil
	}
	if len(args) == 3 && (args[2] == "text" || args[2] == "base64") {
		t.encoding, args = args[2], args[:2]
	}
	if len(args) == 2 {
		precision, err1 := strconv.ParseUint(args[0], 10, 8)
		scale, err2 := strconv.ParseUint(args[1], 10, 8)
		if err1 == nil && err2 == nil && precision > 0 && precision <= schema.MaxPrecision && scale <= precision {
			t.precision, t.scale = uint8(precision), uint8(scale)
			return t, nil
		}
	}
	return nil, fmt.Errorf("a decimal takes a precision of 1 to %d, a scale no greater, and then perhaps text or base64",
		schema.MaxPrecision)
}
