package verify_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed/verify"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/tabletest"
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

// compare returns the differences between the source's table and a topic of the records.
func compare(t *testing.T, source *tabletest.Source, records []tabletest.Record) string {
	t.Helper()
	loaded, err := source.Load(t.Context(), tabletest.Name)
	require.NoError(t, err)
	defer loaded.Release()
	return compareLeased(t, loaded.Lease, records)
}

func compareLeased(t *testing.T, lease *table.Lease, records []tabletest.Record) string {
	t.Helper()
	decoder, err := decode.New(decode.Options{Replay: true})
	require.NoError(t, err)
	topic := make([]column.Record, len(records))
	for offset, r := range records {
		topic[offset] = column.Record{Offset: int64(offset), Key: []byte(r.Key)}
		if r.Value != "" {
			topic[offset].Value = []byte(r.Value)
		}
	}
	verdict, err := verify.Run(t.Context(), verify.Job{
		Lease: lease, Decoder: decoder,
		Records: func(yield func([]column.Record, error) bool) { yield(topic, nil) },
		Kept:    func(int32, int64) bool { return true },
	})
	require.NoError(t, err)
	return strings.Join(verdict.Examples, "\n")
}

func TestOnlyATombstoneBeforeTheFirstEventMayHaveAnotherKey(t *testing.T) {
	records := []tabletest.Record{{Key: `{"payload":{"id":9}}`}, insertsAndTruncate("a")[0], {Key: `{"id":7}`}}
	source := tabletest.New(t, decode.Options{})
	source.Commit(records...)
	require.Empty(t, compare(t, source, records))

	records[2].Key = `{"id":8}`
	require.Contains(t, compare(t, source, records), "offset 2 of partition 0 has no record in Kafka that gives it")
}

func TestATruncateMustHaveClearedItsOwnSourceTableAlone(t *testing.T) {
	source := tabletest.New(t, decode.Options{})
	source.Commit(insertsAndTruncate("a", "b")...)
	differences := func(tables ...string) string { return compare(t, source, insertsAndTruncate(tables...)) }
	require.Empty(t, differences("a", "b"))
	require.Contains(t, differences("b", "b"), "offset 0 of partition 0 has no row, though no truncate covers it")
	require.Contains(t, differences("a", "a"), "offset 1 of partition 0 should have been cleared")
}
