//go:build cgo

package test

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// A node that gets a table back still has the files that it derived from the table's earlier rows.
func TestPreviousRowsAndLookupsFollowATableAwayAndBack(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	const config = "tables: {t0: {merge: partial}}"
	c.add(config)
	c.add(config)
	c.settle(c.all[0], 2)
	owner, other := c.firstTablesOwner(c.all[0])
	update := func(via *gateway, value, want string) {
		t.Helper()
		c.broker.produce(record("t0", `{"id": 1}`, value))
		require.JSONEq(t, want, via.lookup("t0", "1")[0])
	}
	awaitRowStore := func(g *gateway) {
		t.Helper()
		eventually(t, "the row store is built", func() bool {
			files, _ := filepath.Glob(g.path("data", "tables", "t0", "*.rows"))
			return len(files) > 0
		})
	}
	c.broker.produce(record("t0", `{"id": 2}`, `{"a": 0}`)) // a row store has no file while its rows are all new
	update(other, `{"a": 1, "b": 1, "c": 1}`, `{"a":1,"b":1,"c":1,"id":1}`)
	awaitRowStore(owner)

	owner.stop()
	c.settle(other, 1)
	update(other, `{"b": 2}`, `{"a":1,"b":2,"c":1,"id":1}`)
	awaitRowStore(other)

	owner.start()
	c.settle(owner, 2)
	other.stop()
	c.settle(owner, 1)
	update(owner, `{"c": 3}`, `{"a":1,"b":2,"c":3,"id":1}`)
}
