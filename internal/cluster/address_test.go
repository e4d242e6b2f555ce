package cluster_test

import (
	"net"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/cluster"
)

func TestANodeFindsItsAddressByTheRouteToABroker(t *testing.T) {
	broker, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer broker.Close()
	address, err := cluster.OwnAddress(&net.TCPAddr{IP: net.IPv4zero, Port: 8181}, broker.LocalAddr().String())
	require.NoError(t, err)
	require.Equal(t, "127.0.0.1:8181", address)
}
