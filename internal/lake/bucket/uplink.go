package bucket

import (
	"crypto/tls"
	"net"
	"net/http/httptrace"
	"sync"
)

// uplinks are the connections that one upload has used.
type uplinks struct {
	mu sync.Mutex
	// acknowledged has the bytes that each one's peer had received at the last look.
	acknowledged map[net.Conn]uint64
}

func (u *uplinks) add(got httptrace.GotConnInfo) {
	conn := got.Conn
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.acknowledged[conn], _ = sendProgress(conn)
}

// advanced reports whether any has delivered bytes since the last look, and has more to send.
// One with nothing waiting proves nothing: it may have carried only pings, or others' requests.
func (u *uplinks) advanced() (advanced bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for conn, before := range u.acknowledged {
		now, waiting := sendProgress(conn)
		u.acknowledged[conn] = now
		advanced = advanced || now > before && waiting
	}
	return advanced
}
