package postgres

import (
	"context"
	"errors"
	"io"
	"net"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/token"
)

const (
	writeTime = time.Minute
	// maxUnflushed bounds the messages whose answers wait for the client's Sync or Flush.
	maxUnflushed = 16
)

// session is one connection. Its transactions isolate nothing: each statement
// reads snapshots of its own, as under READ COMMITTED.
type session struct {
	ctx     context.Context
	engine  *query.Engine
	conn    net.Conn
	address string // the client's
	wire    *pgproto3.Backend
	// unflushed counts the messages whose answers have not been written.
	unflushed int
	types     *pgtype.Map
	caller    auth.Caller
	refused   func(why error)

	key  pgproto3.BackendKeyData
	info pgcatalog.SessionInfo
	// working cancels the statement that the session is waiting for, if any.
	working atomic.Pointer[context.CancelFunc]

	settings, initial settings
	// persistent are the settings without those of SET LOCAL, and atBegin what they were at BEGIN.
	persistent, atBegin settings
	inTransaction       bool
	statements          map[string]*statement
	portals             map[string]*portal
}

func newSession(ctx context.Context, engine *query.Engine, conn net.Conn) *session {
	c := &session{ctx: ctx, engine: engine, statements: map[string]*statement{}, portals: map[string]*portal{}}
	c.use(conn)
	return c
}

func (c *session) use(conn net.Conn) {
	c.conn = conn
	c.address = conn.RemoteAddr().String()
	c.wire = pgproto3.NewBackend(conn, conn)
	c.wire.SetMaxBodyLen(maxPasswordBytes)
}

func (c *session) flush() error {
	c.unflushed = 0
	_ = c.conn.SetWriteDeadline(time.Now().Add(writeTime))
	return c.wire.Flush()
}

// run answers messages until the client leaves.
func (c *session) run() error {
	defer c.closePortals()
	_ = c.conn.SetReadDeadline(c.caller.Expires())
	c.types = pgtype.NewMap()
	c.wire.SetMaxBodyLen(maxMessageBytes)
	c.wire.Send(&pgproto3.AuthenticationOk{})
	c.reportSettings()
	c.wire.Send(&c.key)
	c.info.ProcessID = c.key.ProcessID

	// After an error in an extended query, all up to the next Sync is ignored.
	err := c.ready()
	failed := false
	for err == nil {
		var message pgproto3.FrontendMessage
		if message, err = c.wire.Receive(); err != nil {
			return explainReceive(err)
		}
		switch message := message.(type) {
		case *pgproto3.Terminate:
			return nil
		case *pgproto3.Sync:
			err = c.ready()
			failed = false
		case *pgproto3.Query:
			c.report(c.simple(message.String))
			err = c.ready()
		case *pgproto3.Flush:
			err = c.flush()
		default:
			if !failed {
				failed = c.report(c.extended(message))
			}
			c.unflushed++
			if failed || c.unflushed >= maxUnflushed {
				err = c.flush()
			}
		}
	}
	return nil
}

func explainReceive(err error) error {
	if _, large := errors.AsType[*pgproto3.ExceededMaxBodyLenErr](err); large {
		return query.Errorf(query.OverLimit, "a query, with its parameters, has at most %d bytes", maxMessageBytes)
	}
	if _, broken := errors.AsType[net.Error](err); broken || errors.Is(err, io.ErrUnexpectedEOF) {
		return nil
	}
	return query.Errorf(protocolViolation, "%v", err)
}

// report sends an error, and reports whether there was one.
func (c *session) report(err error) bool {
	if errors.Is(err, failure.Forbidden) {
		c.refused(err)
	}
	if err != nil {
		c.wire.Send(errorResponse("ERROR", err))
	}
	return err != nil
}

func (c *session) ready() error {
	status := byte('T')
	if !c.inTransaction {
		c.closePortals()
		status = 'I'
		c.settings = c.persistent
	}
	c.wire.Send(&pgproto3.ReadyForQuery{TxStatus: status})
	return c.flush()
}

func (c *session) simple(text string) error {
	statements, ok := token.Split(text)
	if !ok {
		return query.ErrTooLong
	}
	if len(statements) == 0 {
		c.wire.Send(&pgproto3.EmptyQueryResponse{})
	}
	for _, tokens := range statements {
		p := &portal{statement: &statement{tokens: tokens}}
		err := c.start(p)
		if err == nil && p.columns != nil {
			c.wire.Send(describeRows(p.columns, nil))
		}
		if err == nil {
			err = c.execute(p, 0)
		}
		p.close()
		if err != nil {
			return err
		}
	}
	return nil
}

// allowCancel lets a cancel request end what the session is about to wait for.
func (c *session) allowCancel(cancel context.CancelFunc) (done func()) {
	c.working.Store(&cancel)
	return func() { c.working.Store(nil) }
}

func (c *session) request(s *statement, params []query.Param) query.Request {
	if s.sql == "" {
		s.sql = s.tokens.String()
	}
	return query.Request{
		Caller: c.caller, From: c.address, SQL: s.sql, Params: params, Session: &c.info,
		Namespace: c.settings.namespace, Timeout: c.settings.timeout, Dialect: c.settings.dialect,
		MaxStaleness: c.settings.staleness, NoResultCache: c.settings.noResultCache,
	}
}
