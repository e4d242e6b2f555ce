package dialect

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

var timeFunctions = map[string]function{
	"now/0 transaction_timestamp/0 statement_timestamp/0": {kind: timestamptz, template: "now()"},
	"current_timestamp/1 localtimestamp/1":                {rewrite: roundedNow},
	"date_trunc/2 date_trunc/3":                           {rewrite: truncate},
	"extract/2 date_part/2":                               {rewrite: extract},
	"timezone/2": {rewrite: func(t *translation, c call) expr {
		return t.atTimeZone(c.args[0], c.args[1])
	}},
	"date/1":     {kind: date, template: "CAST({1} AS DATE)"},
	"age/1":      {kind: interval, template: "age(CAST(CAST(now() AS DATE) AS TIMESTAMP), CAST({1} AS TIMESTAMP))"},
	"age/2":      {kind: interval, template: "age(CAST({1} AS TIMESTAMP), CAST({2} AS TIMESTAMP))"},
	"isfinite/1": {kind: boolean},
	"make_date/3": {
		kind: date, template: "pg_dialect.checked({1} < 1, '0A000: make_date needs a year from 1', make_date({1}, {2}, {3}))",
	},
	"make_time/3":      {kind: clock},
	"make_timestamp/6": {kind: timestamp},
	"make_interval/*":  {rewrite: makeInterval},
	"to_timestamp/1":   {kind: timestamptz},
	"date_bin/3": {rewrite: func(t *translation, c call) expr {
		stride := t.cast(c.args[0], intervalType)
		return build(unknown, "pg_dialect.bin({1}, {2}, {3})", stride, t.instant(c.args[1]), c.args[2])
	}},
	"to_char/2":                {rewrite: toChar},
	"to_date/2 to_timestamp/2": {rewrite: parseTime},
}

// roundedNow is current_timestamp or localtimestamp with a precision.
func roundedNow(t *translation, c call) expr {
	now := sessionValues[c.name]
	digits, ok := c.args[0].intValue()
	if !ok || digits < 0 {
		return t.refuse(c.name+" with a precision that is no literal", "leave it out")
	}
	to := timestamptzType
	if now.kind == timestamp {
		to = types["timestamp"]
	}
	to.modifiers = []int{digits}
	return t.cast(now, to)
}

// instant makes a date a timestamp with time zone, as PostgreSQL does for a function that takes either timestamp.
func (t *translation) instant(e expr) expr {
	switch e.kind {
	case date:
		t.differs("a date that is given for a timestamp becomes one without a time zone")
		return t.cast(e, timestamptzType)
	case unknown:
		return build(unknown, "replace_type({1}, NULL::DATE, NULL::TIMESTAMPTZ)", e)
	default:
		return e
	}
}

// unitOf returns the singular of a unit of time.
func unitOf(spelling string) string {
	unit := strings.ToLower(spelling)
	short := map[string]string{"centuries": "century", "millennia": "millennium", "ms": "millisecond", "us": "microsecond"}
	return cmp.Or(short[unit], strings.TrimSuffix(unit, "s"))
}

// truncations holds the units of date_trunc. DuckDB starts a century and a millennium a year early.
var truncations = strings.Fields("microsecond millisecond second minute hour day week month quarter year decade")

func truncate(t *translation, c call) expr {
	unit, moment := c.args[0], t.instant(c.args[1])
	switch value, ok := unit.textValue(); {
	case !ok:
		unit = build(text, "pg_dialect.unit({1}, ['"+strings.Join(truncations, "', '")+"'])", unit)
	case !slices.Contains(truncations, unitOf(value)):
		return t.refuse(fmt.Sprintf("date_trunc by %.20q", value), "give a unit from microseconds to decade")
	}
	if len(c.args) == 3 {
		local := t.atTimeZone(c.args[2], t.cast(moment, timestamptzType))
		return t.atTimeZone(c.args[2], build(timestamp, "date_trunc({1}, {2})", unit, local))
	}
	return build(common(moment), "date_trunc({1}, {2})", unit, moment)
}

// wholeFields holds the fields of extract that are integers.
var wholeFields = strings.Fields(
	"microsecond minute hour day dow isodow doy week month quarter year isoyear decade century millennium")

// extract is numeric, and date_part is double precision.
func extract(t *translation, c call) expr {
	value, ok := c.args[0].textValue()
	var e expr
	switch field := unitOf(value); {
	case !ok:
		t.differs("date_part gives whole seconds and milliseconds")
		e = build(double, "pg_dialect.date_part({1}, {2}, ['"+strings.Join(wholeFields, "', '")+"'])", c.args...)
	case field == "epoch":
		e = build(numeric, "pg_dialect.epoch({2})", c.args...)
		e.floor = fill("floor(epoch({2}))", c.args...)
	case field == "second", field == "millisecond":
		t.differs(c.name + " gives whole seconds and milliseconds")
		scale := map[string]string{"second": "0.000001", "millisecond": "0.001"}[field]
		e = build(numeric, "(CAST(date_part('microsecond', {2}) AS DECIMAL(9,0)) * "+scale+")", c.args...)
	case slices.Contains(wholeFields, field):
		e = build(numeric, "CAST(date_part('"+field+"', {2}) AS DECIMAL(18,0))", c.args...)
		e.floor = fill("date_part('"+field+"', {2})", c.args...)
	default:
		return t.refuse(fmt.Sprintf("the field %.20q of %s", value, c.name), useDuckDB)
	}
	if c.name == "date_part" {
		return build(double, "CAST({1} AS DOUBLE)", e)
	}
	return e
}

var (
	// namedZone matches the names that mean the same to both. Some abbreviations, such as CET, do not.
	namedZone = regexp.MustCompile(`^(?i:UTC|GMT|[a-z_]+(/[\w+-]+)+)$`)
	// posixZone matches an offset that counts westwards, as in POSIX.
	posixZone = regexp.MustCompile(`^(?i:UTC|GMT)?([+-]?)(\d\d?)(?::(\d\d))?$`)
)

func (t *translation) atTimeZone(zone, moment expr) expr {
	if moment.kind == untyped {
		moment = t.cast(moment, timestamptzType)
	}
	moment = t.instant(moment)
	k := map[kind]kind{timestamp: timestamptz, timestamptz: timestamp}[moment.kind]
	name, ok := zone.textValue()
	switch offset := posixZone.FindStringSubmatch(name); {
	case zone.kind == interval:
		return build(k, "pg_dialect.shift({1}, {2})", moment, zone)
	case !ok:
		t.differs("AT TIME ZONE reads offsets and abbreviations as ICU does")
		return build(k, "timezone(pg_dialect.zone({1}), {2})", zone, moment)
	case namedZone.MatchString(name):
		return build(k, "timezone({1}, {2})", zone, moment)
	case offset != nil:
		t.differs("AT TIME ZONE reads offsets and abbreviations as ICU does")
		hours, _ := strconv.Atoi(offset[2])
		minutes, _ := strconv.Atoi(offset[3])
		east := -(hours*60 + minutes)
		if offset[1] == "-" {
			east = -east
		}
		return build(k, "pg_dialect.shift({1}, to_minutes("+strconv.Itoa(east)+"))", moment)
	default:
		return t.refuse(fmt.Sprintf("the time zone %.40q", name), "give its full name, such as Europe/Paris")
	}
}

func makeInterval(t *translation, c call) expr {
	names := []string{"years", "months", "weeks", "days", "hours", "mins", "secs"}
	terms := []expr{{sql: "to_days(0)"}}
	for i, arg := range c.args {
		if c.names[i] != "" {
			i = slices.Index(names, c.names[i])
		}
		if i < 0 || i >= len(names) {
			return t.refuse("this argument of make_interval", "give "+strings.Join(names, ", "))
		}
		unit := cmp.Or(map[string]string{"mins": "minutes", "secs": "seconds"}[names[i]], names[i])
		terms = append(terms, build(interval, "to_"+unit+"({1})", arg))
	}
	return expr{sql: "(" + join(terms, " + ") + ")", kind: interval}
}
