package dialect

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/frazil-io/frazil/internal/query/token"
)

// field is a pattern of to_char for times.
type field struct {
	// directive is strftime's for it. If there is none, sql gives it from the timestamp _t.
	directive, sql string
	// isName is set for text that PostgreSQL pads to nine characters.
	isName bool
	// parses is set if strptime reads it as PostgreSQL does, or else gives an error.
	parses bool
}

// fields holds the patterns. One that gives a number may also be in lower case.
var fields = func() map[string]field {
	all := map[string]field{
		"YYYY": {directive: "%Y", parses: true}, "YY": {directive: "%y"}, "MM": {directive: "%m", parses: true},
		"DD": {directive: "%d", parses: true}, "DDD": {directive: "%j", parses: true},
		"HH24": {directive: "%H", parses: true},
		"HH12": {directive: "%I", parses: true}, "HH": {directive: "%I", parses: true},
		"MI": {directive: "%M", parses: true}, "SS": {directive: "%S", parses: true},
		"MS": {directive: "%g", parses: true}, "US": {directive: "%f", parses: true},
		"FF3": {directive: "%g"}, "FF6": {directive: "%f", parses: true},
		"IYYY": {directive: "%G"}, "IW": {directive: "%V"}, "ID": {directive: "%u"},
		"D":    {sql: "CAST(dayofweek(_t) + 1 AS VARCHAR)"},
		"Q":    {sql: "CAST(quarter(_t) AS VARCHAR)"},
		"W":    {sql: "CAST((day(_t) + 6) // 7 AS VARCHAR)"},
		"WW":   {sql: "lpad(CAST((dayofyear(_t) + 6) // 7 AS VARCHAR), 2, '0')"},
		"SSSS": {sql: "CAST(hour(_t) * 3600 + minute(_t) * 60 + second(_t) AS VARCHAR)"},
		"TZH":  {sql: "'+00'"}, "TZM": {sql: "'00'"}, "OF": {sql: "'+00'"},
	}
	for name, f := range all {
		all[strings.ToLower(name)] = f
	}
	for name, directive := range map[string]string{"Month": "%B", "Mon": "%b", "Day": "%A", "Dy": "%a"} {
		isName := directive == strings.ToUpper(directive)
		all[name] = field{directive: directive, isName: isName, parses: name[0] == 'M'}
		all[strings.ToUpper(name)] = field{sql: "upper(strftime(_t, '" + directive + "'))", isName: isName}
		all[strings.ToLower(name)] = field{sql: "lower(strftime(_t, '" + directive + "'))", isName: isName}
	}
	all["MON"] = field{sql: all["MON"].sql, directive: "%b", parses: true}
	all["AM"], all["PM"] = field{directive: "%p", parses: true}, field{directive: "%p", parses: true}
	all["am"], all["pm"] = field{sql: "lower(strftime(_t, '%p'))"}, field{sql: "lower(strftime(_t, '%p'))"}
	return all
}()

// timePatterns has all of PostgreSQL's patterns, so that one that is not in fields is refused.
const timePatterns = `A\.D\.|A\.M\.|AD|AM|B\.C\.|BC|CC|DAY|DDD|DD|DY|D|FF[1-6]|FX|HH24|HH12|HH|IDDD|ID|IW|IYYY|IYY|` +
	`IY|I|J|MI|MM|MONTH|MON|MS|OF|P\.M\.|PM|Q|RM|SSSSS|SSSS|SS|TZH|TZM|TZ|US|WW|W|Y,YYY|YYYY|YYY|YY|Y`

var (
	// timePieces cuts a format into quoted text, patterns and other characters.
	timePieces = regexp.MustCompile(`(?s)"[^"\\]*"|(?:FM|fm|TM|tm)?(?:Month|Mon|Day|Dy|` +
		timePatterns + `|` + strings.ToLower(timePatterns) + `)(?:TH|th)?|.`)
	// plainPiece matches a piece that stands for itself.
	plainPiece   = regexp.MustCompile(`(?s)^(?:".*"|[^"\\IJYijy])$`)
	numberFormat = regexp.MustCompile(`^((?i:FM))?([90][90,G]*)?(?:[.D](0*)(9*))?(%?)$`)
)

// format returns the SQL for the field of the timestamp _t. With FM, it has no padding.
func (f field) format(fm bool) string {
	sql := f.sql
	if sql == "" {
		sql = "strftime(_t, '" + f.directive + "')"
	}
	switch {
	case f.isName && !fm:
		return "rpad(" + sql + ", 9, ' ')"
	case fm && f.directive != "%g" && f.directive != "%f" && f.sql != "'00'":
		return `regexp_replace(` + sql + `, '^0+(.)', '\1')`
	default:
		return sql
	}
}

// fieldOf returns the field that a piece of a format names, and whether it has FM.
func fieldOf(piece string) (f field, fm, ok bool) {
	name := strings.TrimPrefix(strings.TrimPrefix(piece, "FM"), "fm")
	f, ok = fields[name]
	return f, name != piece, ok
}

func toChar(t *translation, c call) expr {
	format, ok := c.args[1].textValue()
	switch {
	case !ok:
		return build(text, "pg_dialect.to_char({1}, {2})", c.args...)
	case c.args[0].kind.isNumber(), strings.ContainsAny(format, "90") && numberFormat.MatchString(format):
		return t.formatNumber(c.args[0], format)
	case c.args[0].kind == interval:
		return t.refuse("to_char of an interval", "use extract")
	case format == "":
		return expr{sql: "CAST(NULL AS VARCHAR)", kind: text}
	}
	var parts []string
	var run strings.Builder // of pieces that one call of strftime gives
	endRun := func() {
		if run.Len() > 0 {
			parts = append(parts, "strftime(_t, "+token.QuoteText(run.String())+")")
		}
		run.Reset()
	}
	for _, piece := range timePieces.FindAllString(format, -1) {
		switch f, fm, ok := fieldOf(piece); {
		case ok && f.sql == "" && !fm && !f.isName:
			run.WriteString(f.directive)
		case ok:
			endRun()
			parts = append(parts, f.format(fm))
		case plainPiece.MatchString(piece):
			run.WriteString(strings.ReplaceAll(strings.Trim(piece, `"`), "%", "%%"))
		default:
			return t.refuse(fmt.Sprintf("the pattern %.20q of to_char", piece), "use DuckDB's strftime")
		}
	}
	endRun()
	return expr{kind: text, sql: "list_transform([CAST(" + c.args[0].sql + " AS TIMESTAMP)], lambda _t: " +
		"CASE WHEN isfinite(_t) THEN concat(''," + strings.Join(parts, ", ") + ") END)[1]"}
}

// toCharCases returns the branches of a CASE that gives the piece _p of a format that is known only as the query runs.
func toCharCases() string {
	var cases strings.Builder
	for _, name := range strings.Fields("YYYY YY MM DD HH24 HH12 HH MI SS MS US IYYY IW Q D Month Mon Day Dy AM PM") {
		fmt.Fprintf(&cases, " WHEN _p = '%s' THEN %s", name, fields[name].format(false))
	}
	return cases.String()
}

// formatNumber is to_char for formats of digits, with groups and a point.
func (t *translation) formatNumber(e expr, format string) expr {
	const mostPlaces = 19
	found := numberFormat.FindStringSubmatch(format)
	if found == nil || found[2] == "" || len(found[3]+found[4]) > mostPlaces || len(format) > maxDigits {
		return t.refuse(fmt.Sprintf("the format %.40q of to_char", format), "use only FM, 9, 0, commas and a point")
	}
	whole := strings.ReplaceAll(found[2], "G", ",")
	digits := strings.ReplaceAll(whole, ",", "")
	groups := strings.Split(whole, ",")
	for _, group := range groups[1:] {
		if len(group) != 3 || len(groups[0]) > 3 {
			return t.refuse(fmt.Sprintf("the format %.40q of to_char", format), "put a comma before every three digits")
		}
	}
	places, hasPoint := len(found[3]+found[4]), strings.ContainsAny(format, ".D")
	if hasPoint && places == 0 {
		return t.refuse(fmt.Sprintf("the format %.40q of to_char", format), "write a 0 after the point")
	}
	least, width := 0, 0
	if zero := strings.IndexByte(digits, '0'); zero >= 0 {
		least = len(digits) - zero
	} else if !hasPoint {
		least = 1
	}
	optional := len(found[4])
	if found[1] == "" {
		width, optional = 1+len(whole)+min(places, 1)+places, 0
	}
	return expr{kind: text, sql: fmt.Sprintf(
		"(pg_dialect.number_text(pg_dialect.fixed(%s, %d), %d, %d, %t, %d, %d) || '%s')",
		e.sql, places, least, len(digits), len(groups) > 1, optional, width, found[5])}
}

// parseTime is to_date and to_timestamp. Text that does not follow the format exactly gives an error.
func parseTime(t *translation, c call) expr {
	format, ok := c.args[1].textValue()
	if !ok || !strings.Contains(strings.ToUpper(format), "YYYY") {
		return t.refuse(c.name+" with a format that is no literal, or has no YYYY", "use a cast, or DuckDB's strptime")
	}
	var directives strings.Builder
	for _, piece := range timePieces.FindAllString(format, -1) {
		switch f, _, ok := fieldOf(piece); {
		case ok && f.parses:
			directives.WriteString(strings.Replace(f.directive, "%g", "%f", 1))
		case !ok && plainPiece.MatchString(piece):
			directives.WriteString(strings.ReplaceAll(strings.Trim(piece, `"`), "%", "%%"))
		default:
			return t.refuse(fmt.Sprintf("the pattern %.20q of %s", piece, c.name), "use DuckDB's strptime")
		}
	}
	if strings.Contains(directives.String(), "%I") != strings.Contains(directives.String(), "%p") {
		return t.refuse(c.name+" with HH12 and no AM, or the reverse", "write HH24")
	}
	e := build(timestamp, "strptime({1}, {2})", c.args[0], textLiteral(directives.String()))
	if c.name == "to_date" {
		return t.cast(e, types["date"])
	}
	return t.cast(e, timestamptzType)
}
