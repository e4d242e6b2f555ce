package bucket

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// sendProgress returns how many bytes the peer has acknowledged, and whether
// any are waiting for that. It returns zeros for a connection that is closed.
func sendProgress(conn net.Conn) (acknowledged uint64, waiting bool) {
	socket, ok := conn.(syscall.Conn)
	if !ok {
		return 0, false
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, false
	}
	_ = raw.Control(func(fd uintptr) {
		if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			acknowledged = info.Bytes_acked
			waiting = info.Unacked > 0 || info.Notsent_bytes > 0
		}
	})
	return acknowledged, waiting
}
