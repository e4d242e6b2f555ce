package test

import (
	"os"
	"path"
	"testing"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/status"
)

// A roll reads the manifests of the roll before it, which here are those of the first release with a lake.
func TestAColdTableOfAnEarlierReleaseRollsOn(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLake(t)
	require.NoError(t, os.CopyFS(string(l), os.DirFS("testdata/lake1")))
	b.topic("t", 1, compacted)
	b.numbered("t", 7, 8)
	g := newGateway(t, b, "log_retention: 36500d\nmoved_from_cluster: unknown", l.flag())
	g.await("t", status.TopicRecreated)
	g.mustRun("rebuild", "t", "--force")
	requireRows(g, "7", "8")
	g.mustRun("roll", "t")

	cold := l.load(t, "live/t")
	require.ElementsMatch(t, []string{"7", "8"}, values(g.scan(cold), "n"))
	manifests, err := cold.CurrentSnapshot().Manifests(icebergio.LocalFS{})
	require.NoError(t, err)
	var deleted []string
	for _, m := range manifests {
		for entry, err := range m.Entries(icebergio.LocalFS{}, false) {
			require.NoError(t, err)
			if entry.Status() == iceberg.EntryStatusDELETED {
				deleted = append(deleted, path.Base(entry.DataFile().FilePath()))
			}
		}
	}
	require.Contains(t, deleted, "frazil-8e4a4d24-4-41a95136.parquet")
}
