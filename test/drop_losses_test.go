//go:build cgo

package test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

// The last record of each live row is still in Kafka, and yet a rebuild could not make these tables again.
func TestADropNeedsForceForAllThatKafkaMayLack(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	for _, topic := range []string{"rejects", "sums", "whole_sums", "masked_rejects"} {
		b.topic(topic, 1, nil)
	}
	b.topic("events", 1, compacted)
	for _, topic := range []string{"sums", "whole_sums", "events"} {
		b.produce(record(topic, "k", `{"n": 1}`), record(topic, "k", `{"n": 2}`))
	}
	for _, topic := range []string{"rejects", "masked_rejects"} {
		b.produce(record(topic, "k", "{"), record(topic, "k", "{"), record(topic, "k", `{"n": 1}`))
	}
	g := newGateway(t, b, `tables:
  "*sums": {mode: keyed, aggregate: {n: sum}}
  "*rejects": {format: json}
  masked_rejects: {mask: {n: drop}, mask_key: 0123456789abcdef}
  events: {mode: append}`)
	for _, name := range g.names() {
		require.NotEmpty(t, g.rows("live."+name))
	}
	for _, topic := range []string{"rejects", "sums", "masked_rejects"} {
		b.expire(topic, []int64{1})
	}

	for name, why := range map[string]string{
		"rejects": "1 of its 2 rejects", "sums": "merged from earlier records", "events": "log compaction",
	} {
		g.refuses(why, "drop", name)
		g.mustRun("drop", name, "--force")
	}
	g.mustRun("drop", "whole_sums", "masked_rejects")
	require.Empty(t, g.names())
}

func TestARenameOfATableThatHasSinceBeenDroppedFindsNoTable(t *testing.T) {
	t.Parallel()
	g := newGateway(t, twoTopics(t), "")
	g.mustRun("rename", "t", "u")
	g.mustRun("drop", "u")
	out, code := g.run("rename", "t", "u")
	require.NotZero(t, code)
	require.Contains(t, out, "no such table")
	require.NotContains(t, out, "goes on by itself")
}
