package postgres

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/status"
)

const maxPortals = 64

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

// resultColumns returns nil unless the portal sends its rows as a query does.
func (p *portal) resultColumns() []cell.Column {
	if p.statement.copy != nil {
		return nil
	}
	return p.columns
}

// portals are a session's portals and cursors, by name.
type portals map[string]*portal

func (all portals) add(name string, p *portal) error {
	all.close(name)
	if len(all) >= maxPortals {
		return query.Errorf(query.OverLimit, "a session has at most %d open cursors", maxPortals)
	}
	all[name] = p
	return nil
}

func (all portals) close(name string) {
	if p := all[name]; p != nil {
		p.close()
		delete(all, name)
	}
}

func (all portals) closeAll() {
	for name := range all {
		all.close(name)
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
		c.portals.close(name)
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
	if s.isCommand {
		p.columns = c.commandColumns(s)
		return nil
	}
	var ctx context.Context
	ctx, p.cancel = c.statementContext()
	c.process.startWork(&p.cancel)
	defer c.process.endWork()
	if p.rows, err = c.engine.Run(ctx, c.request(s, p.params)); err != nil {
		return err
	}
	p.columns = pgcatalog.WithOIDs(s.tokens, p.rows.Columns)
	if s.described && s.copy == nil && !slices.EqualFunc(s.columns, p.columns, sameType) {
		return errNewColumns
	}
	s.columns = p.columns
	s.described = s.described || !slices.Contains(s.oids, 0)
	for _, notice := range p.rows.Notices {
		c.remark(notice)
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
		c.link.Send(&pgproto3.EmptyQueryResponse{})
		return nil
	}
	if p.rows == nil {
		tag, err := c.command(p)
		if err == nil {
			c.link.Send(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
		}
		return err
	}
	c.process.startWork(&p.cancel)
	defer c.process.endWork()
	if p.statement.copy != nil {
		sent, err := c.writer.sendCopy(p)
		if err == nil {
			c.writer.sendCount("COPY", sent)
		}
		return err
	}
	sent, err := c.writer.sendRows(p, p.formats, limit)
	switch {
	case err != nil:
	case sent == limit && limit > 0:
		c.link.Send(&pgproto3.PortalSuspended{})
	default:
		c.writer.sendCount("SELECT", sent)
	}
	return err
}
