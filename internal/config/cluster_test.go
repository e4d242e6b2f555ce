package config

import (
	"net"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestANodeFindsItsAddressByTheBrokersOfAPropertiesFile(t *testing.T) {
	broker, err := net.ListenPacket("udp", "127.0.0.1:0")
	require.NoError(t, err)
	defer broker.Close()
	var c Config
	c.KafkaConfig = filepath.Join(t.TempDir(), "client.properties")
	require.NoError(t, os.WriteFile(c.KafkaConfig, []byte("bootstrap.servers="+broker.LocalAddr().String()), 0o600))
	require.NoError(t, c.Kafka.check())
	address, err := c.PeerAddress(&net.TCPAddr{IP: net.IPv4zero, Port: 8181})
	require.NoError(t, err)
	require.Equal(t, "127.0.0.1:8181", address)
}
