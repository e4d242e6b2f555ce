package test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/frazil-io/frazil/internal/read/inspect"
	"github.com/frazil-io/frazil/internal/status"
)

func maxwellKey(table string, id int) string {
	return fmt.Sprintf(`{"database":"toys","table":%q,"pk.id":%d}`, table, id)
}

// maxwellEvent returns a record of topic t. more follows the row, whose n is given.
func maxwellEvent(table, kind string, id, n int, more string) *kgo.Record {
	return record("t", maxwellKey(table, id), fmt.Sprintf(
		`{"database":"toys","table":%q,"type":%q,"ts":1767225600,"xid":7,"data":{"ID":%d,"n":%d}%s}`,
		table, kind, id, n, more))
}

func TestAnEnvelopeIsShownAndOutlastsARestart(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.produce(
		record("t", maxwellKey("kites", 9), ""), maxwellEvent("kites", "insert", 1, 1, ""),
		maxwellEvent("kites", "insert", 2, 2, ""), maxwellEvent("kites", "insert", 3, 3, ""),
	)
	g := newGateway(t, b, "")
	requireRows(g, "1", "2", "3")
	require.Equal(t, []string{`{"ID":2,"n":2}`}, g.lookup("t", "2"))
	require.Equal(t, "maxwell", g.status("t").Envelope)
	require.Equal(t, "maxwell", inspection[inspect.Schema](g, http.StatusOK, "schema", "", "").Envelope)
	out, _ := run(t, "preview", "t", "--brokers", b.address())
	require.Contains(t, out, "json, Maxwell events")

	g.kill()
	b.produce(
		record("t", maxwellKey("kites", 1), ""), maxwellEvent("kites", "update", 4, 4, `,"old":{"ID":2,"n":2}`),
		maxwellEvent("tops", "insert", 3, 5, ""), maxwellEvent("tops", "insert", 4, 6, ""),
		record("t", maxwellKey("tops", 4), ""),
	)
	g.start()
	requireRows(g, "3", "4", "5")
	g.mustRun("verify", "t")

	b.produce(record("t", `{"database":"toys","table":"kites"}`,
		`{"type":"table-drop","database":"toys","table":"kites","ts":1767225600000,"sql":"drop table kites"}`))
	requireRows(g, "3", "4", "5")
	g.stop()
	g.start()
	b.produce(record("t", `{"database":"toys","table":"kites"}`,
		`{"type":"table-create","database":"toys","table":"kites","ts":1767225600000,"sql":"create table kites (ID int)"}`))
	requireRows(g, "5")
	g.mustRun("verify", "t")
	require.Empty(t, g.rows("rejected.t"))

	g.stop()
	g.configure("tables: {t: {envelope: none}}")
	g.start()
	require.Contains(t, g.await("t", status.Settings).Message, "the table was built from Maxwell events")
}

func TestVerifyTakesATombstoneThatCameBeforeAnyValue(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.produce(record("t", `{"payload":{"id":9}}`, ""), record("t", `{"payload":{"id":1}}`, `{"n":1}`))
	g := newGateway(t, b, "")
	requireRows(g, "1")
	g.mustRun("verify", "t")
}
