package postgres

import (
	"context"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/status"
)

const flushBytes = 64 << 10

// portal is a statement with its values, and then its result.
type portal struct {
	statement *statement
	params    []query.Param
	formats   []int16

	started bool
	columns []cell.Column // nil if it gives no rows
	rows    *query.Rows   // nil for a command
	cancel  context.CancelFunc
}

func (p *portal) close() {
	if p.rows != nil {
		p.rows.Close()
	}
	if p.cancel != nil {
		p.cancel()
	}
}

func (c *session) addPortal(name string, p *portal) error {
	c.closePortal(name)
	if len(c.portals) >= maxPortals {
		return query.Errorf(query.OverLimit, "a session has at most %d open cursors", maxPortals)
	}
	c.portals[name] = p
	return nil
}

func (c *session) closePortal(name string) {
	if p := c.portals[name]; p != nil {
		p.close()
		delete(c.portals, name)
	}
}

func (c *session) closePortals() {
	for name := range c.portals {
		c.closePortal(name)
	}
}

// withPortal starts the portal, if that is yet to be done, and uses it.
func (c *session) withPortal(name string, use func(*portal) error) error {
	p := c.portals[name]
	if p == nil {
		return query.Errorf(noPortal, "cursor %.80q does not exist", name)
	}
	err := c.start(p)
	if err == nil {
		err = use(p)
	}
	if err != nil {
		c.closePortal(name)
	}
	return err
}

// start runs a query up to its first rows.
func (c *session) start(p *portal) (err error) {
	s := p.statement
	if p.started {
		return nil
	}
	p.started = true
	if isCommand(s.tokens) {
		p.columns = c.commandColumns(s.tokens)
		return nil
	}
	var ctx context.Context
	ctx, p.cancel = c.statementContext()
	defer c.allowCancel(p.cancel)()
	if p.rows, err = c.engine.Run(ctx, c.request(s, p.params)); err != nil {
		return err
	}
	p.columns = p.rows.Columns
	if s.described && !slices.EqualFunc(s.columns, p.columns, sameType) {
		return errNewColumns
	}
	s.columns = p.columns
	s.described = s.described || !slices.Contains(s.oids, 0)
	for _, notice := range p.rows.Notices {
		c.notify(notice)
	}
	for _, stale := range p.rows.Stale {
		c.warn("this may lack recent records of table " + stale)
	}
	for _, table := range p.rows.Incomplete {
		c.warn(status.IncompleteWarning(table))
	}
	return nil
}

func sameType(a, b cell.Column) bool {
	oidA, _ := pgcatalog.OID(&a.Type)
	oidB, _ := pgcatalog.OID(&b.Type)
	return oidA == oidB
}

// execute sends up to limit rows, or all if that is zero.
func (c *session) execute(p *portal, limit int64) error {
	if len(p.statement.tokens) == 0 {
		c.wire.Send(&pgproto3.EmptyQueryResponse{})
		return nil
	}
	var (
		tag string
		err error
	)
	if p.rows == nil {
		tag, err = c.command(p)
	} else {
		var sent int64
		if sent, err = c.sendRows(p, p.formats, limit); err == nil && sent == limit && limit > 0 {
			c.wire.Send(&pgproto3.PortalSuspended{})
			return nil
		}
		tag = fmt.Sprint("SELECT ", sent)
	}
	if err == nil {
		c.wire.Send(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
	}
	return err
}

func (c *session) sendRows(p *portal, formats []int16, limit int64) (sent int64, err error) {
	defer c.allowCancel(p.cancel)()
	var (
		message = pgproto3.DataRow{Values: make([][]byte, len(p.columns))}
		text    = make([]byte, 0, 1024)
		unsent  int
	)
	for ; sent < limit || limit == 0; sent++ {
		row, err := p.rows.Next()
		if row == nil {
			return sent, err
		}
		text = text[:0]
		for i, value := range row.Parts() {
			start := len(text)
			message.Values[i] = nil
			if value == nil {
				continue
			}
			if formatOf(formats, i) == pgproto3.BinaryFormat {
				text = appendBinary(text, c.types, value, &p.columns[i].Type)
			} else {
				text = appendText(text, value, &p.columns[i].Type)
			}
			message.Values[i] = text[start:]
		}
		c.wire.Send(&message)
		if unsent += len(text) + 4*len(p.columns); unsent >= flushBytes {
			unsent = 0
			err = c.flush()
			if err != nil {
				return sent, err
			}
		}
	}
	return sent, nil
}

// formatOf reads a list of format codes, in which one stands for all.
func formatOf(formats []int16, i int) int16 {
	if len(formats) == 0 {
		return pgproto3.TextFormat
	}
	return formats[min(i, len(formats)-1)]
}

func describeRows(columns []cell.Column, formats []int16) *pgproto3.RowDescription {
	fields := make([]pgproto3.FieldDescription, len(columns))
	for i, c := range columns {
		fields[i] = pgproto3.FieldDescription{
			Name: []byte(c.Name), DataTypeSize: pgcatalog.Bytes(&c.Type), Format: formatOf(formats, i),
		}
		fields[i].DataTypeOID, fields[i].TypeModifier = pgcatalog.OID(&c.Type)
	}
	return &pgproto3.RowDescription{Fields: fields}
}
