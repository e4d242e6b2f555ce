// Package redis answers the read commands of the Redis protocol from lookups.
package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"time"

	"github.com/tidwall/redcon"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/lookup"
	"github.com/frazil-io/frazil/internal/serve/gate"
)

const (
	maxConnections  = 4096
	maxCommandBytes = 1 << 20
	flushBytes      = 64 << 10
	writeTime       = time.Minute
)

// Serve answers connections until the context ends. secure is nil without TLS.
func Serve(ctx context.Context, listener net.Listener, secure *tls.Config, g *gate.Gate, find lookup.Func) {
	if secure != nil {
		listener = tls.NewListener(listener, secure)
	}
	g.Serve(ctx, listener, maxConnections, func(ctx context.Context, conn net.Conn, full bool) {
		s := &session{ctx: ctx, conn: conn, gate: g, find: find}
		_ = conn.SetReadDeadline(time.Now().Add(gate.SignInTime)) // a refusal reads too, for TLS
		if full {
			s.fail("ERR max number of clients reached")
			s.flush()
			return
		}
		if g.Authority() == nil {
			s.admit(auth.Anyone())
		}
		s.run()
	})
}

// session is one connection.
type session struct {
	ctx  context.Context
	conn net.Conn
	gate *gate.Gate
	find lookup.Func

	signedIn bool
	caller   auth.Caller
	// admitted is the table that the caller last read, so that the gate is asked
	// only for another, or once a second for its audit.
	admitted   string
	admittedAt time.Time
	resp3      bool
	name       []byte
	// queued holds the commands since MULTI, and is nil outside of one.
	queued      [][][]byte
	queuedBytes int

	keys         [][]byte
	out, scratch []byte
	ended        bool
}

func (s *session) admit(caller auth.Caller) {
	s.signedIn, s.caller, s.admitted = true, caller, ""
	_ = s.conn.SetReadDeadline(caller.Expires())
}

func (s *session) run() {
	limited := &io.LimitedReader{R: s.conn}
	for reader := redcon.NewReader(limited); !s.ended; s.flush() {
		limited.N = maxCommandBytes
		commands, err := reader.ReadCommands()
		switch _, broken := errors.AsType[net.Error](err); {
		case err == nil:
		case limited.N == 0:
			s.end("ERR a command has at most 1 MiB")
		case broken || errors.Is(err, io.EOF):
			return
		default:
			s.end("ERR " + err.Error())
		}
		s.takeAll(commands)
	}
}

func (s *session) flush() {
	_ = s.conn.SetWriteDeadline(time.Now().Add(writeTime))
	if _, err := s.conn.Write(s.out); err != nil {
		s.ended = true
	}
	if s.out = s.out[:0]; cap(s.out) > 4*flushBytes {
		s.out, s.scratch = nil, nil
	}
}

func (s *session) end(message string) {
	s.fail(message)
	s.ended = true
}

func (s *session) fail(message string) { s.out = redcon.AppendError(s.out, message) }
func (s *session) ok()                 { s.out = redcon.AppendOK(s.out) }
func (s *session) number(n int)        { s.out = redcon.AppendInt(s.out, int64(n)) }
func (s *session) array(n int)         { s.out = redcon.AppendArray(s.out, n) }
func (s *session) text(text string)    { s.out = redcon.AppendBulkString(s.out, text) }

// value sends nil as a null.
func (s *session) value(v []byte) {
	switch {
	case v != nil:
		s.out = redcon.AppendBulk(s.out, v)
	case s.resp3:
		s.out = append(s.out, "_\r\n"...)
	default:
		s.out = redcon.AppendNull(s.out)
	}
}

// pairs starts a map, which is an array before RESP3.
func (s *session) pairs(n int) {
	if !s.resp3 {
		s.array(2 * n)
		return
	}
	start := len(s.out)
	s.array(n)
	s.out[start] = '%'
}
