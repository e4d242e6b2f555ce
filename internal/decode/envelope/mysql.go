package envelope

import (
	"bytes"
	"errors"
	"math"
	"strconv"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/logical"
	"github.com/frazil-io/frazil/internal/schema"
)

var errNotOfType = errors.New("the text is not a value of the column's mysqlType")

// mysqlValue converts the text that Canal sends for a value. declared is the type of its column as MySQL writes it,
// such as "int(10) unsigned". A type that no other kind holds better stays text.
func mysqlValue(r *Reader, value, declared []byte) (n column.Node, err error) {
	declared = r.normalize(declared)
	base := declared
	if end := bytes.IndexAny(declared, "( "); end >= 0 {
		base = declared[:end]
	}
	unsigned := bytes.Contains(declared[len(base):], []byte("unsigned"))
	ok := true
	switch string(base) {
	case "tinyint", "smallint", "mediumint", "year":
		n, ok = integer(value, schema.Int)
	case "int", "integer":
		n, ok = integer(value, schema.Int)
		if unsigned || !ok { // An old TiCDC does not say unsigned.
			n, ok = integer(value, schema.Long)
		}
	case "bigint", "bit":
		n, ok = integer(value, schema.Long)
		if unsigned || !ok || string(declared) == "bit(64)" {
			const unsignedDigits = 20
			n, ok = mysqlDecimal(r, value, unsignedDigits, 0)
		}
	case "decimal", "numeric":
		precision, scale := decimalParameters(declared[len(base):], value)
		n, ok = mysqlDecimal(r, value, precision, scale)
	case "float":
		n, ok = fraction(value, schema.Float, 32)
	case "double", "real":
		n, ok = fraction(value, schema.Double, 64)
	case "date":
		n, ok = mysqlTime(value, schema.Date)
	case "datetime", "timestamp": // A timestamp is on the producer's clock, which it does not name.
		n, ok = mysqlTime(value, schema.Timestamp)
	case "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob":
		n, ok = fromLatin1(r, value)
	default:
		n = column.Text(value)
	}
	if !ok {
		return n, errNotOfType
	}
	return n, nil
}

func integer(value []byte, kind schema.Kind) (column.Node, bool) {
	number, err := strconv.ParseInt(string(value), 10, 64)
	fits := kind == schema.Long || number >= math.MinInt32 && number <= math.MaxInt32
	return column.Node{Kind: kind, Int: number}, err == nil && fits
}

func fraction(value []byte, kind schema.Kind, bits int) (column.Node, bool) {
	number, err := strconv.ParseFloat(string(value), bits)
	return column.Fraction(kind, number), err == nil
}

// decimalParameters reads "(6,2)". TiCDC leaves that out, but MySQL writes a value with all its decimal places.
func decimalParameters(parameters, value []byte) (precision, scale int) {
	parameters, _, declared := bytes.Cut(bytes.TrimLeft(parameters, " ("), []byte(")"))
	if !declared {
		_, places, _ := bytes.Cut(value, []byte("."))
		return schema.MaxPrecision, len(places)
	}
	first, second, _ := bytes.Cut(parameters, []byte(","))
	precision, _ = strconv.Atoi(string(bytes.TrimSpace(first))) // Text that is not a number counts as 0.
	if len(second) > 0 {
		scale, _ = strconv.Atoi(string(bytes.TrimSpace(second)))
	}
	return min(precision, schema.MaxPrecision), scale
}

// mysqlDecimal returns the number with the precision and the scale if they hold it, and else with its own.
func mysqlDecimal(r *Reader, value []byte, precision, scale int) (column.Node, bool) {
	n, ok := logical.ParseDecimal(value, r.Scratch)
	whole := int(n.Precision) - int(n.Scale)
	if n.Kind == schema.Decimal && n.Unscaled().Sign() == 0 {
		whole = 0
	}
	if n.Kind != schema.Decimal || precision < 1 || int(n.Scale) > scale || whole > precision-scale {
		return n, ok
	}
	digits := n.Unscaled().Mul(decimal128.GetScaleMultiplier(scale - int(n.Scale)))
	return column.Decimal(digits, uint8(precision), uint8(scale)), true
}

// mysqlTime reads a date or a timestamp. One whose month or day is zero, which MySQL allows, is null.
func mysqlTime(value []byte, kind schema.Kind) (column.Node, bool) {
	if len(value) < len(time.DateOnly) {
		return column.Node{}, false
	}
	if string(value[4:8]) == "-00-" || string(value[7:10]) == "-00" {
		return column.Node{}, true
	}
	layout := time.DateTime
	if len(value) == len(time.DateOnly) {
		layout = time.DateOnly
	}
	at, err := time.Parse(layout, string(value))
	if kind == schema.Date {
		const secondsPerDay = 24 * 60 * 60
		return column.Node{Kind: kind, Int: at.Unix() / secondsPerDay}, err == nil && at.Unix()%secondsPerDay == 0
	}
	return column.Node{Kind: kind, Int: at.UnixMicro()}, err == nil
}

// fromLatin1 returns the bytes that Canal has sent as text, with one character for each byte.
func fromLatin1(r *Reader, value []byte) (column.Node, bool) {
	grown := r.Scratch.Bytes
	for _, c := range string(value) {
		if c > math.MaxUint8 {
			return column.Node{}, false
		}
		grown = append(grown, byte(c))
	}
	return column.Node{Kind: schema.Binary, Bytes: r.Scratch.Keep(grown)}, true
}
