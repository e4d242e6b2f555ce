package kafka_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/system/porttest"
)

// clusterAt returns a cluster at the addresses, with a topic "t".
func clusterAt(t *testing.T, id string, addresses ...string) *standIn {
	var ports []int
	for _, address := range addresses {
		ports = append(ports, portOf(address))
	}
	s := newStandIn(t, kfake.ClusterID(id), kfake.Ports(ports...))
	s.createTopic("t", int32(len(addresses)), "delete")
	return s
}

func TestEveryDescriptionNamesItsCluster(t *testing.T) {
	s := clusterAt(t, "east", porttest.Reserve(t))
	client := s.client()
	id, err := client.ClusterID(t.Context())
	require.NoError(t, err)
	require.Equal(t, "east", id)
	topics, err := client.Topics(t.Context())
	require.NoError(t, err)
	require.Equal(t, "east", topics[0].ClusterID)

	for _, none := range []*string{nil, new("redpanda.initializing")} {
		s.rewriteMetadata(func(_ int32, answer *kmsg.MetadataResponse) { answer.ClusterID = none })
		require.Empty(t, describe(t, client, "t").ClusterID)
	}
}

func TestSeedsOfTwoClustersAreAnError(t *testing.T) {
	east, west := porttest.Reserve(t), porttest.Reserve(t)
	client := newClient(t, []string{east, porttest.Reserve(t), west})
	require.NoError(t, client.CheckSeeds(t.Context()), "no seed answers yet")

	clusterAt(t, "one", east)
	clusterAt(t, "two", west)
	err := client.CheckSeeds(t.Context())
	require.ErrorIs(t, err, kafka.ErrTwoClusters)
	require.ErrorContains(t, err, east+" belongs to cluster one, and "+west+" to cluster two")
	_, err = client.Topic(t.Context(), "t")
	require.ErrorIs(t, err, kafka.ErrTwoClusters)
}

func TestASilentSeedIsPassedOver(t *testing.T) {
	silent, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	defer silent.Close()
	s := clusterAt(t, "one", porttest.Reserve(t), porttest.Reserve(t))
	client := newClient(t, append([]string{silent.Addr().String()}, s.ListenAddrs()...))
	require.NoError(t, client.CheckSeeds(t.Context()))
	require.Equal(t, "one", describe(t, client, "t").ClusterID)
}

func TestASeedOfAnotherClusterThatComesUpLaterIsNotBelieved(t *testing.T) {
	east, west := porttest.Reserve(t), porttest.Reserve(t)
	first := clusterAt(t, "one", east)
	client := newClient(t, []string{west, east})
	require.NoError(t, client.CheckSeeds(t.Context()))
	clusterAt(t, "two", west)
	for range 10 {
		require.Equal(t, "one", describe(t, client, "t").ClusterID)
	}

	first.Close()
	_, err := client.Topic(t.Context(), "t")
	require.ErrorIs(t, err, kafka.ErrUnreachable)
	require.ErrorIs(t, err, kafka.ErrTwoClusters)
	_, err = client.Cleanup(t.Context(), "t")
	require.ErrorIs(t, err, kafka.ErrTwoClusters)

	clusterAt(t, "one", east)
	require.Equal(t, "one", describe(t, client, "t").ClusterID)
}

func TestAClusterThatIsReplacedShowsAsANewID(t *testing.T) {
	addresses := []string{porttest.Reserve(t), porttest.Reserve(t)}
	first := clusterAt(t, "one", addresses...)
	client := newClient(t, addresses)
	require.Equal(t, "one", describe(t, client, "t").ClusterID)
	first.Close()
	clusterAt(t, "two", addresses...)
	require.Equal(t, "two", describe(t, client, "t").ClusterID)
}

func TestOneBrokerThatPassesToAnotherClusterIsLeftOut(t *testing.T) {
	s := clusterAt(t, "one", porttest.Reserve(t), porttest.Reserve(t))
	client := s.client()
	describe(t, client, "t")
	s.rewriteMetadata(func(broker int32, answer *kmsg.MetadataResponse) {
		if broker == 1 {
			answer.ClusterID = new("two")
		}
	})
	for range 4 {
		require.Equal(t, "one", describe(t, client, "t").ClusterID)
	}
	_, err := client.Offsets(t.Context(), describe(t, client, "t"), kafka.StableEnd)
	require.ErrorContains(t, err, "partition 1: LEADER_NOT_AVAILABLE")
}
