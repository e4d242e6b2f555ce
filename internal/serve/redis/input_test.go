package redis

import (
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestLookingForAClientsEndLosesNoCommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client, server := net.Pipe()
		in := &input{conn: server}
		go func() { _, _ = client.Write([]byte("PING\r\n")) }()
		require.False(t, in.hasEnded(time.Time{}))
		require.NoError(t, client.Close())
		require.True(t, in.hasEnded(time.Time{}))
		sent, err := io.ReadAll(in)
		require.NoError(t, err)
		require.Equal(t, "PING\r\n", string(sent))
	})
}
