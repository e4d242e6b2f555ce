package dialect

import (
	"cmp"
	"math"
	"regexp"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/query/pgcatalog"
)

// number returns a literal with PostgreSQL's type: numeric, unless it is an integer of up to 64 bits.
func number(written string) expr {
	written = strings.ReplaceAll(written, "_", "")
	e := expr{sql: written, value: written, isLiteral: true, neverNull: true}
	n, err := strconv.ParseInt(written, 10, 64)
	digits, exact := plainDigits(written)
	switch {
	case n == math.MinInt32:
		e.kind, e.sql = integer, "CAST("+written+" AS INTEGER)"
	case err == nil && math.MinInt32 < n && n <= math.MaxInt32:
		e.kind = integer
	case err == nil:
		e.kind = bigint
	case !exact:
		e.kind = double
	default:
		e.kind, e.sql, e.value = numeric, digits, digits
	}
	if written[0] == '-' {
		e.sql = "(" + e.sql + ")"
	}
	return e
}

// maxDigits is the most that a decimal of DuckDB holds.
const maxDigits = 38

// plainDigits writes a number with a point and no exponent, or returns false if a decimal cannot hold it.
func plainDigits(written string) (string, bool) {
	unsigned := strings.TrimLeft(written, "+-")
	mantissa, exponent, _ := strings.Cut(strings.ToLower(unsigned), "e")
	shift, err := strconv.Atoi(cmp.Or(exponent, "0"))
	if err != nil || shift < -maxDigits || shift > maxDigits {
		return "", false
	}
	whole, fraction, _ := strings.Cut(mantissa, ".")
	digits, point := whole+fraction, len(whole)+shift
	digits = strings.Repeat("0", max(-point, 0)) + digits + strings.Repeat("0", max(point-len(digits), 0))
	point = max(point, 0)
	plain := cmp.Or(strings.TrimLeft(digits[:point], "0"), "0") + "." + digits[point:]
	if written[0] == '-' {
		return "-" + plain, len(plain) <= maxDigits+1
	}
	return plain, len(plain) <= maxDigits+1
}

// quotedNumber returns the number that a string literal spells, or else the expression.
func quotedNumber(e expr) expr {
	value := strings.TrimSpace(e.value)
	unsigned := strings.TrimPrefix(value, "-")
	if !e.kind.isText() || unsigned == "" || numberPattern.FindString(unsigned) != unsigned {
		return e
	}
	return number(value)
}

var (
	hexBytes  = regexp.MustCompile(`^\\x(?:[[:xdigit:]]{2}){2,}$`)
	flatArray = regexp.MustCompile(`^\{(?:(?:[^{}",:\\]+|"(?:[^"\\]|\\.)*")(?:,(?:[^{}",:\\]+|"(?:[^"\\]|\\.)*"))*)?\}$`)
)

// beside returns an expression that stands beside another of the same type. A string literal is read as that type,
// and DuckDB reads three kinds otherwise than PostgreSQL: bytes in hex, arrays, and fractions, which it rounds to fit.
func (t *translation) beside(e, other expr) expr {
	if e.kind != untyped || other.kind.isText() || other.kind == json || other.kind == param || other.kind == null {
		return e
	}
	const either = " THEN cast_to_type({3}, {1}) ELSE cast_to_type({2}, {1}) END)"
	switch fraction := quotedNumber(e); {
	case hexBytes.MatchString(e.value):
		return build(other.kind, "(CASE WHEN typeof({1}) = 'BLOB'"+either, other, e, t.byteaLiteral(e.value))
	case flatArray.MatchString(e.value):
		return build(other.kind, "(CASE WHEN ends_with(typeof({1}), '[]')"+either, other, e, t.arrayLiteral(e.value))
	case fraction.kind == numeric:
		t.differs("a number in quotes is rounded to the type of what it is beside")
		return build(unknown, "pg_dialect.fraction({1}, {2}, {3})", other, e, fraction)
	default:
		return e
	}
}

// allBeside applies beside to each of a list.
func (t *translation) allBeside(list []expr, other expr) {
	size := 0
	for i, e := range list {
		list[i] = t.beside(e, other)
		size += len(list[i].sql)
		if size > maxBytes {
			t.stop(overLimit, "the list is too long for sql_dialect postgres: give its values a type")
		}
	}
}

var (
	compactDate    = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)$`)
	zoneNoSeconds  = regexp.MustCompile(`([ T]\d\d:\d\d)( ?[Z+-])`)
	shortYear      = regexp.MustCompile(`^\s*\d\d?[-/]`)
	abbreviation   = regexp.MustCompile(`\d ?([A-Za-z]{3,5})$`)
	fractionalUnit = regexp.MustCompile(`(?i)\.\d+\s*mon`)
)

// timeLiteral returns the text of a time or an interval as DuckDB reads it, or refuses what DuckDB would misread.
func (t *translation) timeLiteral(literal string, k kind) expr {
	zone := abbreviation.FindStringSubmatch(literal)
	switch {
	case k == interval && fractionalUnit.MatchString(literal):
		t.refuse("an interval with a fraction of a month", "give days instead")
	case k == interval, k == clock:
	case shortYear.MatchString(literal):
		t.refuse("a date that does not start with its year", "write it as 2026-01-31")
	case k == timestamptz && zone != nil && !namedZone.MatchString(zone[1]):
		t.refuse("a timestamp with the abbreviation of a time zone", "give an offset, or a name such as Europe/Paris")
	default:
		literal = zoneNoSeconds.ReplaceAllString(compactDate.ReplaceAllString(literal, "$1-$2-$3"), "$1:00$2")
	}
	return textLiteral(literal)
}

// arrayLiteral returns the list that text such as {a,b} stands for. Its elements have no type yet.
func (t *translation) arrayLiteral(literal string) expr {
	within, ok := strings.CutPrefix(strings.TrimSpace(literal), "{")
	if !ok && strings.HasPrefix(within, "[") || ok && strings.HasPrefix(strings.TrimSpace(within), "{") {
		return t.refuse("an array literal with bounds or several dimensions", "write ARRAY[[1, 2], [3, 4]]")
	}
	elements, _, isArray := pgcatalog.ParseArray(literal)
	if !isArray {
		t.reject(badText, "malformed array literal: %.80q", literal)
	}
	parts := make([]expr, len(elements))
	for i, element := range elements {
		parts[i] = expr{sql: "NULL", kind: null}
		if element != nil {
			parts[i] = textLiteral(*element)
		}
	}
	return expr{sql: "[" + join(parts, ", ") + "]", kind: array, parts: parts, neverNull: true}
}

func (t *translation) byteaLiteral(literal string) expr {
	if digits, ok := strings.CutPrefix(literal, `\x`); ok && len(digits)%2 == 0 {
		t.differs(`\x in bytea takes only the next two digits`)
		return build(bytea, "unhex({1})", textLiteral(digits))
	}
	if strings.Contains(literal, `\`) {
		return t.refuse("bytea in the escape format", `write it in hex, as in '\x00ff'`)
	}
	return build(bytea, "encode({1})", textLiteral(literal))
}

func (t *translation) booleanLiteral(literal string) expr {
	value := strings.ToLower(strings.TrimSpace(literal))
	starts := func(word string) bool { return value != "" && strings.HasPrefix(word, value) }
	switch {
	case starts("true"), starts("yes"), value == "on", value == "1":
		return expr{sql: "true"}
	case starts("false"), starts("no"), value == "of", value == "off", value == "0":
		return expr{sql: "false"}
	default:
		t.reject(badText, "invalid input syntax for type boolean: %.80q", literal)
		return expr{sql: "NULL"}
	}
}
