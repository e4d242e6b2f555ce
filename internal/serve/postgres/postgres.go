// Package postgres answers queries over PostgreSQL's wire protocol, version 3.0.
package postgres

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	maxMessageBytes  = 1 << 20
	maxPasswordBytes = 64 << 10 // a provider's token may be long
)

// Options are what the server works with.
type Options struct {
	Secure         *tls.Config // nil without TLS
	Gate           *gate.Gate
	Engine         *query.Engine
	MaxConnections int
}

type server struct {
	Options

	mu       sync.Mutex
	lastID   uint32
	sessions map[uint32]*session
}

// Serve answers connections until the context ends.
func Serve(ctx context.Context, listener net.Listener, o Options) {
	s := &server{Options: o, sessions: map[uint32]*session{}}
	ctx = table.WithWaitHooks(ctx, table.LimitWaits(o.MaxConnections))
	o.Gate.Serve(ctx, listener, o.MaxConnections, s.handle)
}

func (s *server) handle(ctx context.Context, conn net.Conn, full bool) {
	c := newSession(ctx, s.Engine, conn)
	_ = conn.SetDeadline(time.Now().Add(gate.SignInTime))
	startup, err := s.negotiate(c)
	switch {
	case startup == nil:
	case full:
		err = query.Errorf(tooManyConnections, "too many connections: close some, or raise sql_max_connections")
	default:
		err = s.signIn(c, startup)
	}
	if startup != nil && err == nil {
		defer s.register(c)()
		err = c.run()
	}
	if _, broken := errors.AsType[net.Error](err); err != nil && !broken {
		c.wire.Send(errorResponse("FATAL", err))
		_ = c.flush()
	}
}

// negotiate returns the message that starts a session, or nil if the connection has none.
func (s *server) negotiate(c *session) (*pgproto3.StartupMessage, error) {
	secured := false
	for {
		message, err := c.wire.ReceiveStartupMessage()
		if err != nil {
			return nil, query.Errorf(protocolViolation, "this port speaks the PostgreSQL protocol")
		}
		switch message := message.(type) {
		case *pgproto3.CancelRequest:
			s.cancel(message)
			return nil, nil
		case *pgproto3.StartupMessage:
			if s.Secure != nil && !secured {
				return nil, query.Errorf(notAuthorized, "this gateway needs TLS: set sslmode to verify-full")
			}
			return message, nil
		case *pgproto3.SSLRequest:
			if s.Secure != nil && !secured {
				_, _ = c.conn.Write([]byte("S"))
				c.use(tls.Server(c.conn, s.Secure)) // what was sent before the handshake is dropped
				secured = true
				continue
			}
		}
		_, _ = c.conn.Write([]byte("N"))
	}
}

// signIn asks for the password itself, since it may be a token.
func (s *server) signIn(c *session, startup *pgproto3.StartupMessage) (err error) {
	var options []string
	for name := range startup.Parameters {
		if strings.HasPrefix(name, "_pq_.") {
			options = append(options, name)
		}
	}
	if startup.ProtocolVersion != pgproto3.ProtocolVersion30 || options != nil {
		c.wire.Send(&pgproto3.NegotiateProtocolVersion{
			NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: options,
		})
	}
	var password string
	if s.Gate.Authority() != nil {
		c.wire.Send(&pgproto3.AuthenticationCleartextPassword{})
		if err := errors.Join(c.wire.SetAuthType(pgproto3.AuthTypeCleartextPassword), c.flush()); err != nil {
			return err
		}
		message, _ := c.wire.Receive()
		given, ok := message.(*pgproto3.PasswordMessage)
		if !ok {
			return query.Errorf(wrongPassword, "give a client's id and secret as the user and the password")
		}
		password = given.Password
	}
	if c.caller, err = s.Gate.SignIn(c.ctx, c.conn.RemoteAddr(), startup.Parameters["user"], password); err != nil {
		return err
	}
	c.refused = func(why error) { s.Gate.Refused(c.conn.RemoteAddr(), c.caller, "sql", why) }
	return c.configure(startup.Parameters)
}

// register lets a session be canceled, until leave is called.
func (s *server) register(c *session) (leave func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	c.key = pgproto3.BackendKeyData{ProcessID: s.lastID, SecretKey: make([]byte, 4)}
	_, _ = rand.Read(c.key.SecretKey) // it never fails
	s.sessions[c.key.ProcessID] = c
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.sessions, c.key.ProcessID)
	}
}

func (s *server) cancel(r *pgproto3.CancelRequest) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if c := s.sessions[r.ProcessID]; c != nil && subtle.ConstantTimeCompare(c.key.SecretKey, r.SecretKey) == 1 {
		if cancel := c.working.Load(); cancel != nil {
			(*cancel)()
		}
	}
}
