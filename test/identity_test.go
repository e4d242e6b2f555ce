package test

import (
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kversion"

	"github.com/frazil-io/frazil/internal/status"
)

// twoClusters returns a gateway that has rolled the tables t and only_here of
// cluster "first" to a lake, and cluster "second", which has a topic t too.
func twoClusters(t *testing.T) (g *gateway, first, second *broker, l lakeDir) {
	first, second, l = newBroker(t, kfake.ClusterID("first")), newBroker(t, kfake.ClusterID("second")), newLake(t)
	first.topic("t", 1, compacted)
	first.topic("only_here", 1, compacted)
	second.topic("t", 1, compacted)
	first.numbered("t", 1, 2)
	second.numbered("t", 7, 9)
	g = newGateway(t, first, "", l.flag())
	g.mustRun("roll", "t", "only_here")
	return g, first, second, l
}

func TestAnotherClustersLakeIsLeftAlone(t *testing.T) {
	t.Parallel()
	g, first, second, l := twoClusters(t)
	before, _ := filesUnder(string(l))
	intruder := newGateway(t, second, "", l.flag())
	for _, name := range []string{"t", "only_here"} {
		s := intruder.await(name, status.OtherCluster)
		require.Equal(t, status.Paused, s.State)
		require.Contains(t, s.Message, "--moved-from-cluster=first")
		response, _ := intruder.get("/v1/namespaces/live/tables/" + name)
		require.Equal(t, http.StatusServiceUnavailable, response.StatusCode)
		for _, action := range [][]string{{"accept-gap", name}, {"rebuild", name, "--force"}, {"roll", name}} {
			_, code := intruder.run(action...)
			require.Equal(t, 1, code, action)
		}
	}
	after, _ := filesUnder(string(l))
	require.Equal(t, before, after)

	first.numbered("t", 3, 3)
	g.mustRun("roll", "t")
	require.Len(t, g.scan(l.load(t, "live/t")), 3)
}

func TestALakeIsNotClaimedUntilKafkaSaysWhoItIs(t *testing.T) {
	t.Parallel()
	_, _, second, l := twoClusters(t)
	before, _ := filesUnder(string(l))
	intruder := stoppedGateway(t, second, "", l.flag())
	second.Close()
	intruder.start()
	eventually(t, "the restore waits for Kafka", func() bool {
		s := intruder.status("t")
		return s.Cause == status.Kafka && len(s.Message) > len("cannot reach Kafka")
	})
	require.Contains(t, intruder.status("t").Message, "--moved-from-cluster=first")
	after, _ := filesUnder(string(l))
	require.Equal(t, before, after)

	// That setting also gets the rows back while there is no Kafka at all.
	intruder.stop()
	intruder.configure("moved_from_cluster: first")
	intruder.start()
	eventually(t, "the table is restored", func() bool { return intruder.status("t").Rows == 2 })
}

func TestMovingToAnotherCluster(t *testing.T) {
	t.Parallel()
	for _, withData := range []bool{false, true} {
		t.Run(fmt.Sprint("with the data directory: ", withData), func(t *testing.T) {
			t.Parallel()
			old, _, second, l := twoClusters(t)
			old.stop()
			g := stoppedGateway(t, second, "moved_from_cluster: first", l.flag())
			if withData {
				require.NoError(t, os.Rename(old.path("data"), g.path("data")))
				g.configure("")
			}
			g.start()
			g.await("t", status.OtherCluster)
			requirePaused(g, status.OtherCluster, "cluster first", "1", "2")
			require.Contains(t, g.await("only_here", status.OtherCluster).Message, "no topic only_here")
			g.mustRun("accept-gap", "t")
			requireRows(g, "1", "2", "7", "8", "9")
			g.mustRun("mark-complete", "t")
			g.mustRun("roll", "t")

			// The table is now the second cluster's.
			g.kill()
			require.NoError(t, os.RemoveAll(g.path("data")))
			g.configure("")
			g.start()
			requireRows(g, "1", "2", "7", "8", "9")
		})
	}
}

// A lake from before cluster ids were stored has only its topics' ids to go by.
func TestALakeWithoutAClusterIDGoesByItsTopicsID(t *testing.T) {
	t.Parallel()
	b, l := newBroker(t), newLake(t)
	require.NoError(t, os.CopyFS(string(l), os.DirFS("testdata/lake1")))
	b.topic("t", 1, compacted)
	g := newGateway(t, b, "log_retention: 36500d", l.flag())
	require.Contains(t, g.await("t", status.OtherCluster).Message, "--moved-from-cluster=unknown")
	g.stop()
	g.configure("log_retention: 36500d\nmoved_from_cluster: unknown")
	g.start()
	g.await("t", status.TopicRecreated)
	requirePaused(g, status.TopicRecreated, "made again", "-1", "3")
}

// Brokers before Kafka 2.8, and Redpanda, give topics no ids.
func TestATopicWithoutAnIDIsKnownByItsRecords(t *testing.T) {
	t.Parallel()
	b := newBroker(t, kfake.MaxVersions(kversion.V2_7_0()))
	b.topic("t", 1, compacted)
	b.numbered("t", 1, 2)
	g := newGateway(t, b, "")
	requireRows(g, "1", "2")
	g.stop()
	b.numbered("t", 3, 3)
	g.start()
	requireRows(g, "1", "2", "3")

	g.stop()
	require.NoError(t, b.DeleteTopic("t"))
	b.topic("t", 1, compacted)
	b.reconnect()
	b.numbered("t", 5, 9)
	g.start()
	requirePaused(g, status.TopicRecreated, "offsets [3]", "1", "2", "3")

	// Compaction removes the record that gave it away.
	g.kill()
	b.numbered("t", 7, 9)
	b.Compact()
	g.start()
	requirePaused(g, status.TopicRecreated, "offsets [3]", "1", "2", "3")
	g.mustRun("accept-gap", "t")
	requireRows(g, "1", "2", "3", "5", "6", "7", "8", "9")
}
