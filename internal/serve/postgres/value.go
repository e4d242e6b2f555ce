package postgres

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
)

// appendText appends a value that is not null in PostgreSQL's text format.
func appendText(dst []byte, c cell.Cell, t *cell.Type) []byte {
	switch kind := t.Kind; {
	case pgcatalog.IsArray(t):
		return appendTextArray(dst, c, &t.Fields[0].Type)
	case kind == cell.Bool:
		return append(dst, "ft"[c.Int()])
	case kind == cell.Blob:
		return hex.AppendEncode(append(dst, `\x`...), c)
	case (kind == cell.Date || kind == cell.Timestamp || kind == cell.Timestamptz) && c.Infinite(kind) == 0:
		return appendInstant(dst, c, kind)
	default:
		return c.AppendText(dst, t)
	}
}

func appendInstant(dst []byte, c cell.Cell, kind cell.Kind) []byte {
	at := c.Instant(kind)
	era := ""
	year := at.Year()
	if year <= 0 {
		year, era = 1-year, " BC"
	}
	digits := strconv.Itoa(year)
	dst = at.AppendFormat(append(append(dst, "0000"[min(len(digits), 4):]...), digits...), "-01-02")
	if kind != cell.Date {
		dst = at.AppendFormat(dst, " 15:04:05.999999")
	}
	if kind == cell.Timestamptz {
		dst = append(dst, "+00"...)
	}
	return append(dst, era...)
}

var arrayEscapes = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func appendTextArray(dst []byte, c cell.Cell, of *cell.Type) []byte {
	dst = append(dst, '{')
	for i, element := range c.Parts() {
		if i > 0 {
			dst = append(dst, ',')
		}
		if element == nil {
			dst = append(dst, "NULL"...)
			continue
		}
		start := len(dst)
		dst = appendText(dst, element, of)
		text := dst[start:]
		if len(text) == 0 || bytes.ContainsAny(text, "{},\"\\ \t\r\n\v\f") || bytes.EqualFold(text, []byte("null")) {
			escaped := arrayEscapes.Replace(string(text))
			dst = append(append(append(dst[:start], '"'), escaped...), '"')
		}
	}
	return append(dst, '}')
}

// PostgreSQL counts from the year 2000.
const (
	daysTo2000   = 10957
	microsTo2000 = daysTo2000 * 24 * 60 * 60 * 1_000_000
)

// appendBinary appends a value that is not null in PostgreSQL's binary format.
func appendBinary(dst []byte, types *pgtype.Map, c cell.Cell, t *cell.Type) []byte {
	order := binary.BigEndian
	switch kind := t.Kind; kind {
	case cell.Bool:
		return append(dst, byte(c.Int()))
	case cell.SmallInt:
		return order.AppendUint16(dst, uint16(c.Int()))
	case cell.BigInt:
		if pgcatalog.IsOID(t) {
			return order.AppendUint32(dst, uint32(c.Int()))
		}
		return append(dst, c...)
	case cell.Integer:
		return order.AppendUint32(dst, uint32(c.Int()))
	case cell.Real:
		return order.AppendUint32(dst, math.Float32bits(float32(c.Float())))
	case cell.Decimal:
		var n pgtype.Numeric
		_ = n.Scan(string(c)) // they are digits
		dst, _ = types.Encode(pgtype.NumericOID, pgtype.BinaryFormatCode, n, dst)
		return dst
	case cell.Date:
		days := [...]int64{math.MinInt32, c.Int() - daysTo2000, math.MaxInt32} // -infinity, finite, infinity
		return order.AppendUint32(dst, uint32(days[c.Infinite(kind)+1]))
	case cell.Timestamp, cell.Timestamptz:
		micros := [...]int64{math.MinInt64, c.Int() - microsTo2000, math.MaxInt64}
		return order.AppendUint64(dst, uint64(micros[c.Infinite(kind)+1]))
	case cell.List, cell.Struct, cell.Map:
		if pgcatalog.IsArray(t) {
			return appendBinaryArray(dst, types, c, &t.Fields[0].Type)
		}
		return c.AppendJSON(dst, t)
	default:
		return append(dst, c...)
	}
}

func appendBinaryArray(dst []byte, types *pgtype.Map, c cell.Cell, of *cell.Type) []byte {
	var length, hasNull uint32
	for _, element := range c.Parts() {
		length++
		if element == nil {
			hasNull = 1
		}
	}
	oid, _ := pgcatalog.OID(of)
	dimensions := min(length, 1)
	for _, n := range []uint32{dimensions, hasNull, oid, length, 1}[:3+2*dimensions] {
		dst = binary.BigEndian.AppendUint32(dst, n)
	}
	for _, element := range c.Parts() {
		if element == nil {
			dst = cell.AppendNull(dst)
			continue
		}
		var start int
		dst, start = cell.Begin(dst)
		dst = cell.End(appendBinary(dst, types, element, of), start)
	}
	return dst
}
