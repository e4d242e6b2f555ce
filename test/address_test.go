package test

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// freeAddress reserves a TCP port until the test ends, for a process that may bind it many times.
//
// The port is below those that the system hands out to connections and to listeners on port 0, so none
// of them can take it meanwhile. Other tests, in any process, see that its UDP twin is taken.
func freeAddress(t *testing.T) string {
	t.Helper()
	const lowestPort, lowestSystemPort, tries = 10_000, 32_768, 100
	for range tries {
		address := fmt.Sprintf("127.0.0.1:%d", lowestPort+rand.IntN(lowestSystemPort-lowestPort))
		twin, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		t.Cleanup(func() { _ = twin.Close() })
		if l, err := net.Listen("tcp", address); err == nil && l.Close() == nil {
			return address
		}
	}
	t.Fatal("found no free port")
	return ""
}
