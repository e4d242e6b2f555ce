//go:build cgo

package test

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestSQLAndLookupsWarnOfAnIncompleteTableOnEveryNode(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	c.broker.alter("t0", "cleanup.policy", "compact,delete")
	c.broker.numbered("t0", 1, 3)
	require.NoError(t, c.broker.DeleteRecords("t0", 0, 1))
	c.add("")
	c.settle(c.add(""), 2)
	const warning = "table t0 is incomplete"
	for _, g := range c.all {
		out := g.mustRun("sql", "select count(*) from t0, t1")
		require.Contains(t, out, warning)
		require.NotContains(t, out, "t1 is incomplete")
		require.Contains(t, g.mustRun("get", "t0", "2"), warning)
	}
	c.all[0].mustRun("mark-complete", "t0")
	for _, g := range c.all {
		require.NotContains(t, g.mustRun("sql", "select count(*) from t0")+g.mustRun("get", "t0", "2"), warning)
	}
}
