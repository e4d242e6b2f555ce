package override

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/column"
)

// This file reads dates and times in the formats that can mean only one thing. Each is rewritten in ISO 8601, and
// package time then checks it against the calendar.

var (
	errUnknownDateFormat = errors.New("the text is not an ISO 8601 date or timestamp, " +
		"nor in another format that can mean only one thing")
	errAmbiguous  = errors.New("the text leaves the order of day and month, or the year, to a guess")
	errNoSuchTime = errors.New("the text is not an ISO 8601 date or any other: the calendar has no such day or time")
	errWeekday    = errors.New("the text names a day of the week that its date is not")
	errZoneName   = errors.New("the text names its zone by letters, which several zones may share; " +
		"have the producer write an offset such as +01:00, or set its type to string")
)

// maxDateTextBytes is more than any date takes. Longer text is not searched.
const maxDateTextBytes = 128

// utc is what normalizeDateText makes of every name of UTC.
const utc = "Z"

var (
	// months and weekdays are by the first three letters of their names.
	months, weekdays = map[string]time.Month{}, map[string]time.Weekday{}
	// shortWords gives one form to each word that has several.
	shortWords = map[string]string{
		"SEPT": "SEP", "TUES": "TUE", "THUR": "THU", "THURS": "THU", "UTC": utc, "GMT": utc, "UT": utc,
	}
	// mailZones are those that RFC 2822 defines. In any other format, CST could also be China Standard Time.
	mailZones = map[string]string{
		"EST": "-05", "EDT": "-04", "CST": "-06", "CDT": "-05", "MST": "-07", "MDT": "-06", "PST": "-08", "PDT": "-07",
	}
)

func init() {
	shorten := func(name string) string {
		name = strings.ToUpper(name)
		shortWords[name] = name[:3]
		return name[:3]
	}
	for month := time.January; month <= time.December; month++ {
		months[shorten(month.String())] = month
	}
	for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
		weekdays[shorten(weekday.String())] = weekday
	}
}

var (
	dottedMeridiems = strings.NewReplacer("A.M.", "AM", "P.M.", "PM")
	utcBeforeOffset = strings.NewReplacer(utc+"+", "+", utc+"-", "-")
	wordOrOrdinal   = regexp.MustCompile(`\d(?:ST|ND|RD|TH)\b|[A-Z]+`)

	basicISO = regexp.MustCompile(`^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)`)
	// basicDate has so few years that no order of its digits but ISO 8601's gives a likely date.
	basicDate = regexp.MustCompile(`^(19\d\d|20\d\d)(\d\d)(\d\d)\b`)
	// clockPattern has the hours, and then either minutes, seconds and perhaps AM or PM, or those letters alone.
	clockPattern = regexp.MustCompile(
		`(?:^|[ T:,_])(\d\d?)(?::(\d\d)(:\d\d(?:[.,]\d+)?)?(?: ?([AP]M)\b)?| ?([AP]M)\b)`)
	// zonePattern has an offset's sign, hours and minutes, or else a name. A name after an offset adds nothing.
	zonePattern = regexp.MustCompile(
		`^ ?(?:([+-])(\d\d?)(?::?(\d\d))?\b(?: [A-Z]{1,5}$)?|([A-Z]{1,5})\b)(?: ?\([^()]*\)$| ?\[[^\[\]]*\]$)?`)
	mailDate  = regexp.MustCompile(`^(?:[A-Z]{3}, ?)?\d\d? [A-Z]{3} \d{4}$`)
	datePart  = regexp.MustCompile(`\d+|[A-Z]+`)
	dateShape = regexp.MustCompile(`^[0-9A-Z][0-9A-Z ,./_年月日년월일-]*$`)
)

// normalizeDateText removes from text what varies and means nothing: letter case, spacing, long names, and the "th"
// of 4th.
func normalizeDateText(text string) string {
	text = dottedMeridiems.Replace(strings.ToUpper(strings.Join(strings.Fields(text), " ")))
	text = wordOrOrdinal.ReplaceAllStringFunc(text, func(word string) string {
		if word[0] <= '9' {
			return word[:1]
		}
		return cmp.Or(shortWords[word], word)
	})
	return utcBeforeOffset.Replace(text)
}

// parseDateText reads a date with any time of day, and reports whether it named its offset from UTC.
func parseDateText(text string) (at time.Time, zoned bool, err error) {
	if len(text) > maxDateTextBytes {
		return at, false, errUnknownDateFormat
	}
	text = basicISO.ReplaceAllString(normalizeDateText(text), "$1-$2-$3 $4:$5:$6")
	text = basicDate.ReplaceAllString(text, "$1-$2-$3")
	if strings.HasPrefix(text, "[") {
		text = strings.TrimSuffix(text[1:], "]") // as in the common log format
	}
	var zone string
	before, clock, after := cutClock(text)
	if clock != "" {
		if zone, after, err = cutZone(after, mailDate.MatchString(before)); err != nil {
			return at, false, err
		}
		clock = "T" + clock
	}
	date, weekday, err := readDate(strings.Trim(before+" "+after, " ,"))
	if err != nil {
		return at, false, err
	}
	at, zoned, ok := column.ParseTime(date + clock + zone)
	switch {
	case !ok:
		return at, false, errNoSuchTime
	case weekday != "" && weekdays[weekday] != at.Weekday():
		return at, false, errWeekday
	default:
		return at, zoned, nil
	}
}

// parseClockText reads a time of day alone, such as 8:15 pm.
func parseClockText(text string) (micros int64, ok bool) {
	if len(text) > maxDateTextBytes {
		return 0, false
	}
	before, clock, after := cutClock(normalizeDateText(text))
	at, err := time.Parse(time.TimeOnly, clock)
	return sinceMidnight(at), err == nil && before == "" && after == ""
}

// cutClock returns the time of day in normalized text, on a 24-hour clock, and the text around it. If there is
// none, before is all of the text.
func cutClock(text string) (before, clock, after string) {
	m := clockPattern.FindStringSubmatch(text)
	if m == nil {
		return text, "", ""
	}
	hours, _ := strconv.Atoi(m[1])
	if meridiem := m[4] + m[5]; meridiem != "" {
		if hours < 1 || hours > 12 {
			return text, "", ""
		}
		hours %= 12
		if meridiem == "PM" {
			hours += 12
		}
	}
	span := clockPattern.FindStringIndex(text)
	return text[:span[0]], fmt.Sprintf("%02d:%s%s", hours, cmp.Or(m[2], "00"), cmp.Or(m[3], ":00")), text[span[1]:]
}

// cutZone returns the offset that text starts with, if any, and the rest.
func cutZone(text string, inMail bool) (offset, rest string, err error) {
	m := zonePattern.FindStringSubmatch(text)
	if m == nil {
		return "", text, nil
	}
	name, rest := m[4], text[len(m[0]):]
	_, isWeekday := weekdays[name]
	switch {
	case name == "":
		return fmt.Sprintf("%s%02s:%s", m[1], m[2], cmp.Or(m[3], "00")), rest, nil
	case name == utc:
		return utc, rest, nil
	case inMail && mailZones[name] != "":
		return mailZones[name], rest, nil
	case isWeekday, months[name] != 0, isJoiningWord(name):
		return "", text, nil
	default:
		return "", "", errZoneName
	}
}

func isJoiningWord(word string) bool {
	return word == "AT" || word == "ON" || word == "OF" || word == "THE"
}

// readDate returns normalized text as an ISO 8601 date, and the day of the week if it names one. The year must have
// four digits, and either come first or be with the month's name.
func readDate(text string) (date, weekday string, err error) {
	if !dateShape.MatchString(text) {
		return "", "", errUnknownDateFormat
	}
	var (
		month   time.Month
		numbers []string
	)
	for _, part := range datePart.FindAllString(text, -1) {
		_, isWeekday := weekdays[part]
		switch {
		case part[0] <= '9':
			numbers = append(numbers, part)
		case months[part] != 0 && month == 0:
			month = months[part]
		case isWeekday && weekday == "":
			weekday = part
		case !isJoiningWord(part):
			return "", "", errUnknownDateFormat
		}
	}
	if month != 0 && len(numbers) == 2 {
		if len(numbers[1]) > len(numbers[0]) {
			numbers[0], numbers[1] = numbers[1], numbers[0]
		}
		numbers = []string{numbers[0], strconv.Itoa(int(month)), numbers[1]}
	} else if month != 0 || len(numbers) != 3 {
		return "", "", errUnknownDateFormat
	}
	switch {
	case len(numbers[0]) <= 2:
		return "", "", errAmbiguous
	case len(numbers[0]) != len("2006") || len(numbers[1]) > 2 || len(numbers[2]) > 2:
		return "", "", errUnknownDateFormat
	default:
		return fmt.Sprintf("%s-%02s-%02s", numbers[0], numbers[1], numbers[2]), weekday, nil
	}
}
