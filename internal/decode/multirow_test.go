package decode_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// inOneRecord returns a record without a key that has the values as its lines.
func inOneRecord(values ...string) string { return strings.Join(values, "\n") }

var byID = decode.Options{Key: lines{"id"}}

func TestARecordsRowsAreTakenAllOrNone(t *testing.T) {
	summed := decode.Options{Key: lines{"id"}, Aggregate: map[string]string{"n": "sum"}}
	play(t, []scenario{
		{
			name: "a bad row takes back the rows and the columns before it", options: byID,
			records:  lines{`{"id":1,"n":1}`, inOneRecord(`{"id":1,"n":0.5,"new":true}`, `{"n":3}`), `{"id":2,"n":2}`},
			live:     lines{`{"id":1,"n":1}`, `{"id":2,"n":2}`},
			rejected: lines{`row 2 of the record: field "id"`}, columns: "id:long,n:long",
		},
		{
			name: "and those that needed no new column", options: byID,
			records:  lines{`{"id":1,"s":"a"}`, inOneRecord(`{"id":2,"s":"b"}`, `{"id":3,"s":"c"}`, `{}`), `{"id":4,"s":"d"}`},
			live:     lines{`{"id":1,"s":"a"}`, `{"id":4,"s":"d"}`},
			rejected: lines{"row 3 of the record"}, keys: lines{`{"id":1}`, `{"id":4}`},
		},
		{
			name: "and what they had added to a sum", options: summed,
			records: lines{
				inOneRecord(`{"id":1,"n":1}`, `{"id":1,"n":2}`), inOneRecord(`{"id":1,"n":10}`, `{"id":1,"n":"x"}`),
				inOneRecord(`{"id":1,"n":4}`, `{"id":2,"n":5}`),
			},
			live: lines{`{"id":1,"n":7}`, `{"id":2,"n":5}`}, rejected: lines{"row 2 of the record"},
		},
		{
			name: "a sum counts a record once, though a late row changes a type", options: summed,
			records: lines{`{"id":1,"n":1}`, inOneRecord(`{"id":1,"n":2}`, `{"id":1,"n":0.5}`, `{"id":1,"n":1,"s":"a"}`)},
			live:    lines{`{"id":1,"n":4.5,"s":"a"}`},
		},
		{
			name:    "a late row changes the type of the rows before it",
			records: lines{`{"a":1}`, inOneRecord(`{"a":2}`, `{"a":0.5}`, `7`, `{"a":"x"}`, `[8]`)},
			live:    lines{`{"a":"1"}`, `{"a":"2"}`, `{"a":"0.5"}`, `{"value":"7"}`, `{"a":"x"}`, `{"value":"[8]"}`},
		},
	})
}

func TestRowsUnderOneRecordKeyAreAWarning(t *testing.T) {
	m := newModel(t, compacted)
	m.feed(records(`k => {"n":1}`))
	require.Empty(t, m.decoder.Warnings(m.state))
	m.feed(records("k => "+inOneRecord(`{"n":2}`, `{"n":3}`), "j => "+inOneRecord(`{"n":4}`, `{"n":5}`)))
	require.Equal(t, lines{`{"n":3}`, `{"n":5}`}, m.outcome().live)
	require.Len(t, m.decoder.Warnings(m.state), 1)
	require.Contains(t, m.decoder.Warnings(m.state)[0], "several rows under one key")
}

// rows returns a few objects that each have an id.
func (g generator) rows() []string {
	values := make([]string, 1+g.IntN(5))
	for i := range values {
		values[i] = "{" + strings.TrimSuffix(fmt.Sprintf(`"id":%d,%s`, g.IntN(4), g.fields(2)), ",") + "}"
	}
	return values
}

func TestRowsGiveTheSameTableInOneRecordAsApart(t *testing.T) {
	options := []decode.Options{{}, byID, {Key: byID.Key, Merge: decode.MergePartial}, {Key: byID.Key, MaxColumns: 9}}
	compared := 0
	for seed := range uint64(120) {
		g := generator{rand.New(rand.NewPCG(seed, 4)), []float64{0, 0.03, 0.3}[seed%3]}
		var apart, together []string
		for range 8 {
			values := g.rows()
			apart, together = append(apart, values...), append(together, inOneRecord(values...))
		}
		o := options[seed/3%4]
		got := sameHoweverSplit(t, o, together, func() int { return 1 + g.IntN(3) })
		m := newModel(t, o)
		m.feed(records(apart...))
		if want := m.outcome(); len(want.reasons) == 0 {
			compared++
			require.True(t, reflect.DeepEqual(got, want), "seed %d gives\n%+v\nand apart\n%+v", seed, got, want)
		}
	}
	require.Greater(t, compared, 80)
}

// A table commits the rewrite that a record calls for before the record, and may crash between the two.
func TestARecordGivesTheSameRowsAfterItsOwnRewrite(t *testing.T) {
	options := []decode.Options{{}, {Key: byID.Key, Merge: decode.MergePartial}, {RejectConflicts: true}}
	for seed := range uint64(90) {
		g := generator{rand.New(rand.NewPCG(seed, 5)), 0.3}
		steady, crashing := newModel(t, options[seed%3]), newModel(t, options[seed%3])
		for range 6 {
			record := records(inOneRecord(g.rows()...))
			steady.feed(record)
			rewritten := decode.State{Schema: steady.state.Schema, Decoding: crashing.state.Decoding}
			crashing.apply(decode.Result{State: rewritten})
			crashing.feed(record)
		}
		require.Equal(t, steady.outcome(), crashing.outcome(), "seed %d", seed)
	}
}

// The table is asked for a few previous rows at a time, but a record cannot be split.
func TestARecordMayNeedMorePreviousRowsThanOneAnswerHolds(t *testing.T) {
	values := make([]string, 2500)
	for i := range values {
		values[i] = fmt.Sprintf(`{"id":%d,"n":1}`, i)
	}
	m := newModel(t, decode.Options{Key: byID.Key, Aggregate: map[string]string{"n": "sum"}})
	m.feed(records(inOneRecord(values...)))
	few := func(keys [][]byte, sources []string) ([]column.Value, error) {
		if len(keys) > 100 {
			return nil, column.ErrRowsTooLarge
		}
		return m.previous(keys, sources)
	}
	require.Equal(t, []int{1, 1}, m.batchLengths(records(inOneRecord(values...), `{"id":0,"n":1}`), few))
	live := m.outcome().live
	require.Equal(t, `{"id":0,"n":3}`, live[len(live)-1])
	require.Equal(t, len(values)-1, strings.Count(strings.Join(live, ""), `"n":2}`))
}

func TestRowsThatEachAddAColumnMakeNoRoomForLaterRecords(t *testing.T) {
	values := make([]string, 150)
	for i := range values {
		values[i] = fmt.Sprintf(`{"c%d":1}`, i)
	}
	allocated := func(laterRecords int) uint64 {
		m := newModel(t, decode.Options{})
		input := records(append(lines{inOneRecord(values...)}, slices.Repeat(lines{"{}"}, laterRecords)...)...)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		result, err := m.decoder.Decode(t.Context(), m.state, input, m.previous)
		runtime.ReadMemStats(&after)
		require.NoError(t, err)
		require.Len(t, result.Batch.Ops, len(values)+laterRecords)
		return after.TotalAlloc - before.TotalAlloc
	}
	require.Less(t, allocated(2000), 2*allocated(0))
}

func TestEachRowOfARecordCountsTowardsItsMemory(t *testing.T) {
	wide := make([]string, 500)
	for i := range wide {
		wide[i] = fmt.Sprintf(`"c%d":1`, i)
	}
	empty := inOneRecord(slices.Repeat(lines{"{}"}, 2000)...)
	for name, c := range map[string]struct {
		records  []string
		rejected int
	}{
		"narrow rows":        {lines{`{"a":1}`, empty}, 0},
		"many columns":       {lines{"{" + strings.Join(wide, ",") + "}", empty}, 1},
		"a long key in each": {lines{`{"a":1}`, strings.Repeat("k", 1000) + " => " + empty}, 1},
	} {
		m := newModel(t, decode.Options{Memory: memory.NewPool(8 << 20)})
		m.feed(records(c.records...))
		got := m.outcome()
		require.Equal(t, c.rejected, strings.Count(strings.Join(got.reasons, ""), "that memory_limit allows"), name)
		require.Len(t, got.live, 2001-2000*c.rejected, name)
	}
}
