package override_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/decode/override"
)

// expectAll converts each text, which must give want: a value, or "!" and a part of the error.
func expectAll(t *testing.T, typeText, want string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		got, err := convert(t, typeText, strconv.Quote(text))
		cause, fails := strings.CutPrefix(want, "!")
		if fails && (err == nil || !strings.Contains(err.Error(), cause)) || !fails && got != strconv.Quote(want) {
			t.Errorf("%q as %s: got %s, %v; want %s", text, typeText, got, err, want)
		}
	}
}

func TestUnambiguousDateFormats(t *testing.T) {
	expectAll(t, "date", "2026-03-04",
		"2026/03/04", "2026.03.04", "2026/3/4", "2026-3-4", "2026. 3. 4.", "2026 03 04", "2026年3月4日", "4 March 2026",
		"March 4th, 2026", "04-MAR-2026", "04Mar2026", "4. mar. 2026", "  mArCh \u00a0 4 ,2026 ", "2026-Mar-04",
		"Wednesday, the 4th of March 2026", "Wed Mar 04 2026", "2026/03/04 00:00:00", "Mar 4, 2026 12:00 AM",
		"20260304")
	expectAll(t, "date", "2026-09-01", "Sept 1st 2026", "Tues, 1 September 2026")
	expectAll(t, "date", "2026-08-22", "AUGUST 22ND 2026")
	expectAll(t, "timestamp", "2026-03-04T15:05:00.000000",
		"2026/03/04 15:05", "2026.03.04T15:05:00", "March 4, 2026 at 3:05 PM", "4 Mar 2026 03:05:00pm",
		"2026-03-04 3:05 p.m.",
		"Mar 4, 2026, 3:05:00\u202fPM", "Wed Mar  4 15:05:00 2026", "15:05 4 March 2026", "3:05 PM Mar 4 2026",
		"20260304T150500", "20260304 15:05")
	expectAll(t, "timestamp", "2026-03-04T12:00:00.000000", "4 March 2026 12 pm")
	expectAll(t, "timestamp", "2026-03-04T00:30:01.250000", "2026/03/04 12:30:01.25 AM", "2026/03/04 0:30:01,250")
	expectAll(t, "timestamptz(millis)", "2026-03-04T15:05:06.000000Z",
		"Wed, 04 Mar 2026 15:05:06 GMT", "Wed, 4 Mar 2026 16:05:06 +0100", "4 Mar 2026 10:05:06 EST",
		"20260304T150506Z",
		"Wed, 04 Mar 2026 07:05:06 -0800 (PST)", "04/Mar/2026:20:35:06 +0530", "[04/Mar/2026:15:05:06 +0000]",
		"Wed Mar 04 15:05:06 +0000 2026", "Wed Mar  4 15:05:06 UTC 2026", "2026-03-04 15:05:06 UTC",
		"Thu, 5 Mar 2026 00:05:06 +9",
		"Wed Mar 04 2026 16:05:06 GMT+0100 (Central European Standard Time)", "2026-03-04 16:05:06 +0100 CET",
		"2026-03-04T16:05:06+01:00[Europe/Paris]", "1772636706000")
	expectAll(t, "time", "15:05:00.000000", "3:05 PM", "03:05:00 p.m.", "3:05pm")
}

func TestAmbiguousDateFormats(t *testing.T) {
	expectAll(t, "date", "!to a guess; state the layout, as in date(DD/MM/YYYY) or date(MM/DD/YYYY)",
		"04/03/2026", "25/03/2026", "03/25/2026", "04.03.2026", "4-3-2026", "26/03/04", "04-MAR-26")
	expectAll(t, "timestamp", "!as in timestamp(DD/MM/YYYY HH:mm:ss)", "04/03/2026 10:15", "2026:03:04 10:15",
		"2026-03-04-05:00", "2026/03/04 13:00 PM", "2026/03/04 10:15 (PST)")
	expectAll(t, "date", "!can mean only one thing", "", "March 2026", "4 March", "4 Mars 2026", "-2026-03-04",
		"04032026", "260304", "202603041",
		"2026-03-04 BC", "2026/03/04/05", "4 March April 2026", "12026/03/04", "2026/003/04", strings.Repeat("4", 200))
	expectAll(t, "timestamp", "!no such day or time", "30 February 2026", "2026/13/01", "2026/03/04 24:30")
	expectAll(t, "date", "!day of the week", "Monday 4 March 2026")
	expectAll(t, "date", "!time of day", "4 March 2026 10:15")
	expectAll(t, "timestamp", "!set its type to timestamptz", "Wed, 04 Mar 2026 15:05:06 GMT")
	expectAll(t, "timestamptz", "!set its type to timestamp", "4 March 2026 10:15")
	expectAll(t, "timestamptz", "!several zones may share", "Wed Mar 04 15:05:06 CST 2026", "4 Mar 2026 15:05 IST")
}

func TestStatedLayouts(t *testing.T) {
	for _, layout := range []string{"DD/MM/YYYY", "dd/MM/yyyy", "dd/mm/yyyy", "d/M/y", "%d/%m/%Y", "%-d/%-m/%Y",
		" 'DD/MM/YYYY' "} {
		typeText := "Date (" + layout + ")"
		expectAll(t, typeText, "2026-03-04", "04/03/2026", " 4/3/2026 ", "2026-03-04", "4 March 2026")
		expectAll(t, typeText, "!does not have that layout", "03/25/2026", "31/02/2026", "04/03/26", "04.03.2026",
			"20516")
	}
	for layout, text := range map[string]string{
		"MM/DD/YYYY": "03/04/2026", "%D": "03/04/26", "DD-MON-YY": "04-mar-26", "yyyyMMdd": "20260304",
		"ddMMyyyy":   "04032026",
		"yyyy_MM_dd": "2026_03_04", "EEEE, MMMM Do, YY": "Wednesday, March 4th, 26", "%Y-%j": "2026-063",
		"yyyy-dd-MM":                "2026-04-03",
		"'week day' ddd dd.MM.yyyy": "Week  day Wed 04.03.2026", "dd日MM月yyyy": "04日03月2026",
	} {
		expectAll(t, "date("+layout+")", "2026-03-04", text)
	}
	expectAll(t, "date(yyyy-dd-MM)", "!does not have that layout", "2026-03-25")
	expectAll(t, "date(ddMMyyyy)", "!does not have that layout", "1012026")
	for layout, text := range map[string]string{
		"DD/MM/YYYY HH24:MI:SS": "04/03/2026 15:05:06.5", "dd.MM.yyyy HH:mm:ss,SSS": "04.03.2026 15:05:06,500",
		"M/d/yy h:mm:ss.fff tt": "3/4/26 3:05:06.500 pm", "%m/%d/%Y %I:%M:%S.%f %p": "03/04/2026 03:05:06.500000 PM",
		"DD-MON-YY HH.MI.SS.FF6 AM": "04-MAR-26 03.05.06.500000 PM", "yyyyMMddHHmmss": "20260304150506.5",
		"dd-MM-yyyy'T'HH:mm:ss": "04-03-2026t15:05:06.5",
	} {
		expectAll(t, "timestamp("+layout+")", "2026-03-04T15:05:06.500000", text)
	}
	for _, layout := range []string{"dd/MM/yyyy HH:mm XXX", "%d/%m/%Y %R %z", "dd/MM/yyyy HH:mm 'UTC'"} {
		expectAll(t, "timestamptz("+layout+")", "2026-03-04T15:05:00.000000Z",
			"04/03/2026 16:05 +01:00", "04/03/2026 14:05 -0100", "04/03/2026 15:05 UTC", "04/03/2026 17:05 GMT+02")
	}
	expectAll(t, "time(HHmmss)", "15:05:06.000000", "150506", "15:05:06")
	got, err := convert(t, "map<string, list<date(MMM d, yy)>>", `{"k":["Mar 4, 26"]}`)
	if got != `{"k":["2026-03-04"]}` {
		t.Errorf("a layout within a map gives %s, %v", got, err)
	}
	if got, err := convert(t, "date(yyyyMMdd)", "20260304"); got != `"2026-03-04"` {
		t.Errorf("a number in a layout gives %s, %v", got, err)
	}
}

func TestBadLayouts(t *testing.T) {
	for typeText, want := range map[string]string{
		"date(MM/YYYY)": "must have a year, a month and a day", "timestamp(milis)": "the units are",
		"date(dd/MM/MM/yyyy)": "one part twice", "date(%d/%m/%Q)": `"%Q" is no part`,
		"date(dd/MM/yyyy G)":            `"G" is no part`,
		"timestamptz(dd/MM/yyyy HH:mm)": "add Z", "timestamp(dd/MM/yyyy HH:mm Z)": "set its type to timestamptz",
		"time(dd HH)": "no date", "timestamp(yyyyMMdd HH:mm:ss:SSS)": "a fraction must follow",
		"date(dd/MM/yyyy '15')": "fixed text",
	} {
		if _, err := override.Parse(map[string]string{"v": typeText}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", typeText, err, want)
		}
	}
}
