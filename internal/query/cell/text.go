package cell

import (
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/frazil-io/frazil/internal/column"
)

// AppendJSON appends the value in the same format as the rest of the API.
func (c Cell) AppendJSON(dst []byte, t *Type) []byte {
	switch kind := t.Kind; {
	case c == nil:
		return append(dst, "null"...)
	case kind == List:
		dst = append(dst, '[')
		for i, element := range c.Parts() {
			if i > 0 {
				dst = append(dst, ',')
			}
			dst = element.AppendJSON(dst, &t.Fields[0].Type)
		}
		return append(dst, ']')
	case kind == Struct:
		dst = append(dst, '{')
		for i, field := range c.Parts() {
			dst = field.AppendJSON(column.AppendName(dst, t.Fields[i].Name), &t.Fields[i].Type)
		}
		return append(dst, '}')
	case kind == Map:
		dst = append(dst, '{')
		for i, part := range c.Parts() {
			if i%2 == 0 {
				dst = column.AppendName(dst, string(part.AppendText(nil, &t.Fields[0].Type)))
			} else {
				dst = part.AppendJSON(dst, &t.Fields[1].Type)
			}
		}
		return append(dst, '}')
	case kind == JSON && json.Valid(c):
		return append(dst, c...)
	case kind == Text, kind == JSON:
		return column.AppendQuoted(dst, c)
	case kind <= BigInt, kind == Decimal, kind <= Double && !math.IsNaN(c.Float()) && !math.IsInf(c.Float(), 0):
		return c.AppendText(dst, t)
	default:
		return append(c.AppendText(append(dst, '"'), t), '"')
	}
}

// AppendText appends a value that is not null: its JSON, without quotes.
func (c Cell) AppendText(dst []byte, t *Type) []byte {
	switch t.Kind {
	case Bool:
		return strconv.AppendBool(dst, c.Int() != 0)
	case SmallInt, Integer, BigInt:
		return strconv.AppendInt(dst, c.Int(), 10)
	case Real:
		return appendFloat(dst, c.Float(), 32)
	case Double:
		return appendFloat(dst, c.Float(), 64)
	case Blob:
		return base64.StdEncoding.AppendEncode(dst, c)
	case UUID:
		return append(dst, uuid.UUID(c).String()...)
	case Date:
		return c.appendInstant(dst, Date, time.DateOnly)
	case Timestamp:
		return c.appendInstant(dst, Timestamp, "2006-01-02T15:04:05.000000")
	case Timestamptz:
		return c.appendInstant(dst, Timestamptz, "2006-01-02T15:04:05.000000Z")
	case Time:
		return appendClock(dst, c.Int())
	case Interval:
		return c.appendInterval(dst)
	case List, Struct, Map:
		return c.AppendJSON(dst, t)
	default:
		return append(dst, c...)
	}
}

func appendFloat(dst []byte, f float64, bits int) []byte {
	switch size := math.Abs(f); {
	case math.IsInf(f, 1):
		return append(dst, "Infinity"...)
	case math.IsInf(f, -1):
		return append(dst, "-Infinity"...)
	case size == 0 || size >= 1e-4 && size < 1e15:
		return strconv.AppendFloat(dst, f, 'f', -1, bits)
	default:
		return strconv.AppendFloat(dst, f, 'e', -1, bits)
	}
}

func (c Cell) appendInstant(dst []byte, k Kind, layout string) []byte {
	switch c.Infinite(k) {
	case 1:
		return append(dst, "infinity"...)
	case -1:
		return append(dst, "-infinity"...)
	default:
		return c.Instant(k).AppendFormat(dst, layout)
	}
}

func appendClock(dst []byte, micros int64) []byte {
	size := uint64(micros)
	if micros < 0 {
		dst = append(dst, '-')
		size = -size
	}
	seconds := size / 1e6
	dst = fmt.Appendf(dst, "%02d:%02d:%02d.%06d", seconds/3600, seconds/60%60, seconds%60, size%1e6)
	return bytes.TrimSuffix(bytes.TrimRight(dst, "0"), []byte("."))
}

// appendInterval formats it as PostgreSQL does: 1 year 2 mons 3 days 04:05:06.
func (c Cell) appendInterval(dst []byte) []byte {
	start := len(dst)
	days, months := int32(binary.BigEndian.Uint32(c[8:])), int32(binary.BigEndian.Uint32(c[12:]))
	for i, n := range [...]int32{months / 12, months % 12, days} {
		unit := [...]string{"year", "mon", "day"}[i]
		switch n {
		case 0:
		case 1:
			dst = fmt.Appendf(dst, "1 %s ", unit)
		default:
			dst = fmt.Appendf(dst, "%d %ss ", n, unit)
		}
	}
	if c.Int() == 0 && len(dst) > start {
		return dst[:len(dst)-1]
	}
	return appendClock(dst, c.Int())
}
