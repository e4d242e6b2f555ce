package postgres

import (
	"net"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

const writeTime = time.Minute

// link is the connection to a client. What is sent waits in memory until a flush.
type link struct {
	*pgproto3.Backend
	conn    net.Conn
	address string // the client's
	// unflushed counts the client's messages and statements whose answers have not been written.
	unflushed int
}

func newLink(conn net.Conn) *link {
	l := &link{Backend: pgproto3.NewBackend(conn, conn), conn: conn, address: conn.RemoteAddr().String()}
	l.SetMaxBodyLen(maxPasswordBytes)
	return l
}

func (l *link) flush() error {
	l.unflushed = 0
	_ = l.conn.SetWriteDeadline(time.Now().Add(writeTime))
	return l.Flush()
}

func (l *link) warn(message string) {
	l.Send(&pgproto3.NoticeResponse{Severity: "WARNING", SeverityUnlocalized: "WARNING", Code: warning, Message: message})
}

func (l *link) notify(message string) {
	l.Send(&pgproto3.NoticeResponse{Severity: "NOTICE", SeverityUnlocalized: "NOTICE", Code: success, Message: message})
}
