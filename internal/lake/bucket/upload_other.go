//go:build !linux

package bucket

import "net"

// sendProgress is known only on Linux. Elsewhere an upload counts as advancing
// only when its client reads more.
func sendProgress(net.Conn) (acknowledged uint64, waiting bool) { return 0, false }
