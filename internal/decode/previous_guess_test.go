package decode_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
)

// A decoder guesses only for long lists of records, so one that is given a record at a time never does.
func TestGuessingAtPreviousRowsChangesNoResult(t *testing.T) {
	for name, o := range map[string]decode.Options{
		"placeholders":           {},
		"merged":                 {Merge: "partial"},
		"keyed by other columns": {Key: []string{"other"}},
		"ordered":                {OrderBy: "n"},
	} {
		t.Run(name, func(t *testing.T) {
			random := rand.New(rand.NewPCG(1, 2))
			var all []string
			for n := range 1000 {
				id, s, u := random.IntN(60), toast, `"u"`
				switch chance := random.IntN(200); {
				case n < 60 || chance < 20:
					s = fmt.Sprintf(`"s%d"`, n)
				case chance < 23:
					all = append(all, "bad")
				case chance < 25 && n > 500:
					u = toast // which no batch before has needed
				}
				all = append(all, row("c", id, fmt.Sprintf(`"other":%d,"n":%d,"s":%s,"u":%s`, id+100, n, s, u)))
			}
			single, batched := newModel(t, o), newModel(t, o)
			for one := range slices.Chunk(records(all...), 1) {
				single.batchLengths(one, single.previous)
			}
			for some := range slices.Chunk(records(all...), 50) {
				batched.batchLengths(some, batched.previous)
			}
			require.Equal(t, single.outcome(), batched.outcome())
		})
	}
}

func TestAWrongGuessEndsTheBatch(t *testing.T) {
	m := newModel(t, decode.Options{})
	m.feed(records(row("c", 1, `"s":"a","t":"b"`)))
	usual := slices.Repeat(lines{row("u", 1, `"s":`+toast+`,"t":"b"`)}, 20)
	require.Equal(t, []int{20}, m.batchLengths(records(usual...), m.previous))
	mixed := slices.Concat(usual, lines{row("u", 1, `"s":"c","t":`+toast)}, usual)
	require.Equal(t, []int{20, 21}, m.batchLengths(records(mixed...), m.previous))
	require.Equal(t, [][]string{{"s"}, {"s"}, {"s", "t"}}, m.lookups)
	scenario{live: lines{`{"id":1,"s":"c","t":"b"}`}}.check(t, m)
}
