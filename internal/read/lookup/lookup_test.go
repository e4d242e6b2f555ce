package lookup_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/read/lookup"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/tabletest"
)

const ampleCache = 64 << 20

func newService(source *tabletest.Source, cacheBytes int64) *lookup.Service {
	return lookup.New(source, cacheBytes, memory.Divide(memory.MinLimit, "").Serving.Readers)
}

func request(keys ...string) lookup.Request {
	r := lookup.Request{Table: tabletest.Name}
	for _, key := range keys {
		r.Keys = append(r.Keys, lookup.Key(key))
	}
	return r
}

// find returns the JSON of each key's rows.
func find(t *testing.T, s *lookup.Service, keys ...string) [][]string {
	t.Helper()
	answer, err := s.Lookup(t.Context(), request(keys...))
	require.NoError(t, err)
	found := make([][]string, len(answer.Matches))
	for i, m := range answer.Matches {
		for _, row := range m.Rows {
			found[i] = append(found[i], "{"+string(row.Leading(len(answer.Schema.Fields)))+"}")
		}
	}
	return found
}

func requireMistake(t *testing.T, s *lookup.Service, r lookup.Request, says string) {
	t.Helper()
	_, err := s.Lookup(t.Context(), r)
	require.Equal(t, failure.Invalid, failure.KindOf(err))
	require.ErrorContains(t, err, says)
}

// line is a row of the model. Version rises with each record.
type line struct{ Order, Line, Version int }

func TestLookupsFollowTheModel(t *testing.T) {
	masked := decode.Options{Mask: map[string]string{"secret": "drop"}, MaskKey: "0123456789abcdef"}
	for name, c := range map[string]struct {
		decoding   decode.Options
		cacheBytes int64
	}{
		"by the key index":        {decode.Options{}, ampleCache},
		"with too small a cache":  {decode.Options{}, 600},
		"by columns, when masked": {masked, ampleCache},
		"by columns, uncached":    {masked, 600},
	} {
		t.Run(name, func(t *testing.T) {
			const orders, lines = 30, 6
			random := rand.New(rand.NewPCG(3, 4))
			source := tabletest.New(t, c.decoding, "order")
			service, model, version := newService(source, c.cacheBytes), map[[2]int]line{}, 0
			write := func(to map[[2]int]line) {
				var records []tabletest.Record
				for range 1 + random.IntN(80) {
					version++
					key := [2]int{random.IntN(orders), random.IntN(lines)}
					r := tabletest.Record{Key: fmt.Sprintf(`{"order": %d, "line": %d}`, key[0], key[1])}
					delete(to, key)
					if version == 1 || random.IntN(4) > 0 {
						r.Value = fmt.Sprintf(`{"version": %d, "secret": 1}`, version)
						to[key] = line{key[0], key[1], version}
					}
					records = append(records, r)
				}
				source.Append(records...)
			}
			check := func() {
				var (
					keys []string
					want [][]line
				)
				for range 100 {
					key := [2]int{random.IntN(orders + 1), random.IntN(lines)}
					forms := []string{`{"order": %d, "line": %d}`, `{"line": "%[2]d", "ORDER": %[1]d}`, `%d:%d`,
						`%[1]d`, `{"order": %[1]d}`}
					form := random.IntN(len(forms))
					var rows []line
					for _, l := range model {
						if l.Order == key[0] && (l.Line == key[1] || form >= 3) {
							rows = append(rows, l)
						}
					}
					slices.SortFunc(rows, func(a, b line) int { return a.Version - b.Version })
					keys, want = append(keys, fmt.Sprintf(forms[form], key[0], key[1])), append(want, rows)
				}
				for i, texts := range find(t, service, keys...) {
					var got []line
					for _, text := range texts {
						var l line
						require.NoError(t, json.Unmarshal([]byte(text), &l))
						got = append(got, l)
					}
					require.Equal(t, want[i], got, keys[i])
				}
			}
			write(model)
			source.Commit()
			for step := range 25 {
				next := maps.Clone(model)
				write(next)
				check() // what is not committed does not show
				source.Commit()
				model = next
				if step%6 == 5 {
					source.Maintain()
				}
				check()
			}
		})
	}
}

func TestFormsOfAKey(t *testing.T) {
	for name, c := range map[string]struct {
		key           string
		finds, misses []string
	}{
		"text": {"order:7", []string{"order:7", `{"_kafka_key": "order:7"}`},
			[]string{"order", "ORDER:7", ""}},
		"text in a brace": {"{7", []string{"{7"}, []string{"{8"}},
		"digits":          {"7", []string{"7"}, []string{"07", "7.0"}},
		"Kafka's long": {"\x00\x00\x00\x00\x00\x00\x00\x07", []string{"7", `\x0000000000000007`},
			[]string{"6", "07"}},
		"Kafka's int": {"\xff\xff\xff\xfe", []string{"-2", `\xfffffffe`}, []string{"4294967294", `\xff`}},
		"number": {`{"id": 7}`, []string{`{"id": 7}`, ` {"ID": "7"}`, "7", "007", `{"id": 7.0}`},
			[]string{"8", "x", `{"id": null}`}},
		"large number":   {`{"id": 9007199254740993}`, []string{"9007199254740993"}, []string{"9007199254740992"}},
		"digits as text": {`{"id": "7"}`, []string{"7", `{"id": 7}`, `{"id": "7"}`}, []string{"007"}},
		"colon in a part": {`{"a": "x", "b": "y:z"}`, []string{"x:y:z", `{"b": "y:z", "a": "x"}`},
			[]string{"x:y", `{"a": "x:y", "b": "z"}`}},
		"boolean": {`{"on": true}`, []string{"true", `{"on": true}`}, []string{"false"}},
	} {
		t.Run(name, func(t *testing.T) {
			source := tabletest.New(t, decode.Options{})
			source.Commit(tabletest.Record{Key: c.key, Value: `{"v": 1}`})
			service := newService(source, ampleCache)
			for i, rows := range find(t, service, c.finds...) {
				require.Len(t, rows, 1, c.finds[i])
				require.Contains(t, rows[0], `"v":1`)
			}
			for i, rows := range find(t, service, c.misses...) {
				require.Empty(t, rows, c.misses[i])
			}
		})
	}
}

func TestARowGivesItsColumnsAsJSONAndAsText(t *testing.T) {
	source := tabletest.New(t, decode.Options{})
	source.Commit(tabletest.Record{Key: "k", Value: `{"s": "a\"\n", "plain": "b", "n": 1.5, "at": {"x": 1}}`})
	source.Commit(tabletest.Record{Key: "later", Value: `{"at": {"y": 2}, "added": true}`})
	answer, err := newService(source, ampleCache).Lookup(t.Context(), request("k"))
	require.NoError(t, err)
	row := answer.Matches[0].Rows[0]
	for place, want := range [][]byte{[]byte("a\"\n"), []byte("b"), []byte("1.5"), []byte(`{"x":1,"y":null}`), nil} {
		require.Equal(t, want, row.Text(place))
	}
	require.Equal(t, `"plain":"b"`, string(row.Member(1)))
	require.Equal(t, `"s":"a\"\u000a","plain":"b"`, string(row.Leading(2)))
	require.Empty(t, row.Leading(0))
}

func TestARowCachedWithoutItsSystemColumnsIsReadAgainForThem(t *testing.T) {
	source := tabletest.New(t, decode.Options{})
	source.Commit(tabletest.Record{Key: `{"id": 7}`, Value: `{"v": 1}`})
	service, r := newService(source, ampleCache), request("8", "7")
	for _, r.OnlyOwnColumns = range []bool{true, false} {
		answer, err := service.Lookup(t.Context(), r)
		require.NoError(t, err)
		require.Empty(t, answer.Matches[0].Rows)
		members := string(answer.Matches[1].Rows[0].Members)
		require.Equal(t, !r.OnlyOwnColumns, strings.Contains(members, `"_seq":1,`), members)
	}
}

func TestMistakesNameTheKeyAndTheWayOut(t *testing.T) {
	record := tabletest.Record{Key: `{"order": 1, "line": 1}`, Value: `{"v": 1}`}
	source := tabletest.New(t, decode.Options{}, "order")
	source.Commit(record)
	service := newService(source, ampleCache)
	for key, says := range map[string]string{
		`{"line": 1}`:              "key 2 of table t: it lacks the field order",
		`{}`:                       "lacks the field order",
		`{"ordre": 1}`:             "the table's key is order:line",
		`{"order": 1, "ORDER": 2}`: `it has the field "ORDER"`,
		`{"order": `:               "it is not JSON",
		`x`:                        "must be of type long",
	} {
		requireMistake(t, service, request("1:1", key), says)
	}
	_, err := service.Lookup(t.Context(), lookup.Request{Table: "other"})
	require.ErrorIs(t, err, table.ErrNoTable)

	whole := tabletest.New(t, decode.Options{})
	whole.Commit(record)
	requireMistake(t, newService(whole, ampleCache), request("1"), "set lookup_prefix")

	appended := tabletest.New(t, decode.Options{Mode: schema.Append})
	appended.Commit(record)
	requireMistake(t, newService(appended, ampleCache), request("1:1"), "set mode: keyed")
}

// padded returns a table whose key n:0 has a row of about so many bytes, for each n below rows.
func padded(t *testing.T, rows, bytes int) (source *tabletest.Source, keys []string) {
	source = tabletest.New(t, decode.Options{}, "n")
	for n := range rows {
		keys = append(keys, fmt.Sprint(n, ":0"))
		source.Append(tabletest.Record{Key: fmt.Sprintf(`{"n": %d, "m": 0}`, n),
			Value: `{"pad": "` + strings.Repeat("x", bytes) + `"}`})
	}
	source.Commit()
	return source, keys
}

func TestLimits(t *testing.T) {
	source := tabletest.New(t, decode.Options{}, "n")
	var records []tabletest.Record
	for m := range lookup.MaxRows {
		records = append(records, tabletest.Record{Key: fmt.Sprintf(`{"n": 1, "m": %d}`, m), Value: `{"v": 1}`})
	}
	source.Commit(append(records, tabletest.Record{Key: `{"n": 2, "m": 0}`, Value: `{"v": 1}`})...)
	for _, cacheBytes := range []int64{ampleCache, 600} {
		service := newService(source, cacheBytes)
		require.Len(t, find(t, service, "1")[0], lookup.MaxRows)
		requireMistake(t, service, request("1", "2"), "at most 10000 rows")
		require.Len(t, find(t, service, slices.Repeat([]string{"2:0"}, lookup.MaxRows)...), lookup.MaxRows)
		requireMistake(t, service, request(slices.Repeat([]string{"2:0"}, lookup.MaxRows+1)...), "at most 10000 keys")
	}

	source, keys := padded(t, 2, 1<<20)
	service := newService(source, ampleCache)
	for range 2 { // from the chunk, and then from the cache
		requireMistake(t, service, request(slices.Repeat(keys, 32)...), "64 MiB")
	}
	require.Len(t, find(t, service, slices.Repeat(keys, 31)...), 62)
	late := request(keys...)
	late.SpentBytes = lookup.MaxBytes - 2<<20
	requireMistake(t, service, late, "64 MiB")
}

func TestAnAnswerIsCountedInItsLoanAndFailsEarlyWithoutRoom(t *testing.T) {
	const rows, rowBytes = 1000, 4 << 10
	source, keys := padded(t, rows, rowBytes)
	service, lender := newService(source, ampleCache), memory.NewLender("tests", 8<<20)
	ask := func(keys ...string) (*memory.Loan, error) {
		r := request(keys...)
		r.Loan = lender.Loan()
		_, err := service.Lookup(t.Context(), r)
		return r.Loan, err
	}
	other := lender.Loan()
	require.NoError(t, other.Use(4<<20))
	refused, err := ask(keys...)
	require.ErrorIs(t, err, memory.ErrExhausted)
	require.Less(t, refused.Used(), int64(rows*rowBytes/8), "it should give up before it has read much")
	refused.Release()
	small, err := ask(keys[:20]...)
	require.NoError(t, err)
	small.Release()
	other.Release()

	for range 2 { // from the chunk, and then from the cache
		loan, err := ask(keys...)
		require.NoError(t, err)
		require.InEpsilon(t, rows*rowBytes*1.1, loan.Used(), 0.09)
		loan.Release()
	}
}

func TestAFewRowsDoNotWaitBehindLongReads(t *testing.T) {
	tabletest.WithFakeClock(t, func(t *testing.T) {
		source, keys := padded(t, 200, 10)
		readers := memory.Divide(memory.MinLimit, "").Serving.Readers
		require.True(t, readers.Many.TryTake(readers.Many.Size()) && readers.Remote.TryTake(readers.Remote.Size()))
		service := lookup.New(source, ampleCache, readers)
		require.Len(t, find(t, service, keys[0])[0], 1)
		_, err := service.Lookup(t.Context(), request(keys...))
		require.ErrorIs(t, err, memory.ErrExhausted)
		require.ErrorContains(t, err, "reads of chunks")
	})
}

func BenchmarkCachedRow(b *testing.B) {
	source := tabletest.New(b, decode.Options{})
	source.Commit(tabletest.Record{Key: `{"id": 7}`, Value: `{"v": 1}`})
	service, r := newService(source, ampleCache), request("7")
	r.Loan = memory.NewLender("benchmarks", 1<<20).Loan()
	b.ReportAllocs()
	for b.Loop() {
		if _, err := service.Lookup(b.Context(), r); err != nil {
			b.Fatal(err)
		}
		r.Loan.Release()
	}
}

func TestCockroachDBsKeysInAnyForm(t *testing.T) {
	source := tabletest.New(t, decode.Options{Envelope: "cockroachdb", SourceColumns: []string{"updated"}})
	for n, key := range []string{`[1]`, `["eu", 2]`, `["a"]`} {
		source.Commit(tabletest.Record{Key: key, Value: fmt.Sprintf(`{"after": {"n": %d}, "updated": "5.0"}`, n)})
	}
	row := func(n int) []string { return []string{fmt.Sprintf(`{"n":%d,"_source_updated":"5.0"}`, n)} }
	require.Equal(t, [][]string{row(0), row(0), row(1), row(2), nil},
		find(t, newService(source, ampleCache), `1`, `[1]`, `["eu",2]`, `a`, `2`))
}
