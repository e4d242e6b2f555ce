// Package postgres answers queries over PostgreSQL's wire protocol, version 3.0.
package postgres

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/frazil-io/frazil/internal/auth"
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
	registry *registry
}

// Serve answers connections until the context ends.
func Serve(ctx context.Context, listener net.Listener, o Options) {
	s := &server{Options: o, registry: &registry{processes: map[uint32]*process{}}}
	ctx = table.WithWaitHooks(ctx, table.LimitWaits(o.MaxConnections))
	o.Gate.Serve(ctx, listener, o.MaxConnections, s.handle)
}

func (s *server) handle(ctx context.Context, conn net.Conn, full bool) {
	l := newLink(conn)
	_ = conn.SetDeadline(time.Now().Add(gate.SignInTime))
	startup, err := s.negotiate(l)
	switch {
	case startup == nil:
	case full:
		err = query.Errorf(tooManyConnections, "too many connections: close some, or raise sql_max_connections")
	default:
		err = s.runSession(ctx, l, startup)
	}
	if _, broken := errors.AsType[net.Error](err); err != nil && !broken {
		l.Send(errorResponse("FATAL", err))
		_ = l.flush()
	}
}

// runSession signs a client in, and answers it until it leaves.
func (s *server) runSession(ctx context.Context, l *link, startup *pgproto3.StartupMessage) error {
	caller, err := s.signIn(ctx, l, startup)
	if err != nil {
		return err
	}
	initial, err := initialSettings(startup.Parameters, s.Engine.Dialect())
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	_ = l.conn.SetReadDeadline(caller.Expires())
	terminate := func() {
		end(errTerminated)
		_ = l.conn.SetReadDeadline(time.Now())
	}
	types := pgtype.NewMap()
	c := &session{
		ctx: ctx, engine: s.Engine, registry: s.registry, process: s.registry.add(caller.Name(), terminate),
		link: l, writer: newWriter(l, types), types: types, caller: caller, remarks: newRemarkLimit(),
		refused:     func(why error) { s.Gate.Refused(l.conn.RemoteAddr(), caller, "sql", why) },
		transaction: newTransaction(initial), statements: map[string]*statement{}, portals: portals{},
	}
	defer s.registry.remove(c.process)
	err = c.run()
	if errors.Is(context.Cause(ctx), errTerminated) {
		return errTerminated
	}
	return err
}

// negotiate returns the message that starts a session, or nil if the connection has none.
func (s *server) negotiate(l *link) (*pgproto3.StartupMessage, error) {
	secured := false
	for {
		message, err := l.ReceiveStartupMessage()
		if err != nil {
			return nil, query.Errorf(protocolViolation, "this port speaks the PostgreSQL protocol")
		}
		switch message := message.(type) {
		case *pgproto3.CancelRequest:
			s.registry.cancel(message)
			return nil, nil
		case *pgproto3.StartupMessage:
			if s.Secure != nil && !secured {
				return nil, query.Errorf(notAuthorized, "this gateway needs TLS: set sslmode to verify-full")
			}
			return message, nil
		case *pgproto3.SSLRequest:
			if s.Secure != nil && !secured {
				_, _ = l.conn.Write([]byte("S"))
				*l = *newLink(tls.Server(l.conn, s.Secure)) // what was sent before the handshake is dropped
				secured = true
				continue
			}
		}
		_, _ = l.conn.Write([]byte("N"))
	}
}

// signIn asks for the password itself, since it may be a token.
func (s *server) signIn(ctx context.Context, l *link, startup *pgproto3.StartupMessage) (auth.Caller, error) {
	var options []string
	for name := range startup.Parameters {
		if strings.HasPrefix(name, "_pq_.") {
			options = append(options, name)
		}
	}
	if startup.ProtocolVersion != pgproto3.ProtocolVersion30 || options != nil {
		l.Send(&pgproto3.NegotiateProtocolVersion{
			NewestMinorProtocol: pgproto3.ProtocolVersion30, UnrecognizedOptions: options,
		})
	}
	var password string
	if s.Gate.Authority() != nil {
		l.Send(&pgproto3.AuthenticationCleartextPassword{})
		if err := errors.Join(l.SetAuthType(pgproto3.AuthTypeCleartextPassword), l.flush()); err != nil {
			return auth.Caller{}, err
		}
		message, _ := l.Receive()
		given, ok := message.(*pgproto3.PasswordMessage)
		if !ok {
			return auth.Caller{}, query.Errorf(wrongPassword, "give a client's id and secret as the user and the password")
		}
		password = given.Password
	}
	return s.Gate.SignIn(ctx, l.conn.RemoteAddr(), startup.Parameters["user"], password)
}
