package redis

import (
	"bytes"
	"errors"
	"io"
	"net"
	"os"
	"time"
)

// maxEarlyBytes bounds the commands that are read while an earlier one waits for its table.
const maxEarlyBytes = 16 << 10

// input is what a client sends. A command may wait for hours for its table to be filled, and only
// reading shows that the client has given up. So input can read ahead.
type input struct {
	conn  net.Conn
	early bytes.Buffer
}

func (in *input) Read(p []byte) (int, error) {
	if in.early.Len() > 0 {
		return in.early.Read(p)
	}
	return in.conn.Read(p)
}

// hasEnded reports whether the client has closed the connection. It leaves the connection with the read deadline.
func (in *input) hasEnded(deadline time.Time) bool {
	const lookTime = 10 * time.Millisecond
	_ = in.conn.SetReadDeadline(time.Now().Add(lookTime))
	_, err := io.CopyN(&in.early, in.conn, int64(maxEarlyBytes-in.early.Len()))
	_ = in.conn.SetReadDeadline(deadline)
	return err != nil && !errors.Is(err, os.ErrDeadlineExceeded)
}
