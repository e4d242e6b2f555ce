package debezium

import (
	"bytes"
	"encoding/base64"
	"iter"
	"math"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Guess is the type that a column seems to have in its source, written as in the setting columns.
type Guess struct {
	// Type is empty if the column seems right as it is.
	Type string
	// Doubt says what the values cannot show.
	Doubt string
}

// GuessType guesses what Debezium has encoded in a column of JSON without a schema.
func GuessType(name string, values iter.Seq[column.Value]) Guess {
	s := sample{lowest: math.MaxInt64, highest: math.MinInt64}
	inList := false
	for v := range values {
		if v[0].Kind != schema.List {
			s.add(v)
			continue
		}
		inList = true
		for element := range v.Parts() {
			s.add(element)
		}
	}
	guess := s.guess(name)
	if inList && guess.Type != "" {
		guess.Type = "list<" + guess.Type + ">"
	}
	return guess
}

// sample counts the values of a column that could be of each kind.
type sample struct {
	values, integers, variableDecimals int
	lowest, highest                    int64
	dates, timestamps, instants        int
	// Of the values in base64, decimals are short enough for one, and padded end in =.
	encoded, decimals, padded int
}

func (s *sample) add(v column.Value) {
	switch n := &v[0]; n.Kind {
	case schema.Null:
		return
	case schema.Long:
		s.integers++
		s.lowest, s.highest = min(s.lowest, n.Int), max(s.highest, n.Int)
	case schema.Struct:
		if n.Inner == 2 && v.Field("scale") != nil && v.Field("value") != nil {
			s.variableDecimals++
		}
	case schema.String:
		s.addText(n.Bytes)
	default:
	}
	s.values++
}

func (s *sample) addText(text []byte) {
	parses := func(layout string) bool {
		_, err := time.Parse(layout, string(text))
		return err == nil
	}
	switch {
	case parses(time.RFC3339Nano):
		s.instants++
	case parses("2006-01-02T15:04:05.999999999"):
		s.timestamps++
	case parses(time.DateOnly):
		s.dates++
	}
	raw, err := base64.StdEncoding.Strict().AppendDecode(nil, text)
	if err != nil {
		return
	}
	s.encoded++
	if bytes.HasSuffix(text, []byte("=")) {
		s.padded++
	}
	// Java writes a number in as few bytes as hold it. Sixteen are more likely a UUID.
	const maxDecimalBytes = 15
	hasSpareByte := len(raw) > 1 && (raw[0] == 0 && raw[1] < 0x80 || raw[0] == 0xff && raw[1] >= 0x80)
	if len(raw) > 0 && len(raw) <= maxDecimalBytes && !hasSpareByte {
		s.decimals++
	}
}

func (s *sample) guess(name string) Guess {
	switch s.values {
	case 0:
		return Guess{}
	case s.integers:
		return s.guessCount(name)
	case s.variableDecimals:
		return Guess{Type: "decimal"}
	case s.instants:
		return Guess{Type: "timestamptz"}
	case s.timestamps:
		return Guess{Type: "timestamp"}
	case s.dates:
		return Guess{Type: "date"}
	}
	// Any word of four or eight letters is base64 too, so there must also be padding, or a name that suggests an
	// amount.
	switch {
	case s.decimals == s.values && (s.padded > 0 || hasWord(name, amountWords)):
		return Guess{
			Type:  "decimal(38,2,base64)",
			Doubt: "the scale cannot be known: replace 2 by the source column's. If it holds bytes, use binary",
		}
	case s.encoded == s.values && s.padded > 0:
		return Guess{Type: "binary", Doubt: "unless it holds text in base64"}
	default:
		return Guess{}
	}
}

var (
	amountWords = strings.Fields("amount balance cost discount fee price rate revenue salary subtotal tax total")
	dateWords   = strings.Fields("date day on born birth birthday birthdate dob due since until")
	timeWords   = strings.Fields("at time timestamp datetime ts created updated modified deleted")
	numberWords = strings.Fields("id key no num number code count qty quantity size bytes cents zip phone lsn pos seq")

	word = regexp.MustCompile(`[A-Z]?[a-z]+|[A-Z]+`)
)

func hasWord(name string, words []string) bool {
	return slices.ContainsFunc(word.FindAllString(name, -1), func(w string) bool {
		return slices.Contains(words, strings.ToLower(w))
	})
}

// guessCount takes integers for counts since 1970 if they fall in likely years. A column name that suggests a time
// widens those years.
func (s *sample) guessCount(name string) Guess {
	const (
		secondsPerDay  = 86400
		secondsPerYear = 365.25 * secondsPerDay
		doubt          = "unless it is a plain number"
	)
	isDate, isTime := hasWord(name, dateWords), hasWord(name, timeWords)
	if !isDate && !isTime && (hasWord(name, numberWords) || hasWord(name, amountWords)) {
		return Guess{}
	}
	first, last := 2015.0, 2040.0
	if isDate || isTime {
		first, last = 1900, 2200
	}
	// fits also wants one value that is far from 1970, where every unit gives a likely year.
	fits := func(perSecond float64) bool {
		from, to := float64(s.lowest)/perSecond/secondsPerYear, float64(s.highest)/perSecond/secondsPerYear
		return 1970+from >= first && 1970+to <= last && max(-from, to) >= 1
	}
	instant := "timestamp"
	if strings.HasPrefix(name, schema.SourceColumn("ts_")) {
		instant = "timestamptz"
	}
	const microsPerDay, millisPerDay = secondsPerDay * 1e6, secondsPerDay * 1e3
	switch {
	case !isTime && fits(1.0/secondsPerDay):
		return Guess{Type: "date", Doubt: "days since 1970, " + doubt}
	case hasWord(name, []string{"time"}) && s.lowest >= 0 && s.highest > millisPerDay*100 && s.highest < microsPerDay:
		return Guess{Type: "time(micros)", Doubt: "microseconds since midnight, " + doubt}
	case fits(1e3):
		return Guess{Type: instant + "(millis)", Doubt: "milliseconds since 1970, " + doubt}
	case fits(1e6):
		return Guess{Type: instant + "(micros)", Doubt: "microseconds since 1970, " + doubt}
	case fits(1e9):
		return Guess{Type: instant + "(nanos)", Doubt: "nanoseconds since 1970, " + doubt}
	default:
		return Guess{}
	}
}
