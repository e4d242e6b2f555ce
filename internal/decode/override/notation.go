package override

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode"
)

// A layout is written as for strftime, or in the letters that Java, SQL databases and spreadsheets
// share. Those disagree on letter case, so it does not count: what stands beside an M or an S says
// whether it is a month or minutes, and seconds or their fraction.

var strftimeShorthands = strings.NewReplacer(
	"%F", "%Y-%m-%d", "%D", "%m/%d/%y", "%T", "%H:%M:%S", "%R", "%H:%M", "%r", "%I:%M:%S %p", "%-", "%", "%:z", "%z")

var directives = map[string]element{
	"%Y": year, "%y": shortYear, "%m": month, "%b": monthName, "%B": monthName, "%h": monthName,
	"%d": monthDay, "%e": monthDay, "%j": yearDay, "%a": weekday, "%A": weekday,
	"%H": hour, "%k": hour, "%I": hour, "%l": hour, "%M": minute, "%S": second, "%f": fraction,
	"%p": meridiem, "%P": meridiem, "%z": offset, "%Z": offset,
}

var letterCodes = map[string]element{
	"YYYY": year, "UUUU": year, "Y": year, "YY": shortYear,
	"M": month, "MM": month, "MMM": monthName, "MMMM": monthName, "MON": monthName, "MONTH": monthName,
	"D": monthDay, "DD": monthDay, "DO": monthDay, "DDD": yearDay,
	"E": weekday, "EEE": weekday, "EEEE": weekday, "DDDD": weekday, "DY": weekday, "DAY": weekday,
	"H": hour, "HH": hour, "HH12": hour, "HH24": hour, "MI": minute, "S": second, "SS": second,
	"MS": fraction, "US": fraction, "A": meridiem, "AA": meridiem, "AM": meridiem, "PM": meridiem, "TT": meridiem,
	"Z": offset, "ZZ": offset, "ZZZ": offset, "X": offset, "XX": offset, "XXX": offset, "TZH:TZM": offset,
}

var (
	strftimeToken = regexp.MustCompile(`(?s)%.?|[^%]+`)
	// letterToken is quoted text, a code of different letters, one letter repeated, or any one character.
	letterToken = regexp.MustCompile(`(?is)'[^']*'|"[^"]*"|HH12|HH24|MONTH|MON|MI|MS|US|DAY|DO|AM|PM|TZH:TZM|FF\d|` +
		`Y+|U+|M+|DY\b|D+|E+|H+|S+|F+|A+|T+|Z+|X+|.`)
)

// splitNotation splits a layout into its pieces.
func splitNotation(notation string) (pieces []piece, err error) {
	if len(notation) > maxDateTextBytes {
		return nil, errors.New("it is too long")
	}
	if !strings.Contains(notation, "%") {
		return splitLetters(notation)
	}
	for _, token := range strftimeToken.FindAllString(strftimeShorthands.Replace(notation), -1) {
		switch {
		case token[0] != '%':
			pieces = appendText(pieces, token)
		case directives[token] == literal:
			return nil, fmt.Errorf("%q is no part of a date that can be read", token)
		default:
			pieces = append(pieces, piece{element: directives[token]})
		}
	}
	return pieces, nil
}

func splitLetters(notation string) (pieces []piece, err error) {
	for _, token := range letterToken.FindAllString(notation, -1) {
		code := strings.ToUpper(token)
		switch e := letterCodes[code]; {
		case len(token) > 1 && (token[0] == '\'' || token[0] == '"'):
			pieces = appendText(pieces, token[1:len(token)-1])
		case code[0] == 'F', code[0] == 'S' && has(pieces, second):
			pieces = append(pieces, piece{element: fraction})
		case token == "ddd":
			pieces = append(pieces, piece{element: weekday})
		case e == month && lastElement(pieces) == hour:
			pieces = append(pieces, piece{element: minute})
		case e != literal:
			pieces = append(pieces, piece{element: e})
		case code == "T", token[0] > unicode.MaxASCII, !unicode.IsLetter(rune(token[0])):
			pieces = appendText(pieces, token)
		default:
			return nil, fmt.Errorf("%q is no part of a date that can be read: put fixed text in single quotes", token)
		}
	}
	return pieces, nil
}

func lastElement(pieces []piece) (last element) {
	for _, p := range pieces {
		if p.element != literal {
			last = p.element
		}
	}
	return last
}

// appendText appends fixed text as normalizeDateText leaves it in a value. A name of UTC at its end is the offset.
func appendText(pieces []piece, text string) []piece {
	// The bars keep the spaces at either end.
	text = normalizeDateText("|" + text + "|")
	text, isUTC := strings.CutSuffix(text[1:len(text)-1], utc)
	if text != "" {
		pieces = append(pieces, piece{text: text})
	}
	if isUTC {
		pieces = append(pieces, piece{element: offset})
	}
	return pieces
}
