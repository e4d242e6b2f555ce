package test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/internal/status"
)

// postgresEvent returns a change event of the row with the id.
func postgresEvent(topic string, id int, op, before, after string) *kgo.Record {
	return record(topic, fmt.Sprintf(`{"id":%d}`, id), fmt.Sprintf(
		`{"before":%s,"after":%s,"source":{"connector":"postgresql","version":"3.2.0.Final"},"op":%q}`,
		before,
		after,
		op,
	))
}

func account(id int, email string, amount int) string {
	return fmt.Sprintf(`{"id":%d,"email":%q,"amount":%d}`, id, email, amount)
}

func TestSettingsThatChangeEventsCannotCarryPauseTheTable(t *testing.T) {
	t.Parallel()
	const ann, bob = "ann@example.com", "bob@example.com"
	cases := map[string]struct {
		op, before, after string
		reason            string
	}{
		"renamed": {"u", "null", account(1, "new@example.com", 10), "an old row could be left behind"},
		"deleted": {"d", account(1, "", 0), "null", "its row cannot be found"},
		"summed":  {"u", "null", account(1, "new@example.com", 10), "has counted this row already"},
	}
	const config = `tables: {renamed: {key: [email]}, deleted: {key: [email]}, summed: {aggregate: {amount: sum}}}`
	b := newBroker(t)
	for topic := range cases {
		b.topic(topic, 1, nil)
		b.produce(
			postgresEvent(topic, 1, "c", "null", account(1, ann, 10)),
			postgresEvent(topic, 2, "c", "null", account(2, bob, 5)),
		)
	}
	g := newGateway(t, b, config)
	for topic, c := range cases {
		require.Len(t, g.rows("live."+topic), 2)
		b.produce(
			postgresEvent(topic, 1, c.op, c.before, c.after),
			postgresEvent(topic, 3, "c", "null", account(3, "later", 1)),
		)
	}
	for range 2 {
		for topic, c := range cases {
			s := g.await(topic, status.Settings)
			require.Equal(t, status.Paused, s.State)
			require.Contains(t, s.Message, "offset 2 of partition 0")
			require.Contains(t, s.Message, c.reason)
			loaded := g.load("live." + topic)
			require.True(t, stale(loaded))
			requireColumns(t, g.scan(loaded), "email amount", `["`+ann+`",10]`, `["`+bob+`",5]`)
		}
		_, code := g.run("status", "--check")
		require.NotZero(t, code)
		g.kill()
		g.start()
	}
	require.NotContains(t, g.log(), "example.com")
	out, _ := run(t, "preview", "deleted", "--brokers", b.address(), "--config", tempFile(t, config))
	require.Contains(t, out, cases["deleted"].reason)

	// The way out that the reasons give.
	g.stop()
	g.configure("")
	g.start()
	for topic := range cases {
		g.mustRun("rebuild", topic, "--wait")
	}
	requireColumns(t, g.rows("live.deleted"), "id", `[2]`, `[3]`)
	requireColumns(t, g.rows("live.summed"), "id amount", `[1,10]`, `[2,5]`, `[3,1]`)
	require.Contains(t, values(g.rows("live.renamed"), "email"), "new@example.com")
}

func TestChangeEventsThatKeyAndAggregateCanCarry(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	for _, topic := range []string{"steady", "summed"} {
		b.topic(topic, 1, nil)
		b.produce(
			postgresEvent(topic, 1, "r", "null", account(1, "a", 10)),
			postgresEvent(topic, 2, "c", "null", account(2, "b", 5)),
		)
	}
	b.produce(postgresEvent("summed", 3, "c", "null", account(3, "a", 1)))
	g := newGateway(t, b, `{mask_key: sixteen bytes or more, tables: {
		steady: {key: [email], mask: {id: hash}}, summed: {key: [email], aggregate: {amount: sum}}}}`)
	require.Len(t, g.rows("live.steady"), 2)
	require.Len(t, g.rows("live.summed"), 2)
	g.kill() // The previous rows must now come from files.
	g.start()
	b.produce(
		postgresEvent("steady", 1, "u", "null", account(1, "a", 11)),
		postgresEvent("summed", 1, "u", account(1, "a", 10), account(1, "a", 10)),
		postgresEvent("summed", 1, "u", account(1, "a", 10), account(1, "a", 7)))
	requireColumns(t, g.rows("live.steady"), "email amount", `["a",11]`, `["b",5]`)
	requireColumns(t, g.rows("live.summed"), "email amount", `["a",8]`, `["b",5]`)
	g.mustRun("verify", "steady")
	g.mustRun("verify", "summed")
}
