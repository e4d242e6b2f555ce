package postgres

import (
	"context"
	"strings"

	"github.com/frazil-io/frazil/internal/query"
)

// changeView runs a CREATE or a DROP of a materialized view.
func (c *session) changeView(p *portal) (tag string, err error) {
	if c.transaction.current.isReadOnly {
		return "", query.Errorf(query.ReadOnly, "cannot change a materialized view in a read-only transaction")
	}
	var ctx context.Context
	ctx, p.cancel = c.statementContext()
	c.process.startWork(&p.cancel)
	defer c.process.endWork()
	rows, err := c.engine.Run(ctx, c.request(p.statement, p.params))
	if err != nil {
		return "", err
	}
	defer rows.Close()
	for _, notice := range rows.Notices {
		c.remark(notice)
	}
	if c.transaction.isOpen {
		c.remark("this has taken effect already, and ROLLBACK does not undo it")
	}
	return strings.ToUpper(p.statement.tokens[0].Text) + " MATERIALIZED VIEW", nil
}
