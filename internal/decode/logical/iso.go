package logical

import (
	"errors"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

var errNotISO = errors.New("not the ISO 8601 date or timestamp that the schema declares")

// isoText converts Debezium's text for a date or a timestamp.
func isoText(kind schema.Kind) *plan.Conversion {
	return &plan.Conversion{Type: schema.Of(kind), Apply: func(v column.Value, _ *plan.Scratch) error {
		text := v[0].Bytes
		n, ok := parseISO(kind, text)
		switch {
		case ok:
			v[0] = n
		case string(text) == "infinity", string(text) == "-infinity":
			v[0] = infinity(kind, text[0] == '-')
		case !IsPlaceholder(&v[0]):
			return errNotISO
		}
		return nil
	}}
}

// Format converts text that a JSON Schema format says is a date or a timestamp.
// Few producers check a format, so other text stays as it is.
func Format(kind schema.Kind) *plan.Conversion {
	return &plan.Conversion{Type: schema.Of(kind), Apply: func(v column.Value, _ *plan.Scratch) error {
		if n, ok := parseISO(kind, v[0].Bytes); ok {
			v[0] = n
		}
		return nil
	}}
}

// parseISO reads a date, or a timestamp with its offset from UTC. Package time
// would allocate, and cannot read the signed years that Java writes.
func parseISO(kind schema.Kind, text []byte) (column.Node, bool) {
	p := isoParser{rest: text}
	days := p.date()
	if kind == schema.Date {
		p.take('Z')
		return column.Node{Kind: kind, Int: days}, p.done()
	}
	p.need(p.take('T') || p.take('t') || p.take(' '))
	seconds, nanos := p.clock()
	seconds += days*secondsPerDay - p.offset()
	n, err := Instant(kind, seconds, nanos)
	return n, err == nil && p.done()
}

// isoParser reads on after a mistake, and done reports it.
type isoParser struct {
	rest []byte
	bad  bool
}

func (p *isoParser) done() bool { return !p.bad && len(p.rest) == 0 }

func (p *isoParser) need(ok bool) { p.bad = p.bad || !ok }

func (p *isoParser) take(c byte) bool {
	if len(p.rest) == 0 || p.rest[0] != c {
		return false
	}
	p.rest = p.rest[1:]
	return true
}

func (p *isoParser) atDigit() bool { return len(p.rest) > 0 && p.rest[0]-'0' <= 9 }

// number reads between fewest and most digits, of a value up to limit.
func (p *isoParser) number(fewest, most, limit int) (value int) {
	digits := 0
	for ; digits < most && p.atDigit(); digits++ {
		value = value*10 + int(p.rest[0]-'0')
		p.rest = p.rest[1:]
	}
	p.need(digits >= fewest && value <= limit)
	return value
}

func (p *isoParser) date() int64 {
	const maxYear = 290_000 // within maxSeconds
	negative := !p.take('+') && p.take('-')
	year := p.number(4, 6, maxYear)
	if negative {
		year = -year
	}
	p.need(p.take('-'))
	month := p.number(2, 2, 12)
	p.need(p.take('-'))
	days, ok := Days(year, month, p.number(2, 2, 31))
	p.need(ok)
	return days
}

func (p *isoParser) clock() (seconds, nanos int64) {
	seconds = 3600 * int64(p.number(2, 2, 23))
	p.need(p.take(':'))
	seconds += 60 * int64(p.number(2, 2, 59))
	if !p.take(':') {
		return seconds, 0
	}
	seconds += int64(p.number(2, 2, 59))
	if p.take('.') {
		p.need(p.atDigit())
		for worth := int64(1e8); p.atDigit(); worth /= 10 {
			nanos += worth * int64(p.number(1, 1, 9))
		}
	}
	return seconds, nanos
}

func (p *isoParser) offset() (seconds int64) {
	if p.take('Z') || p.take('z') {
		return 0
	}
	negative := p.take('-')
	p.need(negative || p.take('+'))
	seconds = 3600 * int64(p.number(2, 2, 23))
	for worth := int64(60); worth > 0 && (p.take(':') || p.atDigit()); worth /= 60 {
		seconds += worth * int64(p.number(2, 2, 59))
	}
	if negative {
		return -seconds
	}
	return seconds
}
