package test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/internal/status"
)

// fields is a row in which a null is a nil. An absent field has no entry.
type fields map[string]*int

// mergeRules has each rule's settings, and what it makes of a key's row and its next record.
var mergeRules = map[string]struct {
	settings string
	merge    func(row, next fields) fields
}{
	"last":  {"merge: last", func(_, next fields) fields { return next }},
	"first": {"merge: First", func(row, _ fields) fields { return row }},
	"partial": {"merge: partial", func(row, next fields) fields {
		maps.Copy(row, next)
		return row
	}},
	"aggregate": {"aggregate: {a: sum, b: MIN, c: max, d: last non-null}", func(row, next fields) fields {
		for name, f := range map[string]func(x, y int) int{
			"a": func(x, y int) int { return x + y }, "b": func(x, y int) int { return min(x, y) },
			"c": func(x, y int) int { return max(x, y) }, "d": func(_, y int) int { return y },
		} {
			if next[name] == nil {
				next[name] = row[name]
			} else if row[name] != nil {
				next[name] = new(f(*row[name], *next[name]))
			}
		}
		return next
	}},
}

func TestMergeRulesAgainstAModel(t *testing.T) {
	for name, rule := range mergeRules {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b, random, model := newBroker(t), rand.New(rand.NewPCG(1, 2)), map[string]fields{}
			b.topic("t", 2, nil)
			g := newGateway(t, b, "tables: {t: {mode: keyed, "+rule.settings+"}}")
			stream := g.mirror("t", "")
			for step := range 30 {
				var records []*kgo.Record
				for range random.IntN(60) {
					k := random.IntN(12)
					key, next := fmt.Sprint("k", k), randomFields(random)
					value, _ := json.Marshal(next)
					switch row, ok := model[key]; {
					case random.IntN(15) == 0:
						value = nil
						delete(model, key)
					case ok:
						model[key] = rule.merge(row, next)
					default:
						model[key] = next
					}
					records = append(records, &kgo.Record{Topic: "t", Key: []byte(key), Value: value, Partition: int32(k % 2)})
				}
				b.produce(records...)
				switch step % 10 {
				case 3, 4:
					g.kill() // with records that were accepted, and not committed
					g.start()
				case 8:
					g.mustRun("rebuild", "t", "--wait")
				}
				checkMerged(t, g, stream, model)
			}
			g.mustRun("verify", "t")
		})
	}
}

func randomFields(random *rand.Rand) fields {
	row := fields{"n": new(random.IntN(100))}
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		switch random.IntN(4) {
		case 0:
		case 1:
			row[name] = nil
		default:
			row[name] = new(random.IntN(2001) - 1000)
		}
	}
	return row
}

func checkMerged(t *testing.T, g *gateway, stream *mirror, model map[string]fields) {
	t.Helper()
	values := func(row fields) fields {
		row = maps.Clone(row)
		maps.DeleteFunc(row, func(_ string, v *int) bool { return v == nil })
		return row
	}
	parse := func(text []byte) (row fields) {
		require.NoError(t, json.Unmarshal(text, &row))
		return values(row)
	}
	stream.catchUp()
	require.ElementsMatch(t, slices.Collect(maps.Keys(model)), slices.Collect(maps.Keys(stream.rows)))
	require.Len(t, g.rows("live.t"), len(model))
	for key, row := range model {
		require.Equal(t, values(row), parse([]byte(g.lookup("t", `"`+key+`"`)[0])), key)
		require.Equal(t, values(row), parse(stream.rows[key].Row), key)
	}
}

func TestAggregatesAreExactOrRefuse(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 2, nil)
	late := record("t", "k", `{"money": "0.20", "n": 1, "s": "b", "note": null}`)
	late.Partition, late.Timestamp = 1, late.Timestamp.AddDate(2000, 0, 0)
	b.produce(record("t", "k", `{"money": "0.10", "n": 9223372036854775806, "s": "a", "note": "kept"}`))
	const settings = `tables: {t: {columns: {money: "decimal(4,2)"}, aggregate: {money: sum, n: sum, s: max, "*": last_non_null}}}`
	g := newGateway(t, b, settings)
	g.lookup("t", `"k"`)
	b.produce(late, record("t", "other", `{"n": "one"}`))
	g.lookup("t", `"k"`)
	b.produce(record("t", "k", `{"n": 1}`), record("t", "k", `{"money": "99.99"}`))
	require.Equal(t, []string{`{"money":0.3,"n":9223372036854775807,"s":"b","note":"kept"}`}, g.lookup("t", `"k"`))
	reasons := fmt.Sprint(values(g.rows("rejected.t"), "reason"))
	require.Contains(t, reasons, "of type string")
	require.Contains(t, reasons, "too large")
	require.EqualValues(t, 3, g.status("t").Rejects)

	g.stop()
	g.configure(`tables: {t: {columns: {money: "decimal(4,2)"}}}`)
	g.start()
	require.Contains(t, g.await("t", status.Settings).Message, "merge: it is last, but was")
}
