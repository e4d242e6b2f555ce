package postgres

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgtype"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/cell"
	"github.com/frazil-io/frazil/internal/query/pgcatalog"
	"github.com/frazil-io/frazil/internal/query/token"
)

// sessionFunction is a function that reads or changes a session.
type sessionFunction struct {
	name      string
	result    cell.Kind
	arguments []uint32 // their types
	// hasEffect means that DuckDB cannot run it.
	hasEffect bool
}

var sessionFunctions = []sessionFunction{
	{"current_setting", cell.Text, []uint32{pgtype.TextOID}, false},
	{"pg_backend_pid", cell.Integer, nil, false},
	{"set_config", cell.Text, []uint32{pgtype.TextOID, pgtype.TextOID, pgtype.BoolOID}, true},
	{"pg_advisory_unlock_all", cell.Text, nil, true},
	{"pg_cancel_backend", cell.Bool, []uint32{pgtype.Int4OID}, true},
	{"pg_terminate_backend", cell.Bool, []uint32{pgtype.Int4OID}, true},
}

// calls is a SELECT of nothing but session functions, whose arguments are constants or parameters.
// The session runs them from left to right. They need no worker, so a query can be stopped while all are busy.
type calls struct {
	list    []call
	columns []cell.Column
	// ofActivity means that it selects one process from pg_stat_activity, and has no row if there is none.
	ofActivity bool
}

type call struct {
	*sessionFunction
	given token.List // a token for each argument
}

// readCalls returns nil unless the SELECT is such a one, and has an effect.
func readCalls(l token.List) *calls {
	var (
		all       calls
		hasEffect bool
	)
	for l = l[1:]; ; l = l[1:] {
		one, rest, ok := cutCall(l)
		if !ok {
			return nil
		}
		name := one.name
		if l = rest; l.Has(0, "as") {
			l = l[1:]
		}
		if len(l) > 0 && (l[0].Kind == token.Word || l[0].Kind == token.Quoted) && !l.Has(0, "from") {
			name, l = l[0].Value(), l[1:]
		}
		all.list = append(all.list, one)
		all.columns = append(all.columns, cell.Column{Name: name, Type: pgcatalog.Scalar(one.result)})
		hasEffect = hasEffect || one.hasEffect
		if !l.Has(0, ",") {
			break
		}
	}
	given := all.list[0].given
	if len(all.list) == 1 && len(given) == 1 && given.Has(0, "pid") && len(l) == 6 &&
		l.Has(0, "from", "pg_stat_activity", "where", "pid", "=") {
		given[0], l, all.ofActivity = l[5], nil, true
	}
	hasColumn := slices.ContainsFunc(all.list, func(one call) bool { return slices.ContainsFunc(one.given, isColumn) })
	if len(l) > 0 || !hasEffect || hasColumn {
		return nil
	}
	return new(all)
}

func isColumn(t token.Token) bool {
	return t.Kind == token.Quoted || t.Kind == token.Word && !slices.Contains([]string{"true", "false", "null"}, t.Value())
}

// cutCall reads the call that the tokens start with.
func cutCall(l token.List) (one call, rest token.List, ok bool) {
	if len(l) > 2 && l[1].Text == "." && l.Has(0, "pg_catalog") {
		l = l[2:]
	}
	if len(l) < 3 || l[1].Text != "(" {
		return one, nil, false
	}
	at := slices.IndexFunc(sessionFunctions, func(f sessionFunction) bool { return strings.EqualFold(f.name, l[0].Text) })
	if at < 0 {
		return one, nil, false
	}
	one.sessionFunction = &sessionFunctions[at]
	l = l[2:]
	for len(l) > 1 && !l.Has(0, ")") {
		one.given, l = append(one.given, l[0]), l[1:]
		if l.Has(0, "::") && len(l) > 2 { // the function's own types apply
			l = l[2:]
		}
		if !l.Has(0, ",") {
			break
		}
		l = l[1:]
	}
	if !l.Has(0, ")") || len(one.given) != len(one.arguments) {
		return one, nil, false
	}
	return one, l[1:], true
}

// declareParams gives each parameter that has no type that of its argument.
func (all *calls) declareParams(oids []uint32) {
	for _, one := range all.list {
		for i, t := range one.given {
			if t.Kind == token.Param && t.Number() > 0 {
				oids[t.Number()-1] = cmp.Or(oids[t.Number()-1], one.arguments[i])
			}
		}
	}
}

// values returns the arguments. The text of a null is empty.
func (one call) values(params []query.Param) ([]query.Param, error) {
	values := make([]query.Param, len(one.given))
	for i, t := range one.given {
		switch {
		case t.Kind == token.Param && (t.Number() < 1 || t.Number() > len(params)):
			return nil, query.Errorf(query.Invalid, "there is no parameter %s", t.Text)
		case t.Kind == token.Param:
			values[i] = params[t.Number()-1]
		case one.given.Has(i, "null"):
			values[i].Null = true
		default:
			text, err := readValue(t)
			if err != nil {
				return nil, err
			}
			values[i].Text = text
		}
	}
	return values, nil
}

// call runs a portal's calls, and sends their row.
func (c *session) call(p *portal) (tag string, err error) {
	var row cell.Cell
	for _, one := range p.statement.calls.list {
		arguments, err := one.values(p.params)
		if err != nil {
			return "", err
		}
		result, err := c.callFunction(one.name, arguments)
		if err != nil {
			return "", err
		}
		if p.statement.calls.ofActivity && one.result == cell.Bool && result.Int() == 0 {
			return "SELECT 0", nil
		}
		var start int
		row, start = cell.Begin(row)
		row = cell.End(append(row, result...), start)
	}
	c.writer.sendRow(row, p.columns, p.formats)
	return "SELECT 1", nil
}

func (c *session) callFunction(name string, arguments []query.Param) (cell.Cell, error) {
	switch name {
	case "current_setting":
		value, err := c.transaction.current.show(strings.ToLower(arguments[0].Text))
		return cell.Cell(value), err
	case "set_config":
		return c.setConfig(strings.ToLower(arguments[0].Text), arguments[1], arguments[2].Text)
	case "pg_backend_pid":
		return binary.BigEndian.AppendUint64(nil, uint64(c.process.key.ProcessID)), nil
	case "pg_cancel_backend", "pg_terminate_backend":
		id, err := strconv.ParseUint(arguments[0].Text, 10, 32)
		if err != nil {
			return nil, query.Errorf(query.BadValue, "%s takes what pg_backend_pid() gives", name)
		}
		found, err := c.registry.signal(c.caller.Name(), uint32(id), name == "pg_terminate_backend")
		if !found {
			return binary.BigEndian.AppendUint64(nil, 0), err
		}
		return binary.BigEndian.AppendUint64(nil, 1), nil
	default: // there are no advisory locks to release
		return nil, nil
	}
}

// setConfig returns the value that the setting then has, or the given one if SHOW does not know the setting.
func (c *session) setConfig(name string, value query.Param, isLocal string) (cell.Cell, error) {
	local, ok := parseBool(cmp.Or(isLocal, "false"))
	if !ok || name == "all" {
		return nil, query.Errorf(query.BadValue, "write set_config('name', 'value', false), or true for SET LOCAL")
	}
	if err := c.change(change{name: name, value: value.Text, isReset: value.Null, isLocal: local}); err != nil {
		return nil, err
	}
	if now, err := c.transaction.current.show(name); err == nil {
		return cell.Cell(now), nil
	}
	return cell.Cell(value.Text), nil
}
