//go:build cgo

package query

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// modelRow holds a row's columns as numbers. One that is null is missing.
type modelRow map[string]float64

// literals says how each column writes a number: in a record, and in SQL.
// Each keeps the order of the numbers, which are whole and from 0 to 999.
var literals = map[string]struct{ record, literal func(n int) any }{
	"rising":   {asNumber, asNumber},
	"shuffled": {asNumber, func(n int) any { return fmt.Sprintf("'%d'", n) }},
	"late":     {asNumber, asNumber}, // the first chunks lack it
	"fraction": {func(n int) any { return float64(n) + 0.5 }, func(n int) any { return fmt.Sprintf("%d.5", n) }},
	"text": { // longer than a chunk's bounds are
		func(n int) any { return fmt.Sprintf("%02d%s%d", n/10, strings.Repeat("é", 40), n%10) },
		func(n int) any { return fmt.Sprintf("'%02d%s%d'", n/10, strings.Repeat("é", 40), n%10) },
	},
}

func asNumber(n int) any { return n }

// predicate is a condition as SQL, and the same for the model. There it is 1, 0, or a half for null.
type predicate struct {
	sql   string
	truth func(modelRow) float64
}

func randomPredicate(random *rand.Rand, depth int) predicate {
	if depth > 0 && random.IntN(2) == 0 {
		a, b := randomPredicate(random, depth-1), randomPredicate(random, depth-1)
		switch random.IntN(5) {
		case 0:
			return predicate{"NOT (" + a.sql + ")", func(r modelRow) float64 { return 1 - a.truth(r) }}
		case 1:
			sql := "(" + a.sql + " OR " + b.sql + ")"
			return predicate{sql, func(r modelRow) float64 { return max(a.truth(r), b.truth(r)) }}
		default:
			return predicate{a.sql + " AND " + b.sql, func(r modelRow) float64 { return min(a.truth(r), b.truth(r)) }}
		}
	}
	names := slices.Sorted(maps.Keys(literals))
	name := names[random.IntN(len(names))]
	// Half of the constants are at the edge of a chunk.
	x, y := float64(random.IntN(400)), float64(random.IntN(400))
	if random.IntN(2) == 0 {
		x = float64(50*(1+random.IntN(7)) - random.IntN(2))
	}
	forms := []struct {
		sql   string
		holds func(v float64) bool
	}{
		{"@ = $x", func(v float64) bool { return v == x }},
		{"$x = t.@", func(v float64) bool { return v == x }},
		{"@ <> $x", func(v float64) bool { return v != x }},
		{"@ < $x", func(v float64) bool { return v < x }},
		{"@ <= $x", func(v float64) bool { return v <= x }},
		{"$x <= @", func(v float64) bool { return v >= x }},
		{"$x < @", func(v float64) bool { return v > x }},
		{"@ IN ($x, $y)", func(v float64) bool { return v == x || v == y }},
		{"@ NOT IN ($x, $y)", func(v float64) bool { return v != x && v != y }},
		{"@ BETWEEN $x AND $y", func(v float64) bool { return x <= v && v <= y }},
		{"@ NOT BETWEEN $x AND $y", func(v float64) bool { return v < x || y < v }},
	}
	form, literal := forms[random.IntN(len(forms))], literals[name].literal
	placeholders := strings.NewReplacer("@", name, "$x", fmt.Sprint(literal(int(x))), "$y", fmt.Sprint(literal(int(y))))
	return predicate{placeholders.Replace(form.sql), func(r modelRow) float64 {
		v, ok := r[name]
		switch {
		case !ok:
			return 0.5
		case form.holds(v):
			return 1
		default:
			return 0
		}
	}}
}

// fillModel commits eight chunks, with nulls, updates and deletes, and returns the live rows by key.
func fillModel(r *rig, random *rand.Rand) map[int]modelRow {
	live := map[int]modelRow{}
	for first := 0; first < 400; first += 50 {
		var records []string
		for n := first; n < first+50; n++ {
			key, row, record := n, modelRow{}, map[string]any{}
			if random.IntN(8) == 0 {
				key = random.IntN(n + 1)
			}
			for _, name := range slices.Sorted(maps.Keys(literals)) {
				value := n
				if name == "shuffled" {
					value = random.IntN(400)
				}
				if (name != "late" || n >= 150) && random.IntN(10) > 0 {
					row[name], record[name] = float64(value), literals[name].record(value)
				}
			}
			record["id"] = key
			text, _ := json.Marshal(record)
			records, live[key] = append(records, fmt.Sprintf("%d %s", key, text)), row
		}
		gone := random.IntN(first + 50)
		delete(live, gone)
		r.commit("t", append(records, fmt.Sprint(gone))...)
	}
	return live
}

func TestPruningAgreesWithAModel(t *testing.T) {
	t.Parallel()
	for seed, place := range []string{"local", "in the lake", "linked"} {
		t.Run(place, func(t *testing.T) {
			r, random := newRig(t, 0, Options{LinkChunks: place == "linked"}), rand.New(rand.NewPCG(uint64(seed), 7))
			r.create("t", "shuffled", "text")
			live := fillModel(r, random)
			if place != "local" {
				r.roll()
			}
			pruned := 0
			for range 60 {
				p := randomPredicate(random, 2)
				var want []string
				for _, key := range slices.Sorted(maps.Keys(live)) {
					if p.truth(live[key]) == 1 {
						want = append(want, fmt.Sprint(key))
					}
				}
				require.Equal(t, strings.Join(want, " "), r.scan("SELECT id FROM t WHERE "+p.sql+" ORDER BY id"), p.sql)
				if r.chunksGiven.Load() < 8 {
					pruned++
				}
			}
			require.Greater(t, pruned, 15)
		})
	}
}

func TestWhichConditionsSkipChunks(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, Options{})
	r.create("t", "code")
	r.create("other")
	r.commit("other", `1 {"n": 1}`, `2 {"n": 25}`)
	for _, n := range []int{0, 10, 20} {
		r.commit("t", fmt.Sprintf(`%d {"n": %[1]d, "code": "a%[1]d"}`, n+1),
			fmt.Sprintf(`%d {"n": %[1]d, "code": "z%[1]d"}`, n+9))
	}
	for _, c := range []struct {
		from   string
		chunks int64
		rows   int
	}{
		{"t WHERE n = 11", 1, 1},
		{"t WHERE N = 5 + 6", 1, 1},
		{"t WHERE n = $1", 1, 1},
		{"t WHERE n = '11'::BIGINT", 1, 1},
		{"t WHERE n = 10", 0, 0},
		{"t WHERE n = 11 OR n = 1", 2, 2},
		{"t WHERE code = 'z19'", 1, 1}, // only a bloom filter can tell
		{"t WHERE code = lower('M')", 0, 0},
		{"t WHERE _kafka_timestamp > now() - INTERVAL 1 DAY", 0, 0},
		{"t x WHERE x.n > 20", 1, 2},
		{"other o JOIN t ON true WHERE t.n = 11", 1, 2},
		{"other o LEFT JOIN t ON o.n = t.n WHERE t.n = 1", 1, 1},
		{"t a, t b WHERE a.n = 1 AND b.n = 29", 2, 1},

		// None of these may skip anything.
		{"t WHERE n = 11 OR code = 'a1'", 3, 2},
		{"t WHERE n > 10.5", 3, 4},
		{"t WHERE n = NULL", 3, 0},
		{"t WHERE n < 100 + random()", 3, 6},
		{"t WHERE code = 'A1' COLLATE nocase", 3, 1},
		{"t WHERE n = (SELECT 11)", 3, 1},
		{"t a, t b WHERE a.n = 1", 3, 6},
		{"other o JOIN t ON true WHERE o.n = 1", 3, 6},
		{"other FULL JOIN t USING (n) WHERE n = 25", 3, 1},
		{"other o ASOF JOIN t ON o.n >= t.n WHERE t.n = 11", 3, 0},
		{"other o POSITIONAL JOIN t WHERE t.n = 11", 3, 1},
		{"t x(m) WHERE m = 11", 3, 1},
		{"(SELECT n + 10 AS n FROM t) t WHERE n = 11", 3, 1},
		{"(FROM t ORDER BY n LIMIT 2) t WHERE n = 11", 3, 0},
	} {
		rows := r.scan("SELECT count(*) FROM "+c.from, NumberParam("11"))
		require.Equal(t, fmt.Sprint(c.rows), rows, c.from)
		require.Equal(t, c.chunks, r.chunksGiven.Load(), c.from)
	}
}
