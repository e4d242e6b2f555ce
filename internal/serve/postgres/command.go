package postgres

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/frazil-io/frazil/internal/failure/suggest"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/token"
)

// commandColumns returns nil for a command that gives no rows.
func (c *session) commandColumns(s *statement) []cell.Column {
	switch l := s.tokens; {
	case s.calls != nil:
		return s.calls.columns
	case l.Has(0, "show", "all"):
		text := pgcatalog.Scalar(cell.Text)
		return []cell.Column{{Name: "name", Type: text}, {Name: "setting", Type: text}, {Name: "description", Type: text}}
	case l.Has(0, "show"):
		name, _ := cutSettingName(l[1:])
		return []cell.Column{{Name: name, Type: pgcatalog.Scalar(cell.Text)}}
	case l.Has(0, "fetch") && c.portals[l[len(l)-1].Value()] != nil:
		return c.portals[l[len(l)-1].Value()].columns
	default:
		return nil
	}
}

// command runs a command, and returns the tag for its CommandComplete message.
func (c *session) command(p *portal) (tag string, err error) {
	l := p.statement.tokens
	if query.ChangesViews(l) {
		return c.changeView(p)
	}
	word, last := l[0].Value(), l[len(l)-1].Value()
	tag = strings.ToUpper(word)
	switch word {
	case "select":
		tag, err = c.call(p)
	case "begin", "start", "commit", "end", "rollback", "abort", "savepoint", "release":
		tag = c.controlTransaction(l)
	case "set":
		c.warnOfIsolation(l)
		c.transaction.takeAccessMode(l)
		err = c.set(l[1:])
	case "reset":
		name, _ := cutSettingName(l[1:])
		err = c.change(change{name: name, isReset: true})
	case "show":
		err = c.show(l[1:])
	case "discard":
		tag += " " + strings.ToUpper(last)
		if last == "all" {
			clear(c.statements)
			err = c.change(change{name: "all", isReset: true})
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
	case "fetch", "move":
		tag, err = c.fetch(l, p.formats)
	case "close":
		tag = c.closeCursors(p)
	case "unlisten": // there is no LISTEN, so it has nothing to undo
	}
	return tag, err
}

func (c *session) controlTransaction(l token.List) (tag string) {
	t := &c.transaction
	word, last := l[0].Value(), l[len(l)-1].Value()
	chains := t.isOpen && l.Has(len(l)-2, "and", "chain")
	wasReadOnly := t.current.isReadOnly
	switch word {
	case "begin":
		t.begin()
		t.takeAccessMode(l)
		c.warnOfIsolation(l)
		return "BEGIN"
	case "start":
		t.begin()
		t.takeAccessMode(l)
		c.warnOfIsolation(l)
		return "START TRANSACTION"
	case "savepoint":
		t.addSavepoint(last)
		return "SAVEPOINT"
	case "release":
		t.release(last)
		return "RELEASE"
	case "commit", "end":
		tag = "COMMIT"
		t.commit()
	default:
		if l.Has(1, "to") || l.Has(2, "to") {
			t.rollBackTo(last)
			return "ROLLBACK"
		}
		tag = "ROLLBACK"
		t.rollBack()
	}
	if chains {
		t.begin()
		t.setReadOnly(wasReadOnly, true)
	}
	return tag
}

func (c *session) warnOfIsolation(l token.List) {
	for i := range l {
		if l.Has(i, "repeatable", "read") || l.Has(i, "level", "serializable") {
			c.warn("each statement reads snapshots of its own, as under READ COMMITTED")
		}
	}
}

// cutSettingName reads the name that SET, SHOW or RESET is given.
func cutSettingName(l token.List) (name string, rest token.List) {
	switch {
	case l.Has(0, "time", "zone"):
		return "timezone", l[2:]
	case l.Has(0, "transaction", "isolation"):
		return "transaction_isolation", l[2:]
	case l.Has(0, "schema"):
		return "search_path", l[1:]
	case len(l) == 0:
		return "", nil
	}
	parts := []string{l[0].Value()}
	for l.Has(1, ".") && len(l) > 2 {
		l = l[2:]
		parts = append(parts, l[0].Value())
	}
	return strings.ToLower(strings.Join(parts, ".")), l[1:]
}

// show reads what follows SHOW, and sends its rows.
func (c *session) show(l token.List) error {
	if l.Has(0, "all") {
		all := pgcatalog.FixedSettings()
		maps.Copy(all, c.transaction.current.values())
		for _, name := range slices.Sorted(maps.Keys(all)) {
			c.link.Send(&pgproto3.DataRow{Values: [][]byte{[]byte(name), []byte(all[name]), nil}})
		}
		return nil
	}
	name, _ := cutSettingName(l)
	value, err := c.transaction.current.show(name)
	if err == nil {
		c.link.Send(&pgproto3.DataRow{Values: [][]byte{[]byte(value)}})
	}
	return err
}

// set reads what follows SET.
func (c *session) set(l token.List) error {
	local := l.Has(0, "local")
	if (local || l.Has(0, "session")) && !l.Has(1, ".") {
		l = l[1:]
	}
	name, rest := cutSettingName(l)
	var value strings.Builder
	for _, t := range rest {
		if !slices.Contains([]string{"=", "to", "default"}, strings.ToLower(t.Text)) {
			text, err := readValue(t)
			if err != nil {
				return err
			}
			value.WriteString(text)
		}
	}
	isReset := len(rest) > 0 && strings.EqualFold(rest[len(rest)-1].Text, "default")
	return c.change(change{name: name, value: value.String(), isReset: isReset, isLocal: local})
}

// ownSettings are those that PostgreSQL lacks. Since unknown settings are ignored, a typo in one gets a warning.
var ownSettings = []string{"max_staleness", "result_cache", "sql_dialect"}

func (c *session) change(to change) error {
	if to.name == "timezone" && !slices.Contains([]string{"", "UTC", "GMT", "ETC/UTC", "0"}, strings.ToUpper(to.value)) {
		c.warn("the time zone stays UTC: convert with AT TIME ZONE")
	}
	const longestTypo = 32
	if len(to.name) <= longestTypo && !strings.Contains(to.name, ".") {
		if meant, ok := suggest.Closest(to.name, ownSettings); ok && meant != to.name {
			c.warn(fmt.Sprintf("the setting %q is ignored. Did you mean %s?", to.name, meant))
		}
	}
	return c.transaction.change(to)
}
