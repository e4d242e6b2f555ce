package column

import (
	"reflect"
	"testing"
)

var usualTimes = []string{
	"2026-01-02", "2026-01-02T03:04:05", "2026-01-02 03:04:05.678", "2024-02-29T23:59:59.123456789Z", "0000-12-31 00:00:00Z",
}

func checkParseTime(t *testing.T, text string) {
	t.Helper()
	got, gotZoned, gotOK := ParseTime(text)
	want, wantZoned, wantOK := parseAnyTime(text)
	if !reflect.DeepEqual(got, want) || gotZoned != wantZoned || gotOK != wantOK {
		t.Fatalf("%q gives %v, %v, %v, want %v, %v, %v", text, got, gotZoned, gotOK, want, wantZoned, wantOK)
	}
}

func FuzzUsualTimesAreReadAsAnyTimeIs(f *testing.F) {
	for _, text := range usualTimes {
		f.Add(text)
	}
	f.Fuzz(checkParseTime)
}

func TestNearlyUsualTimesAreReadAsAnyTimeIs(t *testing.T) {
	for _, text := range usualTimes {
		for i := range len(text) + 1 {
			before, after := text[:i], text[min(i+1, len(text)):]
			checkParseTime(t, before)
			checkParseTime(t, before+after)
			for _, c := range "0123456789-+:., TtZz/é" {
				checkParseTime(t, before+string(c)+after)
				checkParseTime(t, before+string(c)+text[i:])
			}
		}
	}
}

func TestUsualTimesCostNoAllocations(t *testing.T) {
	for _, text := range usualTimes {
		data := []byte(text)
		if n := testing.AllocsPerRun(1, func() { ParseTime(string(data)) }); n > 0 {
			t.Errorf("%q: %v allocations", text, n)
		}
	}
}
