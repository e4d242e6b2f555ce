package postgres

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"
	"golang.org/x/time/rate"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/token"
)

// maxUnflushed bounds the messages whose answers wait for the client's Sync or Flush,
// and the statements of a simple query whose answers wait for its last.
const maxUnflushed = 16

// session answers the messages of one client that has signed in.
type session struct {
	ctx      context.Context
	engine   *query.Engine
	registry *registry
	process  *process
	link     *link
	writer   *writer
	types    *pgtype.Map
	caller   auth.Caller
	refused  func(why error)
	remarks  *rate.Limiter

	transaction transaction
	statements  map[string]*statement
	portals     portals
}

// run answers messages until the client leaves.
func (c *session) run() error {
	defer c.portals.closeAll()
	c.link.SetMaxBodyLen(maxMessageBytes)
	c.link.Send(&pgproto3.AuthenticationOk{})
	for _, name := range reportedSettings {
		value, _ := pgcatalog.FixedSetting(strings.ToLower(name))
		c.link.Send(&pgproto3.ParameterStatus{Name: name, Value: value})
	}
	c.link.Send(&c.process.key)

	// After an error in an extended query, all up to the next Sync is ignored.
	err := c.ready()
	failed := false
	for err == nil {
		var message pgproto3.FrontendMessage
		if message, err = c.link.Receive(); err != nil {
			return explainReceive(err)
		}
		switch message := message.(type) {
		case *pgproto3.Terminate:
			return nil
		case *pgproto3.Sync:
			err = c.ready()
			failed = false
		case *pgproto3.Query:
			if !failed {
				c.report(c.simple(message.String))
				err = c.ready()
			}
		case *pgproto3.Flush:
			err = c.link.flush()
		default:
			if !failed {
				failed = c.report(c.extended(message))
			}
			c.link.unflushed++
			if failed || c.link.unflushed >= maxUnflushed {
				err = c.link.flush()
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
		c.link.Send(errorResponse("ERROR", err))
	}
	return err != nil
}

func (c *session) ready() error {
	status := byte('T')
	if !c.transaction.isOpen {
		c.portals.closeAll()
		status = 'I'
		c.transaction.commit()
	}
	c.link.Send(&pgproto3.ReadyForQuery{TxStatus: status})
	return c.link.flush()
}

func (c *session) simple(text string) error {
	statements, ok := token.Split(text)
	if !ok {
		return query.ErrTooLong
	}
	if len(statements) == 0 {
		c.link.Send(&pgproto3.EmptyQueryResponse{})
	}
	for _, tokens := range statements {
		s, err := newStatement(tokens)
		if err != nil {
			return err
		}
		p := &portal{statement: s}
		err = c.start(p)
		if err == nil && p.resultColumns() != nil {
			c.writer.sendColumns(p.columns, nil)
		}
		if err == nil {
			err = c.execute(p, 0)
		}
		p.close()
		c.link.unflushed++
		if err == nil && c.link.unflushed >= maxUnflushed {
			err = c.link.flush()
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c *session) request(s *statement, params []query.Param) query.Request {
	now := c.transaction.current
	return query.Request{
		Caller: c.caller, From: c.link.address, SQL: s.text(), Params: params,
		Session: now.sessionInfo(c.process.key.ProcessID), Namespace: now.namespace, Timeout: now.timeout,
		Dialect: now.dialect, MaxStaleness: now.staleness, NoResultCache: now.noResultCache,
	}
}
