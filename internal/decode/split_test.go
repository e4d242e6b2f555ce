package decode_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// settings are those that random and fuzzed records are decoded under.
var settings = []decode.Options{
	{},
	{Compacted: true},
	{Compacted: true, RejectConflicts: true},
	{Key: lines{"id"}, OrderBy: "a", MaxColumns: 12},
	{Columns: map[string]string{"a": "map", "a.b": "decimal", "b": "string", "c.a": "timestamp(millis)", "id": "int"}},
}

// generator makes records whose few field names meet every type.
type generator struct {
	*rand.Rand
	// chaos is the chance that a field does not have its usual type.
	chaos float64
}

func (g generator) pick(from ...string) string { return from[g.IntN(len(from))] }

func (g generator) value(usual, depth int) string {
	if g.Float64() < g.chaos {
		usual = g.IntN(5)
	}
	switch {
	case g.IntN(8) == 0:
		return "null"
	case usual == 0 && depth > 0:
		return "{" + g.fields(depth-1) + "}"
	case usual == 1 && depth > 0:
		parts := make([]string, g.IntN(3))
		for i := range parts {
			parts[i] = g.value(depth%2*2, depth-1)
		}
		return "[" + strings.Join(parts, ",") + "]"
	case usual == 3:
		return g.pick(`"x"`, `"07"`, `""`, toast, toast)
	case usual == 4:
		return g.pick("0.5", "2.0", "1e40", "true", "9007199254740993", "18446744073709551616")
	default:
		return g.pick("1", "-2", "300")
	}
}

func (g generator) fields(depth int) string {
	var fields []string
	for _, i := range g.Perm(5)[:g.IntN(4)] {
		fields = append(fields, fmt.Sprintf(`"%c":%s`, "cdabA"[i], g.value(i%4, depth)))
	}
	return strings.Join(fields, ",")
}

// wrapper returns Connect JSON whose one field changes its declared type.
func (g generator) wrapper() string {
	field := g.pick(
		`"type":"int32"}]},"payload":{"e":1`, `"type":"int64"}]},"payload":{"e":2`, `"type":"float"}]},"payload":{"e":0.1`,
		`"type":"int32","name":"io.debezium.time.Date"}]},"payload":{"e":null`,
		`"type":"int64","name":"io.debezium.time.Timestamp"}]},"payload":{"e":3`,
		`"type":"map","keys":{"type":"string"},"values":{"type":"int32"}}]},"payload":{"e":{"k":1}`,
		`"type":"struct","fields":[{"field":"k","type":"double"}]}]},"payload":{"e":{"k":0.5}`)
	return `{"schema":{"type":"struct","fields":[{"field":"e","optional":true,` + field + `}}`
}

func (g generator) record(flavour int) string {
	id := g.IntN(4)
	key, fields := fmt.Sprintf(`{"id":%d}`, id), strings.TrimSuffix(fmt.Sprintf(`"id":%d,%s`, id, g.fields(3)), ",")
	switch roll := g.IntN(20); {
	case roll == 0:
		return key + ` => {"a":`
	case roll <= 2:
		return key + " => " + null
	case flavour == 0 && roll <= 5:
		return key + " => " + g.wrapper()
	case flavour == 0:
		return key + " => {" + fields + "}"
	case flavour == 1 && roll == 3:
		return event(null, "t", "null", "null")
	case flavour == 1:
		return event(key, "u", "null", "{"+fields+"}")
	case roll <= 10:
		return document(fmt.Sprint(id), "c", "{"+fields+"}", "null")
	default:
		path := g.pick("a", "b", "c.a", "c.c.b", "d.0", "d.1.a")
		return patch(fmt.Sprint(id), fmt.Sprintf(`{%q:%s}`, path, g.value(2, 1)), fmt.Sprintf(`,"removedFields":[%q]`, g.pick("b", "c.b", "d.0")))
	}
}

// sameHoweverSplit feeds the lines at once and in batches of the sizes that
// next gives, and fails if anything about the two tables differs.
func sameHoweverSplit(t *testing.T, o decode.Options, input []string, next func() int) outcome {
	t.Helper()
	whole, split := newModel(t, o), newModel(t, o)
	whole.feed(records(input...))
	for rest := records(input...); len(rest) > 0; {
		n := min(next(), len(rest))
		split.feed(rest[:n])
		rest = rest[n:]
	}
	want, got := whole.outcome(), split.outcome()
	if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(split.state, whole.state) {
		t.Fatalf("under %+v, the records\n%s\ngive at once\n%+v\nand split\n%+v", o, strings.Join(input, "\n"), want, got)
	}
	return want
}

func TestEverySplitGivesTheSameTable(t *testing.T) {
	const seeds, each = 270, 40
	accepted := 0
	for seed := range uint64(seeds) {
		g := generator{rand.New(rand.NewPCG(seed, 0)), []float64{0, 0.03, 0.3}[seed/15%3]}
		input := make([]string, each)
		for i := range input {
			input[i] = g.record(int(seed % 3))
		}
		o := sameHoweverSplit(t, settings[seed/3%5], input, func() int { return 1 + g.IntN(6) })
		accepted += len(o.keys)
	}
	if accepted < seeds*each/2 {
		t.Errorf("only %d records were accepted, so the test shows little", accepted)
	}
}

// With so little memory, batches end at any record, and about half of the records are too large.
func TestEverySplitRejectsTheSameRecordsForMemory(t *testing.T) {
	accepted, tooLarge := 0, 0
	for seed := range uint64(90) {
		g := generator{rand.New(rand.NewPCG(seed, 2)), 0.03}
		input := make([]string, 40)
		for i := range input {
			input[i] = g.record(int(seed % 3))
		}
		options := settings[seed/3%5]
		options.Memory = memory.NewPool(4000 + 100*int64(seed))
		o := sameHoweverSplit(t, options, input, func() int { return 1 + g.IntN(6) })
		accepted += len(o.keys)
		tooLarge += strings.Count(strings.Join(o.reasons, " "), "that memory_limit allows")
	}
	if accepted < 500 || tooLarge < 500 {
		t.Errorf("%d records were accepted and %d too large, so the test shows little", accepted, tooLarge)
	}
}

func TestEverySplitStopsBeforeTheSameChangeEvent(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 3))
		var input []string
		for range 12 {
			id, n := 1+random.IntN(3), random.IntN(3)
			whole, filled := user(id, []string{"", "a", "b"}[id-1], n), user(id, "", 0)
			input = append(input, []string{
				event(idKey(id), "c", "null", whole), event(idKey(id), "c", "null", whole),
				event(idKey(id), "r", "null", whole), event(idKey(id), "u", "null", whole),
				event(idKey(id), "u", whole, whole), event(idKey(id), "d", whole, "null"),
				event(idKey(id), "d", filled, "null"), idKey(id) + " => " + null,
			}[random.IntN(2+min(len(input), 6))])
		}
		options := []decode.Options{
			byEmail, {Key: byEmail.Key, Merge: decode.MergePartial}, aggregating("sum"), aggregating("max", "email"),
		}[seed%4]
		sameHoweverSplit(t, options, input, func() int { return 1 + random.IntN(3) })
	}
}

// FuzzDecode takes a record a line.
func FuzzDecode(f *testing.F) {
	for seed := range uint64(15) {
		g, flavour := generator{rand.New(rand.NewPCG(seed, 1)), 0.2}, int(seed%3)
		f.Add(uint8(seed), strings.Join(lines{g.record(flavour), g.record(flavour), g.record(flavour), g.record(flavour)}, "\n"))
	}
	f.Fuzz(func(t *testing.T, setting uint8, text string) {
		o := sameHoweverSplit(t, settings[int(setting)%len(settings)], strings.Split(text, "\n"), func() int { return 1 })
		for _, s := range slices.Concat(o.live, o.keys, o.reasons) {
			if !utf8.ValidString(s) {
				t.Fatalf("%q is not UTF-8", s)
			}
		}
	})
}
