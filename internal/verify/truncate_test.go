package verify_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/tabletest"
	"github.com/frazil-io/frazil/internal/verify"
)

// insertsAndTruncate returns an insert into each of the source tables, and then a truncate of table a.
func insertsAndTruncate(tables ...string) (records []tabletest.Record) {
	const event = `{"after":%s,"op":%q,"source":{"connector":"mysql","db":"shop","table":%q}}`
	for id, table := range tables {
		row := fmt.Sprintf(`{"id":%d}`, id)
		records = append(records, tabletest.Record{Key: row, Value: fmt.Sprintf(event, row, "c", table)})
	}
	return append(records, tabletest.Record{Value: fmt.Sprintf(event, "null", "t", "a")})
}

func TestATruncateMustHaveClearedItsOwnSourceTableAlone(t *testing.T) {
	source := tabletest.New(t, decode.Options{})
	source.Commit(insertsAndTruncate("a", "b")...)
	stored, _ := source.Table(tabletest.Name)
	decoder, err := decode.New(decode.Options{Replay: true})
	require.NoError(t, err)

	differences := func(tables ...string) string {
		var topic []column.Record
		for offset, r := range insertsAndTruncate(tables...) {
			topic = append(topic, column.Record{Offset: int64(offset), Key: []byte(r.Key), Value: []byte(r.Value)})
		}
		verdict, err := verify.Run(t.Context(), verify.Job{
			Table: stored, Snapshot: stored.Head(), Decoder: decoder,
			Records: func(yield func([]column.Record, error) bool) { yield(topic, nil) },
			Kept:    func(int32, int64) bool { return true },
		})
		require.NoError(t, err)
		return strings.Join(verdict.Examples, "\n")
	}
	require.Empty(t, differences("a", "b"))
	require.Contains(t, differences("b", "b"), "offset 0 of partition 0 has no row, though no truncate covers it")
	require.Contains(t, differences("a", "a"), "offset 1 of partition 0 should have been cleared")
}
