package postgres

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/token"
)

var errDeclare = query.Errorf(query.Syntax, "write DECLARE name CURSOR FOR query")

// declare opens a cursor, which goes forward only, and ends with its transaction.
func (c *session) declare(l token.List, params []query.Param) error {
	at := slices.IndexFunc(l, func(t token.Token) bool { return t.Kind == token.Word && t.Value() == "for" })
	if at < 3 {
		return errDeclare
	}
	s, err := newStatement(l[at+1:])
	switch {
	case err != nil || s.isCommand || s.copy != nil:
		return errDeclare
	case !c.transaction.isOpen:
		return query.Errorf(query.Unsupported, "a cursor lasts for its transaction: BEGIN one first")
	}
	if err := c.portals.add(l[1].Value(), &portal{statement: s, params: params}); err != nil {
		return err
	}
	return c.withPortal(l[1].Value(), func(*portal) error { return nil })
}

// fetch runs FETCH, or MOVE, which skips the rows that FETCH would send.
func (c *session) fetch(l token.List, formats []int16) (tag string, err error) {
	limit, all := int64(1), false
	for _, t := range l[1:max(len(l)-1, 1)] {
		switch t.Value() {
		case "all":
			limit, all = 0, true
		case "forward", "next", "from", "in":
		default:
			if limit, err = strconv.ParseInt(t.Text, 10, 64); err != nil {
				return "", query.Errorf(query.Unsupported, "a cursor goes forward only: write FETCH count FROM name")
			}
		}
	}
	var rows int64
	err = c.withPortal(l[len(l)-1].Value(), func(p *portal) (err error) {
		if p.rows == nil || limit == 0 && !all {
			return nil
		}
		c.process.startWork(&p.cancel)
		defer c.process.endWork()
		if l.Has(0, "move") {
			rows, err = skipRows(p.rows, limit)
		} else {
			rows, err = c.writer.sendRows(p, formats, limit)
		}
		return err
	})
	return fmt.Sprint(strings.ToUpper(l[0].Text), " ", rows), err
}

// skipRows skips up to limit rows, or all if that is zero.
func skipRows(rows *query.Rows, limit int64) (skipped int64, err error) {
	for ; skipped < limit || limit == 0; skipped++ {
		if row, err := rows.Next(); row == nil {
			return skipped, err
		}
	}
	return skipped, nil
}

// closeCursors runs the CLOSE of a portal.
func (c *session) closeCursors(closing *portal) (tag string) {
	l := closing.statement.tokens
	for name, cursor := range c.portals {
		if cursor != closing && (name == l[len(l)-1].Value() || l.Has(1, "all")) {
			c.portals.close(name)
		}
	}
	if l.Has(1, "all") {
		return "CLOSE CURSOR ALL"
	}
	return "CLOSE CURSOR"
}
