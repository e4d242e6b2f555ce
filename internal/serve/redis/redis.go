// Package redis answers the read commands of the Redis protocol from lookups.
package redis

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/redcon"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/read/lookup"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	maxConnections  = 4096
	maxCommandBytes = 1 << 20
	flushBytes      = 32 << 10
)

// Options are what the server works with.
type Options struct {
	Secure *tls.Config // nil without TLS
	Gate   *gate.Gate
	Lookup lookup.Func
	Memory memory.Serving
}

// Serve answers connections until the context ends.
func Serve(ctx context.Context, listener net.Listener, o Options) {
	if o.Secure != nil {
		listener = tls.NewListener(listener, o.Secure)
	}
	ctx = table.WithWaitHooks(ctx, table.LimitWaits(maxConnections))
	o.Gate.Serve(ctx, listener, maxConnections, func(ctx context.Context, conn net.Conn, full bool) {
		s := &session{
			ctx: ctx, conn: conn, gate: o.Gate, find: o.Lookup, disconnect: func() { _ = conn.Close() },
			commandsLoan: o.Memory.Requests.Loan(), answerLoan: o.Memory.Answers.Loan(),
		}
		defer s.commandsLoan.Release()
		defer s.answerLoan.Release()
		_ = conn.SetReadDeadline(time.Now().Add(gate.SignInTime)) // a refusal reads too, for TLS
		if full {
			s.fail("ERR max number of clients reached")
			s.flush()
			return
		}
		if o.Gate.Authority() == nil {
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
	// multi is nil outside of a transaction.
	multi *transaction

	// commandsLoan counts a large command and the transaction, and answerLoan the rows being sent.
	commandsLoan, answerLoan *memory.Loan
	disconnect               func()

	// These are buffers that each command reuses.
	keys  [][]byte
	asked []lookup.Key
	found []found
	out   []byte

	writeDeadlineSetAt time.Time
	// ended is set once no more commands are taken, and broken once nothing can be sent either.
	ended, broken bool
}

func (s *session) admit(caller auth.Caller) {
	s.signedIn = true
	s.caller = caller
	s.admitted = ""
	_ = s.conn.SetReadDeadline(caller.Expires())
}

func (s *session) run() {
	in := &input{conn: s.conn}
	ctx, cancel := context.WithCancel(s.ctx)
	defer cancel()
	s.ctx = table.WithWaitHooks(ctx, table.WaitHooks{Progress: func(string) {
		if in.hasEnded(s.caller.Expires()) {
			cancel()
		}
	}})
	reader := newReader(in, s.commandsLoan, s.disconnect)
	for !s.ended {
		commands, err := reader.read(s.ctx, s.signedIn)
		s.takeAll(commands)
		_, broken := errors.AsType[net.Error](err)
		switch {
		case broken || errors.Is(err, io.EOF):
			return
		case err != nil:
			s.end(errorCode(err) + " " + err.Error())
			s.flush()
			s.discardInput()
		default:
			s.flush()
		}
	}
}

// discardInput lets a client finish sending, or it would get a reset in place of the last error.
func (s *session) discardInput() {
	_ = s.conn.SetReadDeadline(time.Now().Add(time.Second))
	_, _ = io.Copy(io.Discard, s.conn)
}

func (s *session) flush() {
	s.send(s.out)
	s.out = s.out[:0]
	if cap(s.out) > 2*flushBytes {
		s.out = nil
	}
}

func (s *session) send(text []byte) {
	s.answerLoan.Watch(s.disconnect)
	s.commandsLoan.Watch(s.disconnect)
	for piece := range slices.Chunk(text, 2*flushBytes) {
		if s.broken {
			return
		}
		if time.Since(s.writeDeadlineSetAt) > time.Second { // moving a timer for each answer is slow
			s.writeDeadlineSetAt = time.Now()
			_ = s.conn.SetWriteDeadline(s.writeDeadlineSetAt.Add(gate.AnswerStallTime))
		}
		if _, err := s.conn.Write(piece); err != nil {
			s.ended, s.broken = true, true
		}
	}
}

// write adds to the reply. It copies no more than flushBytes, however long the text is.
func (s *session) write(text []byte) {
	if len(s.out)+len(text) > flushBytes {
		s.flush()
	}
	if len(text) > flushBytes {
		s.send(text)
	} else {
		s.out = append(s.out, text...)
	}
}

// startBulk starts a string of so many bytes, which endBulk must follow.
func (s *session) startBulk(size int) {
	s.out = append(strconv.AppendInt(append(s.out, '$'), int64(size), 10), "\r\n"...)
}

func (s *session) endBulk() { s.out = append(s.out, "\r\n"...) }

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
		s.startBulk(len(v))
		s.write(v)
		s.endBulk()
	case s.resp3:
		s.write([]byte("_\r\n"))
	default:
		s.write([]byte("$-1\r\n"))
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
