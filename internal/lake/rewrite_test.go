package lake_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/demo/reader"
	"github.com/frazil-io/frazil/internal/table"
)

// A widening copies only the chunks with a value in its column. The others leave
// and come back in one commit, and the cold tables must still have each of their rows once.
func TestColdTablesKeepTheChunksThatARewriteLeavesAlone(t *testing.T) {
	for _, seed := range []uint64{0, 2, 4} { // one for each format
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			s := newSimulation(t, seed, table.Log)
			addAndRoll := func(value string) {
				n := len(s.records)
				s.records = append(s.records, column.Record{
					Key: []byte("k1"), Offset: int64(n), Value: fmt.Appendf(nil, `{"n": %d, "wide": %s}`, n, value),
				})
				s.commitRecords()
				s.roll()
			}
			s.work()
			addAndRoll("1")
			before := s.table.Head()
			addAndRoll(`"text"`)
			head := s.table.Head()
			require.Greater(t, head.LogStart, before.ID, "there was no rewrite")
			require.True(t, slices.ContainsFunc(head.Lists[table.Log].Parts, func(p table.Part) bool {
				return p.ID == before.Lists[table.Log].Parts[0].ID
			}), "no chunk was left alone")

			require.EqualValues(t, len(s.records), s.checkCold())
			log := s.load("log")
			s.checkChanges(log.Metadata(), log.CurrentSnapshot())
			rows, err := reader.Rows(t.Context(), log)
			require.NoError(t, err)
			require.Len(t, rows, int(head.Totals[table.Log].Rows))
			var wide []any
			for _, row := range rows {
				if row["wide"] != nil {
					wide = append(wide, row["wide"])
				}
			}
			require.ElementsMatch(t, []any{"1", "text"}, wide)
		})
	}
}
