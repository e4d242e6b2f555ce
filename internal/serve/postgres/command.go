package postgres

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/token"
)

// A command is a statement about the session, which DuckDB never sees.
var commandWords = []string{
	"begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release",
	"set", "reset", "show", "discard", "deallocate", "declare", "fetch", "close",
}

func isCommand(l token.List) bool {
	if len(l) == 0 {
		return true
	}
	isShowTables := l.Has(len(l)-1, "tables") // which is a query of the catalog
	return l[0].Kind == token.Word && slices.Contains(commandWords, l[0].Value()) && !isShowTables
}

// commandColumns returns nil for a command that gives no rows.
func (c *session) commandColumns(l token.List) []cell.Column {
	if l.Has(0, "show") {
		return []cell.Column{{Name: settingName(l[1:]), Type: pgcatalog.Scalar(cell.Text)}}
	}
	if l.Has(0, "fetch") && c.portals[l[len(l)-1].Value()] != nil {
		return c.portals[l[len(l)-1].Value()].columns
	}
	return nil
}

// command runs a command, and returns the tag for its CommandComplete message.
func (c *session) command(p *portal) (tag string, err error) {
	l := p.statement.tokens
	word, last := l[0].Value(), l[len(l)-1].Value()
	tag = strings.ToUpper(word)
	switch word {
	case "begin", "start":
		if !c.inTransaction {
			c.atBegin = c.persistent
		}
		c.inTransaction = true
		if word == "start" {
			tag = "START TRANSACTION"
		}
		c.warnOfIsolation(l)
	case "commit", "end":
		tag = "COMMIT"
		c.inTransaction = false
		c.settings = c.persistent
	case "rollback", "abort":
		tag = "ROLLBACK"
		if c.inTransaction && !l.Has(1, "to") && !l.Has(2, "to") {
			c.inTransaction = false
			c.settings = c.atBegin
			c.persistent = c.atBegin
		}
	case "set":
		c.warnOfIsolation(l)
		err = c.set(l[1:])
	case "reset":
		err = c.change(settingName(l[1:]), nil, false)
	case "show":
		var value string
		if value, err = c.show(settingName(l[1:])); err == nil {
			c.wire.Send(&pgproto3.DataRow{Values: [][]byte{[]byte(value)}})
		}
	case "discard":
		tag += " " + strings.ToUpper(last)
		if last == "all" {
			clear(c.statements)
			err = c.change("all", nil, false)
		}
	case "deallocate":
		delete(c.statements, last)
		if last == "all" && l[len(l)-1].Kind == token.Word {
			tag = "DEALLOCATE ALL" // by which drivers know to empty their caches
			clear(c.statements)
		}
	case "declare":
		tag = "DECLARE CURSOR"
		err = c.declare(l, p.params)
	case "fetch":
		tag, err = c.fetch(l, p.formats)
	case "close":
		for name, cursor := range c.portals {
			if cursor != p && (name == last || l.Has(1, "all")) {
				c.closePortal(name)
			}
		}
		tag = "CLOSE CURSOR"
		if l.Has(1, "all") {
			tag = "CLOSE CURSOR ALL"
		}
	}
	return tag, err
}

func (c *session) warnOfIsolation(l token.List) {
	for i := range l {
		if l.Has(i, "repeatable", "read") || l.Has(i, "level", "serializable") {
			c.warn("each statement reads snapshots of its own, as under READ COMMITTED")
		}
	}
}

// declare opens a cursor, which goes forward only, and ends with its transaction.
func (c *session) declare(l token.List, params []query.Param) error {
	at := slices.IndexFunc(l, func(t token.Token) bool { return t.Kind == token.Word && t.Value() == "for" })
	switch {
	case at < 3 || isCommand(l[at+1:]):
		return query.Errorf(query.Syntax, "write DECLARE name CURSOR FOR query")
	case !c.inTransaction:
		return query.Errorf(query.Unsupported, "a cursor lasts for its transaction: BEGIN one first")
	}
	if err := c.addPortal(l[1].Value(), &portal{statement: &statement{tokens: l[at+1:]}, params: params}); err != nil {
		return err
	}
	return c.withPortal(l[1].Value(), func(*portal) error { return nil })
}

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
	var sent int64
	err = c.withPortal(l[len(l)-1].Value(), func(p *portal) (err error) {
		if p.rows != nil && (limit > 0 || all) {
			sent, err = c.sendRows(p, formats, limit)
		}
		return err
	})
	return fmt.Sprint("FETCH ", sent), err
}
