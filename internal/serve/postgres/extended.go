package postgres

import (
	"bytes"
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
	maxParams     = 1<<16 - 1
	// bytesPerToken is how much text counts as a token, where that gives more tokens than there are.
	bytesPerToken = 16
)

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
			c.writer.sendColumns(p.resultColumns(), p.formats)
			return nil
		})
	case *pgproto3.Execute:
		return c.withPortal(m.Portal, func(p *portal) error { return c.execute(p, int64(m.MaxRows)) })
	case *pgproto3.Close:
		if m.ObjectType == 'S' {
			delete(c.statements, m.Name)
		} else {
			c.portals.close(m.Name)
		}
		c.link.Send(&pgproto3.CloseComplete{})
		return nil
	case *pgproto3.CopyData, *pgproto3.CopyDone, *pgproto3.CopyFail:
		return nil // a client may send them before it learns that its COPY FROM was refused
	default:
		return query.Errorf(query.Unsupported, "Frazil has no function calls")
	}
}

func (c *session) parse(m *pgproto3.Parse) error {
	if m.Name == "" {
		delete(c.statements, "") // even if the new one fails
	}
	var tokens token.List
	all, ok := token.Split(m.Query)
	if len(all) > 0 {
		tokens = all[0]
	}
	size := max(len(tokens), (len(m.Name)+len(m.Query))/bytesPerToken) + max(len(m.ParameterOIDs), tokens.Params())
	switch {
	case !ok:
		return query.ErrTooLong
	case len(all) > 1:
		return query.Errorf(query.Syntax, "cannot insert multiple commands into a prepared statement")
	case m.Name != "" && c.statements[m.Name] != nil:
		return query.Errorf(duplicateStatement, "prepared statement %.80q already exists", m.Name)
	case tokens.Params() > maxParams:
		return query.Errorf(query.OverLimit, "a statement has at most %d parameters", maxParams)
	case m.Name != "" && !c.hasRoom(size):
		return query.Errorf(query.OverLimit, "the session has too many prepared statements: deallocate some")
	}
	s, err := newStatement(tokens)
	if err != nil {
		return err
	}
	s.declareParams(m.ParameterOIDs)
	s.size = size
	c.statements[m.Name] = s
	c.link.Send(&pgproto3.ParseComplete{})
	return nil
}

// hasRoom reports whether the session may keep one more statement, of about that many tokens.
func (c *session) hasRoom(tokens int) bool {
	for _, other := range c.statements {
		tokens += other.size
	}
	return len(c.statements) < maxStatements && tokens <= maxTokens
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
	if s.isCommand {
		s.columns, s.described = c.commandColumns(s), true
		return nil
	}
	params, columns, err := c.infer(s)
	if err != nil {
		return err
	}
	for i := range params {
		if s.oids[i] == 0 {
			s.oids[i], _ = pgcatalog.OID(&params[i])
			s.params[i] = pgcatalog.FromOID(s.oids[i])
		}
	}
	s.columns, s.described = pgcatalog.WithOIDs(s.tokens, columns), true
	return nil
}

// infer asks the engine for the types of a query's parameters and columns.
func (c *session) infer(s *statement) (params []cell.Type, columns []cell.Column, err error) {
	nulls := make([]query.Param, len(s.params))
	for i, t := range s.params {
		nulls[i] = query.Param{Type: t, Null: true}
	}
	ctx, cancel := c.statementContext()
	defer cancel()
	c.process.startWork(&cancel)
	defer c.process.endWork()
	return c.engine.Describe(ctx, c.request(s, nulls))
}

// typeOfText returns the type of a parameter that came as text without one. That is left to the query, as for a
// literal, unless the text is an array and the query wants a list: DuckDB writes those in another way.
func (c *session) typeOfText(s *statement, i int, value []byte) cell.Type {
	if !bytes.HasPrefix(value, []byte("{")) || s.isCommand {
		return cell.Type{}
	}
	if _, _, isArray := pgcatalog.ParseArray(string(value)); !isArray {
		return cell.Type{}
	}
	if s.inferred == nil {
		s.inferred, _, _ = c.infer(s) // running the statement tells what is wrong
	}
	if s.inferred == nil || !pgcatalog.IsArray(&s.inferred[i]) {
		return cell.Type{}
	}
	return s.inferred[i]
}

func (c *session) describeStatement(name string) error {
	s, err := c.statement(name)
	if err == nil {
		err = c.describe(s)
	}
	if err != nil {
		return err
	}
	c.link.Send(&pgproto3.ParameterDescription{ParameterOIDs: s.oids})
	if s.copy != nil {
		c.writer.sendColumns(nil, nil)
	} else {
		c.writer.sendColumns(s.columns, nil)
	}
	return nil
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
		if s.oids[i] == 0 && (format == pgproto3.BinaryFormat && value != nil || s.isList[i]) {
			if err := c.describe(s); err != nil {
				return err
			}
		}
		t := s.params[i]
		if s.oids[i] == 0 {
			t = c.typeOfText(s, i, value)
		}
		param, err := readParam(c.types, s.oids[i], t, format, value)
		if err != nil {
			return query.Errorf(query.BadValue, "parameter $%d: %v", i+1, err)
		}
		p.params = append(p.params, param)
	}
	if err := c.portals.add(m.DestinationPortal, p); err != nil {
		return err
	}
	c.link.Send(&pgproto3.BindComplete{})
	return nil
}
