package decode_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/decode"
)

func aggregating(how string, key ...string) decode.Options {
	return decode.Options{Key: key, Aggregate: map[string]string{"n": how}}
}

func snapshotRead(id int, email string, n int, marker string) string {
	return strings.Replace(event(idKey(id), "r", "null", user(id, email, n)), `"false"`, `"`+marker+`"`, 1)
}

func TestAggregatesOfChangeEvents(t *testing.T) {
	const counted, deleted, readAgain = "counted this row already", "take a deleted row out", "a snapshot has read"
	const keyless = `{"email":null,"id":2,"n":5}`
	sum, sumByEmail := aggregating("sum"), aggregating("sum", "email")
	one, two := insert(1, "a", 10), insert(2, "a", 5)
	change := func(id, from, to int) string { return event(idKey(id), "u", user(id, "a", from), user(id, "a", to)) }
	play(t, []scenario{
		{
			name: "a snapshot and inserts", options: sumByEmail,
			records: lines{snapshotRead(1, "a", 1, "first"), snapshotRead(2, "a", 2, "last"), insert(3, "a", 4)},
			live:    lines{user(3, "a", 7)},
		},
		{
			name: "updates with whole old rows", options: sumByEmail,
			records: lines{one, two, change(1, 10, 10), change(2, 5, 7), change(1, 10, 0), change(1, 0, 1)},
			live:    lines{user(1, "a", 8)},
		},
		{
			name:    "overridden decimals",
			options: decode.Options{Aggregate: sum.Aggregate, Columns: map[string]string{"n": "decimal(3,1)"}},
			records: lines{insert(1, "a", -99), change(1, -99, 99)}, live: lines{user(1, "a", 99)},
		},
		{
			name: "an update without one", options: sum,
			records: lines{one, update(1, "b", 10)}, live: lines{user(1, "a", 10)}, refused: counted,
		},
		{
			name:    "an update with fillers",
			options: sum,
			records: lines{
				one,
				event(idKey(1), "u", user(1, "", 0), user(1, "a", 10)),
			},
			live:    lines{user(1, "a", 10)},
			refused: counted,
		},
		{
			name: "an update to another key", options: sumByEmail,
			records: lines{one, event(idKey(1), "u", user(1, "a", 10), user(1, "b", 10))},
			live:    lines{user(1, "a", 10)}, refused: "moves a row to another key",
		},
		{
			name: "a maximum rises, and cannot fall", options: aggregating("max", "email"),
			records: lines{one, two, change(2, 5, 3), change(2, 3, 12), change(2, 12, 11)},
			live:    lines{user(2, "a", 12)}, refused: counted,
		},
		{
			name: "under the record's key a maximum is the highest that the row has had", options: aggregating("max"),
			records: lines{
				one, change(1, 10, 3), update(1, "a", 2), snapshotRead(1, "a", 2, "incremental"),
				flat(1, "b", 1, `"__deleted":false`),
				two, change(2, 5, 4), event(idKey(2), "d", user(2, "a", 4), "null"),
			},
			live: lines{`{"__deleted":false,"email":"b","id":1,"n":10}`},
		},
		{
			name:    "a sum beside such a minimum",
			options: decode.Options{Aggregate: map[string]string{"n": "sum", "email": "min"}},
			records: lines{one, event(idKey(1), "u", user(1, "a", 10), user(1, "b", 7))},
			live:    lines{user(1, "a", 7)},
		},
		{
			name: "a whole old row of zeros", options: sum,
			records: lines{insert(1, "", 0), event(idKey(1), "u", user(1, "", 0), user(1, "", 5))},
			live:    lines{user(1, "", 5)},
		},
		{
			name: "a row that had no key is counted when it gets one", options: sumByEmail,
			records: lines{
				one, event(idKey(2), "c", "null", keyless), event(idKey(2), "u", keyless, user(2, "a", 5)),
			},
			live: lines{user(2, "a", 15)}, rejected: lines{"key names it"},
		},
		{
			name: "a row that loses its key", options: sumByEmail,
			records: lines{one, two, event(idKey(2), "u", user(2, "a", 5), keyless)},
			live:    lines{user(2, "a", 15)}, refused: "moves a row to another key",
		},
		{
			name: "a delete of a key's only row", options: sum,
			records: lines{one, event(idKey(1), "d", user(1, "", 0), "null"), idKey(1) + " => -", insert(1, "a", 2)},
			live:    lines{user(1, "a", 2)},
		},
		{
			name:    "a delete from a shared key",
			options: sumByEmail,
			records: lines{
				one,
				two,
				event(idKey(1), "d", user(1, "a", 10), "null"),
			},
			live:    lines{user(2, "a", 15)},
			refused: deleted,
		},
		{
			name: "a delete from a shared record key", options: sum,
			records: lines{one, insert(1, "a", 5), event(idKey(1), "d", user(1, "a", 5), "null")},
			live:    lines{user(1, "a", 15)}, refused: deleted,
		},
		{
			name: "a row is read again", options: sum,
			records: lines{snapshotRead(1, "a", 1, "true"), snapshotRead(1, "a", 1, "true")},
			live:    lines{user(1, "a", 1)}, refused: readAgain,
		},
		{
			name: "a later snapshot of a row that was not counted", options: sumByEmail,
			records: lines{one, snapshotRead(2, "b", 5, "incremental")}, live: lines{user(1, "a", 10), user(2, "b", 5)},
		},
		{
			name:    "a snapshot after inserts",
			options: sumByEmail,
			records: lines{
				one,
				two,
				snapshotRead(1, "a", 10, "incremental"),
			},
			live:    lines{user(2, "a", 15)},
			refused: readAgain,
		},
		{
			name:    "a snapshot starts over",
			options: sumByEmail,
			records: lines{
				snapshotRead(1, "a", 1, "first"),
				snapshotRead(2, "a", 2, "true"),
				snapshotRead(1, "a", 1, "first"),
			},
			live:    lines{user(2, "a", 3)},
			refused: readAgain,
		},
		{
			name: "a flattened event without an op", options: sum,
			records: lines{flat(1, "a", 1, `"__deleted":false`), flat(1, "b", 1, `"__deleted":false`)},
			live:    lines{`{"__deleted":false,"email":"a","id":1,"n":1}`}, refused: "may update a row",
		},
		{
			name: "a MongoDB patch", options: sum,
			records: lines{document(`1`, "c", `{"_id":1,"n":1}`, "null"), patch(`1`, `{"other":1}`, "")},
			live:    lines{`{"_id":1,"n":1}`}, refused: counted,
		},
		{
			name: "last_non_null counts nothing", options: aggregating("last_non_null"),
			records: lines{one, update(1, "b", 10)}, live: lines{user(1, "b", 10)},
		},
	})
}

// Whatever a source does, the table equals it up to the record that it stops before.
func TestChangeEventsGiveTheSourceOrStop(t *testing.T) {
	aggregates := map[string]func(a, b int) int{
		"sum": func(a, b int) int { return a + b }, "min": func(a, b int) int { return min(a, b) },
		"max": func(a, b int) int { return max(a, b) },
	}
	type sourceRow struct {
		email string
		n     int
	}
	applied := 0
	for seed := range uint64(600) {
		random := rand.New(rand.NewPCG(seed, 0))
		how, whole := []string{"sum", "min", "max"}[seed%3], seed%2 == 0
		m, source := newModel(t, aggregating(how, "email")), map[int]sourceRow{}
		for step := 0; step < 30 && m.refused == nil; step++ {
			id, next := 1+random.IntN(8), sourceRow{[]string{"", "a", "b"}[random.IntN(3)], random.IntN(7) - 3}
			old, exists := source[id]
			before := user(id, old.email, old.n)
			switch {
			case !exists:
				source[id] = next
				m.feed(records(insert(id, next.email, next.n)))
			case random.IntN(20) == 0:
				delete(source, id)
				if !whole {
					before = user(id, "", 0)
				}
				m.feed(records(event(idKey(id), "d", before, "null")))
			default:
				if random.IntN(20) > 0 {
					next.email = old.email
				}
				source[id] = next
				if !whole {
					before = "null"
				}
				m.feed(records(event(idKey(id), "u", before, user(id, next.email, next.n))))
				if m.refused == nil {
					applied++
				}
			}
			totals := map[string]int{}
			for _, row := range source {
				if total, ok := totals[row.email]; ok {
					row.n = aggregates[how](total, row.n)
				}
				totals[row.email] = row.n
			}
			var got, want []string
			for email, total := range totals {
				want = append(want, fmt.Sprint(email, "=", total))
			}
			for _, s := range m.live {
				got = append(got, fmt.Sprint(string(m.row(s).Field("email")[0].Bytes), "=", m.row(s).Field("n")[0].Int))
			}
			slices.Sort(got)
			slices.Sort(want)
			if m.refused == nil && !slices.Equal(got, want) {
				t.Fatalf("seed %d, step %d: the table has %q, and its source %q", seed, step, got, want)
			}
		}
	}
	if applied < 500 {
		t.Errorf("only %d updates were applied", applied)
	}
}
