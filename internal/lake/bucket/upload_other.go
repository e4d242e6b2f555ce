//go:build !linux

package bucket

import "net"

// sendProgress knows nothing here, so an upload advances only when its client reads more.
func sendProgress(net.Conn) (acknowledged uint64, waiting bool) { return 0, false }
