package column

import (
	"encoding/base64"
	"math/big"
	"strconv"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/frazil-io/frazil/internal/schema"
)

// Parse reads text as a value of a type that is not nested. It reports false unless the widest type of that kind
// and scale holds exactly what the text says. A time with no offset is in UTC.
func Parse(text string, t schema.Type) (Node, bool) {
	n, trimmed := Node{Kind: t.Stored()}, strings.TrimSpace(text)
	var err error
	switch n.Kind {
	case schema.String:
		n.Bytes = []byte(text)
	case schema.Binary:
		n.Bytes, err = base64.StdEncoding.DecodeString(trimmed)
	case schema.Bool:
		if strings.EqualFold(trimmed, "true") {
			n.Int = 1
		}
		return n, n.Int == 1 || strings.EqualFold(trimmed, "false")
	case schema.Int, schema.Long:
		n.Int, err = strconv.ParseInt(trimmed, 10, 64)
	case schema.Float, schema.Double:
		var f float64
		f, err = strconv.ParseFloat(trimmed, 8*widths[n.Kind])
		n = Fraction(n.Kind, f)
	case schema.Decimal:
		return parseDecimal(trimmed, t)
	case schema.Date, schema.Timestamp, schema.Timestamptz:
		at, _, ok := ParseTime(trimmed)
		n.Int = at.UnixMicro()
		if n.Kind == schema.Date {
			n.Int, ok = n.Int/microsPerDay, ok && n.Int%microsPerDay == 0
		}
		return n, ok && at.Nanosecond()%1000 == 0
	default:
		return n, false
	}
	return n, err == nil
}

func parseDecimal(text string, t schema.Type) (Node, bool) {
	whole, fraction, _ := strings.Cut(text, ".")
	fraction = strings.TrimRight(fraction, "0")
	const longest = 2 * schema.MaxPrecision
	if len(fraction) > int(t.Scale) || len(whole) > longest || !strings.ContainsAny(text, "0123456789") {
		return Node{}, false
	}
	digits, ok := new(big.Int).SetString(whole+fraction+strings.Repeat("0", int(t.Scale)-len(fraction)), 10)
	if !ok || digits.BitLen() > 127 || !decimal128.FromBigInt(digits).FitsInPrecision(schema.MaxPrecision) {
		return Node{}, false
	}
	return Decimal(decimal128.FromBigInt(digits), t.Precision, t.Scale), true
}

// ParseTime reads an ISO 8601 date or timestamp, with a T or a space before
// the time, and reports whether it named its offset from UTC.
func ParseTime(text string) (t time.Time, zoned, ok bool) {
	if t, zoned, ok = parseUsualTime(text); ok {
		return t, zoned, true
	}
	// Only the copy escapes, so a caller can convert bytes to a short text without allocating.
	return parseAnyTime(strings.Clone(text))
}

// parseUsualTime is a quicker parseAnyTime for 2026-01-02 and 2026-01-02T03:04:05, with a T or a space, an optional
// fraction of up to nine digits, and an optional Z. It reports false for any other text.
func parseUsualTime(text string) (t time.Time, zoned, ok bool) {
	const dateEnd, clockEnd = len(time.DateOnly), len(time.DateTime)
	if len(text) < dateEnd || text[4] != '-' || text[7] != '-' {
		return time.Time{}, false, false
	}
	year, month, day := digitsValue(text[:4]), digitsValue(text[5:7]), digitsValue(text[8:10])
	var hour, minute, second, nanos int
	if len(text) > dateEnd {
		text, zoned = strings.CutSuffix(text, "Z")
		if len(text) < clockEnd || text[dateEnd] != 'T' && text[dateEnd] != ' ' || text[13] != ':' || text[16] != ':' {
			return time.Time{}, false, false
		}
		hour, minute, second = digitsValue(text[11:13]), digitsValue(text[14:16]), digitsValue(text[17:19])
		nanos = fractionNanos(text[clockEnd:])
	}
	if min(year, hour, minute, second, nanos) < 0 || month < 1 || month > 12 || hour > 23 || max(minute, second) > 59 {
		return time.Time{}, false, false
	}
	t = time.Date(year, time.Month(month), day, hour, minute, second, nanos, time.UTC)
	// Date moves a day that the month lacks into another month.
	return t, zoned, day >= 1 && (day <= 28 || t.Day() == day)
}

// digitsValue returns the number that a few digits spell, or -1 if the text holds anything else.
func digitsValue(text string) (n int) {
	for _, c := range []byte(text) {
		if c < '0' || c > '9' {
			return -1
		}
		n = n*10 + int(c-'0')
	}
	return n
}

// fractionNanos reads "", or a point and one to nine digits. For any other text its result is negative.
func fractionNanos(text string) int {
	const longest = len(".999999999")
	if text == "" {
		return 0
	}
	if text[0] != '.' || len(text) == 1 || len(text) > longest {
		return -1
	}
	nanos := digitsValue(text[1:])
	for range longest - len(text) {
		nanos *= 10
	}
	return nanos
}

func parseAnyTime(text string) (t time.Time, zoned, ok bool) {
	text = strings.ToUpper(strings.TrimSpace(text))
	if date := len(time.DateOnly); len(text) > date && text[date] == ' ' {
		text = text[:date] + "T" + strings.ReplaceAll(text[date+1:], " ", "")
	}
	const clock, minutes = "2006-01-02T15:04:05", "2006-01-02T15:04"
	layouts := []string{clock, time.DateOnly, minutes}
	if zoned = strings.ContainsAny(text[min(len(text), len(time.DateOnly)):], "Z+-"); zoned {
		layouts = []string{clock + "Z07:00", clock + "Z0700", clock + "Z07", clock + "Z07:00:00", minutes + "Z07:00"}
	}
	for _, layout := range layouts {
		if t, err := time.Parse(layout, text); err == nil {
			return t, zoned, true
		}
	}
	return time.Time{}, false, false
}
