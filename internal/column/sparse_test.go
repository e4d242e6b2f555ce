package column_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

const wideFields = 200

// oneFieldEach returns n rows, of which each has the value in the next one of a wide table's fields.
func oneFieldEach(t *testing.T, n int, value string) []column.Value {
	rows := make([]column.Value, n)
	for i := range rows {
		rows[i] = parse(t, fmt.Sprintf(`{"c%d":%s}`, i%wideFields, value))
	}
	return rows
}

func TestSparseColumnsStaySparseWhenTheyAreWidened(t *testing.T) {
	rows := build(t, oneFieldEach(t, 4000, "7")...)
	cast, err := rows.Cast(widen(t, rows.Schema, oneFieldEach(t, wideFields, `"text"`)...))
	require.NoError(t, err)
	require.Less(t, cast.Bytes(), 2*rows.Bytes())
	for i := range cast.Len {
		require.Equal(t, fmt.Sprintf(`{"c%d":"7"}`, i%wideFields), string(cast.AppendRow(nil, i).AppendJSON(nil)))
	}
}

// The table becomes wide while it is built, and rows are taken back from within and between runs of nulls.
func TestSparseColumnsFollowTheModel(t *testing.T) {
	values := []string{`1`, `"a"`, `true`, `0.5`, `{}`, `99999999999999999999`, `[1]`, `{"x":1}`}
	for seed := range uint64(6) {
		random := rand.New(rand.NewPCG(seed, 0))
		s := widen(t, schema.New(), parse(t, `{"c0":1}`))
		b := column.NewBuilder(s, 100)
		var want []string
		for range 1500 {
			field := random.IntN(1 + random.IntN(wideFields))
			text := fmt.Sprintf(`{"c%d":%s}`, field, values[field%len(values)])
			if s.Find(fmt.Sprint("c", field)) < 0 {
				s = widen(t, s, parse(t, text))
				b.Extend(s)
			}
			add(t, b, parse(t, text))
			want = append(want, text)
			if random.IntN(60) == 0 {
				want = want[:len(want)-random.IntN(min(len(want), 40))]
				b.Truncate(len(want))
			}
		}
		rows := b.Finish()
		require.Greater(t, len(s.Fields), 128)
		dense := column.Rows{Schema: s, Len: rows.Len}
		for place, f := range s.Fields {
			dense.Columns = append(dense.Columns, column.Dense(f.Type, rows.Columns[place]))
		}
		require.Less(t, rows.Bytes(), dense.Bytes())
		require.GreaterOrEqual(t, rows.DenseBytes(), dense.Bytes())
		for i, text := range want {
			require.Equal(t, text, string(rows.AppendRow(nil, i).AppendJSON(nil)), "seed %d", seed)
			require.Equal(t, text, string(dense.AppendRow(nil, i).AppendJSON(nil)), "seed %d", seed)
		}
	}
}
