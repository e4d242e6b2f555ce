// Package porttest gives tests TCP ports that no other test can take from them.
package porttest

import (
	"fmt"
	"math/rand/v2"
	"net"
	"testing"
)

// Reserve returns a loopback address on which nothing listens. It is the test's until the test ends,
// however often the test binds and closes it.
//
// The port is below those that the system hands out to connections and to listeners on port 0, so none
// of them can take it meanwhile. Reserve holds the UDP port with the same number, which tells other
// tests, in any process, to choose another.
func Reserve(tb testing.TB) string {
	tb.Helper()
	const lowestPort, lowestSystemPort, tries = 10_000, 32_768, 100
	for range tries {
		address := fmt.Sprintf("127.0.0.1:%d", lowestPort+rand.IntN(lowestSystemPort-lowestPort))
		marker, err := net.ListenPacket("udp", address)
		if err != nil {
			continue
		}
		tb.Cleanup(func() { _ = marker.Close() })
		if l, err := net.Listen("tcp", address); err == nil && l.Close() == nil {
			return address
		}
	}
	tb.Fatal("found no free port")
	return ""
}
