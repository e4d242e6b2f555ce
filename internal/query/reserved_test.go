//go:build cgo

package query

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestATableKeepsItsNameWhenTheCatalogGainsIt(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, Options{})
	require.Equal(t, "0", r.query("SELECT count(*) FROM pg_stats"))
	for _, name := range []string{"pg_stats", "pg_class"} {
		r.create(name)
		r.commit(name, `1 {"n": 7}`)
	}
	require.Equal(t, "1", r.query("SELECT count(*) FROM pg_stats"))
	require.Equal(t, "7", r.query("SELECT n FROM pg_stats WHERE _kafka_key = '1'"))
	require.Equal(t, "8,7", r.query("SELECT count(*), max(n) FROM pg_class, pg_stats"))
	require.Equal(t, "7", r.query("SELECT n FROM live.pg_class"))
}
