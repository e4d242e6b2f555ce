package postgres

import (
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/token"
)

// These bound what a session keeps.
const (
	maxStatements = 4096
	maxTokens     = 1 << 18
	maxPortals    = 64
	maxParams     = 1<<16 - 1
)

// statement is SQL that was prepared. It has no tokens if it is empty.
type statement struct {
	tokens token.List
	sql    string // the tokens as text, once it has been needed
	// lists has the numbers of the parameters that stand for arrays.
	lists map[int]bool
	// oids and params follow the parameters. An oid is zero until it is known.
	oids   []uint32
	params []cell.Type
	// columns is what the client was told, once described is set.
	columns   []cell.Column
	described bool
}

func (c *session) extended(message pgproto3.FrontendMessage) error {
	switch m := message.(type) {
	case *pgproto3.Parse:
		return c.parse(m)
	case *pgproto3.Bind:
		return c.bind(m)
	case *pgproto3.Describe:
		if m.ObjectType == 'S' {
			return c.describeStatement(m.Name)
		}
		return c.withPortal(m.Name, func(p *portal) error {
			c.sendColumns(p.columns, p.formats)
			return nil
		})
	case *pgproto3.Execute:
		return c.withPortal(m.Portal, func(p *portal) error { return c.execute(p, int64(m.MaxRows)) })
	case *pgproto3.Close:
		if m.ObjectType == 'S' {
			delete(c.statements, m.Name)
		} else {
			c.closePortal(m.Name)
		}
		c.wire.Send(&pgproto3.CloseComplete{})
		return nil
	default:
		return query.Errorf(query.Unsupported, "Frazil has no COPY and no function calls")
	}
}

func (c *session) parse(m *pgproto3.Parse) error {
	s := &statement{}
	all, ok := token.Split(m.Query)
	if len(all) > 0 {
		s.tokens = all[0]
	}
	held := len(m.Query)/16 + max(len(m.ParameterOIDs), s.tokens.Params())
	for _, other := range c.statements {
		held += len(other.tokens) + len(other.oids)
	}
	switch {
	case !ok:
		return query.ErrTooLong
	case len(all) > 1:
		return query.Errorf(query.Syntax, "cannot insert multiple commands into a prepared statement")
	case m.Name != "" && c.statements[m.Name] != nil:
		return query.Errorf(duplicateStatement, "prepared statement %.80q already exists", m.Name)
	case s.tokens.Params() > maxParams:
		return query.Errorf(query.OverLimit, "a statement has at most %d parameters", maxParams)
	case m.Name != "" && (len(c.statements) >= maxStatements || held > maxTokens):
		return query.Errorf(query.OverLimit, "the session has too many prepared statements: deallocate some")
	}
	s.oids = make([]uint32, max(len(m.ParameterOIDs), s.tokens.Params()))
	copy(s.oids, m.ParameterOIDs)
	for _, oid := range s.oids {
		s.params = append(s.params, pgcatalog.FromOID(oid))
	}
	s.lists = map[int]bool{}
	for i, t := range s.tokens {
		if t.Kind == token.Param && s.tokens.Quantified(i) {
			s.lists[t.Number()] = true
		}
	}
	c.statements[m.Name] = s
	c.wire.Send(&pgproto3.ParseComplete{})
	return nil
}

func (c *session) statement(name string) (*statement, error) {
	if s := c.statements[name]; s != nil {
		return s, nil
	}
	return nil, query.Errorf(noStatement, "prepared statement %.80q does not exist", name)
}

// describe determines the types of a statement's parameters and columns.
func (c *session) describe(s *statement) (err error) {
	if s.described {
		return nil
	}
	if isCommand(s.tokens) {
		s.columns, s.described = c.commandColumns(s.tokens), true
		return nil
	}
	nulls := make([]query.Param, len(s.params))
	for i, t := range s.params {
		nulls[i] = query.Param{Type: t, Null: true}
	}
	ctx, cancel := c.statementContext()
	defer cancel()
	defer c.allowCancel(cancel)()
	params, columns, err := c.engine.Describe(ctx, c.request(s, nulls))
	if err != nil {
		return err
	}
	for i := range params {
		if s.oids[i] == 0 {
			s.oids[i], _ = pgcatalog.OID(&params[i])
			s.params[i] = pgcatalog.FromOID(s.oids[i])
		}
	}
	s.columns, s.described = columns, true
	return nil
}

func (c *session) describeStatement(name string) error {
	s, err := c.statement(name)
	if err == nil {
		err = c.describe(s)
	}
	if err == nil {
		c.wire.Send(&pgproto3.ParameterDescription{ParameterOIDs: s.oids})
		c.sendColumns(s.columns, nil)
	}
	return err
}

func (c *session) sendColumns(columns []cell.Column, formats []int16) {
	if columns == nil {
		c.wire.Send(&pgproto3.NoData{})
	} else {
		c.wire.Send(describeRows(columns, formats))
	}
}

func (c *session) bind(m *pgproto3.Bind) error {
	s, err := c.statement(m.PreparedStatement)
	if err != nil {
		return err
	}
	if len(m.Parameters) != len(s.oids) {
		return query.Errorf(protocolViolation, "the statement has %d parameters, and %d values came with it",
			len(s.oids), len(m.Parameters))
	}
	p := &portal{statement: s, formats: slices.Clone(m.ResultFormatCodes)}
	for i, value := range m.Parameters {
		format := formatOf(m.ParameterFormatCodes, i)
		// Text without a type is left to the query, as a literal is. Binary and arrays need one to be read.
		if s.oids[i] == 0 && (format == pgproto3.BinaryFormat && value != nil || s.lists[i+1]) {
			if err := c.describe(s); err != nil {
				return err
			}
		}
		param, err := readParam(c.types, s.oids[i], s.params[i], format, value)
		if err != nil {
			return query.Errorf(query.BadValue, "parameter $%d: %v", i+1, err)
		}
		p.params = append(p.params, param)
	}
	if err := c.addPortal(m.DestinationPortal, p); err != nil {
		return err
	}
	c.wire.Send(&pgproto3.BindComplete{})
	return nil
}
