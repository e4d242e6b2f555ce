package verify_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/feed/verify"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

func topicOf(values ...string) (records []column.Record) {
	for offset, value := range values {
		records = append(records, column.Record{Offset: int64(offset), Value: []byte(value)})
	}
	return records
}

// store returns a table of the records, which says that it was built by the rules.
func store(t *testing.T, options decode.Options, rules int, records []column.Record) *table.Table {
	tables, err := table.OpenStore(disk.OS{}, t.TempDir(), time.Now)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, tables.Close()) })
	stored, err := tables.Create("t", table.Options{Key: options.Key, History: time.Hour, MaxSnapshots: 10},
		table.Progress{Source: "t", Positions: make([]table.Position, 1)})
	require.NoError(t, err)
	w, err := stored.NewWriter(t.Context(), memory.Budgets{})
	require.NoError(t, err)
	defer w.Close()
	decoder, err := decode.New(options)
	require.NoError(t, err)
	for len(records) > 0 {
		result, err := decoder.Decode(t.Context(), decode.State{Schema: w.Schema(), Decoding: w.Decoding()}, records, nil)
		require.NoError(t, err)
		result.State.Decoding.Rules = rules
		require.NoError(t, w.Append(t.Context(), result.Batch, result.State.Decoding))
		records = records[result.Consumed():]
	}
	require.NoError(t, w.Commit())
	return stored
}

func verdictOn(t *testing.T, stored *table.Table, options decode.Options, topic []column.Record) status.Verdict {
	options.Replay = true
	decoder, err := decode.New(options)
	require.NoError(t, err)
	lease := stored.LeaseHead()
	defer lease.Release()
	verdict, err := verify.Run(t.Context(), verify.Job{
		Lease: lease, Decoder: decoder,
		Records: func(yield func([]column.Record, error) bool) { yield(topic, nil) },
		Kept:    func(int32, int64) bool { return true },
	})
	require.NoError(t, err)
	return verdict
}

// A limit on a record's size stands for the version that could not read the long ones.
func TestRejectsThatCanNowBeRead(t *testing.T) {
	topic := topicOf(`{"id":1,"n":1}`, `{"id":1,"n":"text"}`+"\n"+`{"id":2,"n":2}`, `{"id":3,"n":3}`, `{"id":`,
		`{"id":3,"n":NaN,"new":true}`)
	for _, now := range []decode.Options{{}, {Key: []string{"id"}}} {
		earlier := now
		earlier.MaxRecordBytes = 20

		old := store(t, earlier, 0, topic)
		verdict := verdictOn(t, old, now, topic)
		require.Empty(t, verdict.Examples)
		require.EqualValues(t, 2, verdict.ReadableRejects)
		require.EqualValues(t, 3, verdict.Compared)

		verdict = verdictOn(t, old, now, append(topic[:1:1], topic[2:]...))
		require.Equal(t, []string{"the row from offset 1 of partition 0 has no record in Kafka that gives it"},
			verdict.Examples)

		verdict = verdictOn(t, store(t, earlier, schema.CurrentRules, topic), now, topic)
		require.EqualValues(t, 2, verdict.Differences)
		require.Contains(t, verdict.Examples[0], "was rejected, but can now be read")
	}
}

func TestEachRowOfARecordIsCompared(t *testing.T) {
	const (
		source = `"source":{"connector":"mysql","db":"shop","table":"a"}}` + "\n"
		events = `{"op":"d","before":{"id":1},` + source + `{"op":"c","after":{"id":2},` + source
	)
	options := decode.Options{Mode: schema.Append}
	topic := topicOf(events+events, "{\"id\":3}\n{\"id\":4}")
	topic[0].Key = []byte("k")
	stored := store(t, options, schema.CurrentRules, topic)
	require.Empty(t, verdictOn(t, stored, options, topic).Examples)
	for value, want := range map[string]string{
		"{\"id\":3}\n{\"id\":5}":             "is not what that record holds",
		"{\"id\":3}":                         "has no record in Kafka that gives it",
		"{\"id\":3}\n{\"id\":4}\n{\"id\":4}": "has no row",
	} {
		topic[1].Value = []byte(value)
		examples := verdictOn(t, stored, options, topic).Examples
		require.Len(t, examples, 1, value)
		require.Contains(t, examples[0], want)
	}
}
