package override

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/schema"
)

var errNotLayout = errors.New("the value does not have that layout, or the calendar has no such day or time")

// layoutExamples show how to state a layout for each kind.
var layoutExamples = map[schema.Kind]string{
	schema.Date:        "date(DD/MM/YYYY) or date(MM/DD/YYYY)",
	schema.Timestamp:   "timestamp(DD/MM/YYYY HH:mm:ss) or timestamp(MM/DD/YYYY hh:mm a)",
	schema.Timestamptz: "timestamptz(DD/MM/YYYY HH:mm:ss Z) or timestamptz(MM/DD/YYYY hh:mm a Z)",
}

// layout is a stated way of writing dates or times.
type layout struct {
	// forms are the same layout in the notation of package time: one for each way of writing an offset, if it has
	// one.
	forms []string
	// contradictsISO is set if the year is followed by the day, so that text in any other layout must not be
	// guessed at.
	contradictsISO bool
}

func (l *layout) parse(text string) (at time.Time, ok bool) {
	if len(text) > maxDateTextBytes {
		return at, false
	}
	text = normalizeDateText(text)
	for _, form := range l.forms {
		if at, err := time.Parse(form, text); err == nil {
			return at, true
		}
	}
	return at, false
}

// element is a part of a layout, as package time writes it at its full width.
type element string

const (
	literal   element = ""
	year      element = "2006"
	shortYear element = "06"
	month     element = "01"
	monthName element = "Jan"
	monthDay  element = "02"
	yearDay   element = "002"
	weekday   element = "Mon"
	hour      element = "15"
	hourOf12  element = "03"
	minute    element = "04"
	second    element = "05"
	fraction  element = "999999999"
	meridiem  element = "PM"
	offset    element = "Z07:00"
)

// piece is an element, or text that stands for itself.
type piece struct {
	element element
	text    string
}

func (p piece) isDigits() bool { return p.element != literal && p.element[0] <= '9' }

func has(pieces []piece, elements ...element) bool { return indexOf(pieces, elements...) >= 0 }

func indexOf(pieces []piece, elements ...element) int {
	return slices.IndexFunc(pieces, func(p piece) bool { return slices.Contains(elements, p.element) })
}

// parseLayout reads a layout for the target, in either notation.
func (t *target) parseLayout(notation string) (*layout, error) {
	pieces, err := splitNotation(notation)
	if err != nil {
		return nil, err
	}
	if err := t.checkElements(pieces); err != nil {
		return nil, err
	}
	// Package time reads a fraction after the seconds without being told.
	if at := indexOf(pieces, fraction); at >= 0 {
		if at < 2 || pieces[at-2].element != second || pieces[at-1].text != "." && pieces[at-1].text != "," {
			return nil, errors.New("a fraction must follow the seconds and a point")
		}
		pieces = slices.Delete(pieces, at-1, at+1)
	}
	if at := indexOf(pieces, hour); at >= 0 && has(pieces, meridiem) {
		pieces[at].element = hourOf12
	}
	form, ok := joinPieces(pieces, true)
	if !ok {
		form, ok = joinPieces(pieces, false)
	}
	if !ok {
		return nil, errors.New("its fixed text could be taken for a part of the date")
	}

	yearAt, dayAt := indexOf(pieces, year), indexOf(pieces, monthDay)
	l := &layout{forms: []string{form}, contradictsISO: yearAt >= 0 && yearAt < dayAt && dayAt < indexOf(pieces, month)}
	if has(pieces, offset) {
		for _, shorter := range []string{"Z0700", "Z07"} {
			l.forms = append(l.forms, strings.Replace(form, string(offset), shorter, 1))
		}
	}
	return l, nil
}

// checkElements makes sure that a layout says all that the target needs, and each thing once.
func (t *target) checkElements(pieces []piece) error {
	for i, p := range pieces {
		if p.element != literal && has(pieces[:i], p.element) {
			return errors.New("it has one part twice")
		}
	}
	hasDate := has(pieces, year, shortYear) &&
		(has(pieces, yearDay) || has(pieces, month, monthName) && has(pieces, monthDay))
	switch {
	case t.clock && (!has(pieces, hour) || has(pieces, year, shortYear, month, monthName, monthDay, yearDay, offset)):
		return errors.New("it must have an hour, and no date or offset, as in time(hh:mm a)")
	case !t.clock && !hasDate:
		return errors.New("it must have a year, a month and a day, as in " + layoutExamples[t.kind])
	case t.kind == schema.Timestamptz && !has(pieces, offset):
		return errors.New("it has no offset from UTC: add Z, or set its type to timestamp")
	case t.kind == schema.Timestamp && has(pieces, offset):
		return errors.New("it has an offset from UTC: set its type to timestamptz")
	default:
		return nil
	}
}

// joinPieces writes a layout in the notation of package time. With unpadded, a number needs no leading zero unless
// it touches another. That package cannot quote text, so this reports false if it would read the result otherwise.
func joinPieces(pieces []piece, unpadded bool) (form string, ok bool) {
	sample, want := time.Date(1987, time.November, 23, 10, 48, 59, 0, time.FixedZone("", 8*60*60)), ""
	for i, p := range pieces {
		if p.element == literal {
			form, want = form+p.text, want+p.text
			continue
		}
		code := string(p.element)
		touches := i > 0 && pieces[i-1].isDigits() || i+1 < len(pieces) && pieces[i+1].isDigits()
		if unpadded && !touches && (p.element == month || p.element == monthDay || p.element == hourOf12) {
			code = code[1:]
		}
		form, want = form+code, want+sample.Format(code)
	}
	return form, sample.Format(form) == want
}
