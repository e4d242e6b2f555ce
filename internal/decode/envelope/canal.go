package envelope

import (
	"bytes"
	"errors"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// canal reads Canal's flat messages, which TiCDC and Flink write too. data lists the rows of one
// statement, with every value as text, and old lists for each what an update changed.
type canal struct{}

var (
	errCanalType = errors.New(`field "type": a Canal event's type must be INSERT, UPDATE, DELETE, ` +
		"or that of a control event")
	errCanalData    = errors.New(`field "data": a Canal insert, update or delete must have a list of rows`)
	errCanalOld     = errors.New(`field "old": a Canal update must list as many old rows as new ones, or none`)
	errCanalUnkeyed = errors.New("the Canal event names no primary key in pkNames")
	errOnlyKey      = errors.New("TiCDC has sent only the key of a row that was too large for a message: " +
		"raise the changefeed's max-message-bytes")
)

func (c canal) read(r *Reader, v column.Value, expected bool) (bool, error) {
	isDDL := field(v, "isDdl")
	if !hasText(v, "type") || !c.matches(v, isDDL, expected) {
		return false, nil
	}
	e := Event{Envelope: Canal, Rebuilt: true, OldRow: OldRowWhole, SharesTopic: true}
	normalized := r.normalize(text(v, "type"))
	op, statement, known := canalType(normalized)
	e.Op = op
	e.Snapshot = string(normalized) == "init"
	if !known && !isTrue(isDDL) {
		return true, errCanalType
	}
	o := origin{db: text(v, "database"), table: text(v, "table"), millis: millisOf(field(v, "es"))}
	e.Source = r.source(o, v)
	switch {
	case r.isShadowTable(o.table):
		return true, r.skipShadow(o.table)
	case e.Op == Truncate && len(o.table) == 0:
		return true, nil
	case e.Op == Truncate:
		return true, r.add(e)
	case e.Op == None, isTrue(isDDL):
		// A temporary table may have the name of another.
		if !bytes.Contains(r.normalize(text(v, "sql")), []byte(" temporary ")) {
			r.ddl = DDL{statement, Canal, e.Source}
		}
		return true, nil
	case e.Op != Delete && hasOnlyKey(field(v, "_tidb")):
		return true, errOnlyKey
	default:
		return true, c.addRows(r, v, e)
	}
}

// matches reports whether v, which has a type, is Canal's. isDDL is its field of that name, which Flink leaves out.
func (canal) matches(v, isDDL column.Value, expected bool) bool {
	hasRows := is(field(v, "data"), schema.List)
	switch {
	case expected:
		return isDDL != nil || hasRows
	case isDDL == nil:
		return hasRows && is(field(v, "pkNames"), schema.List) && hasText(v, "database") && hasText(v, "table")
	default:
		return is(isDDL, schema.Bool) && (v.Field("database") != nil || v.Field("table") != nil) &&
			(v.Field("mysqlType") != nil || v.Field("pkNames") != nil || v.Field("es") != nil)
	}
}

// canalType returns what an event of a normalized type does. The op of a control event is None.
func canalType(normalized []byte) (op Op, statement Statement, known bool) {
	switch string(normalized) {
	case "insert", "init":
		op = Create
	case "update":
		op = Update
	case "delete":
		op = Delete
	case "truncate":
		op = Truncate
	case "create":
		statement = CreateTable
	case "erase":
		statement = DropTable
	case "alter", "rename":
		statement = AlterTable
	case "cindex", "dindex", "query", "gtid", "xacommit", "xarollback", "mheartbeat", "tidbwatermark":
	default:
		return None, OtherStatement, false
	}
	return op, statement, true
}

// hasOnlyKey reports whether TiCDC's fields, which may be nil, say that it has left out the other columns.
func hasOnlyKey(v column.Value) bool {
	return isTrue(field(v, "onlyHandleKey")) || isTrue(field(v, "handleKeyOnly")) ||
		len(text(v, "claimCheckLocation")) > 0
}

// addRows adds an event like e for each row of the message.
func (c canal) addRows(r *Reader, v column.Value, e Event) error {
	rows, oldRows, names := field(v, "data"), field(v, "old"), field(v, "pkNames")
	if e.Op == Delete && len(rows) <= 1 && oldRows != nil {
		rows = oldRows // as some cloud services write Canal's messages
	}
	if !is(rows, schema.List) {
		return errCanalData
	}
	if e.Op != Update || !is(oldRows, schema.List) || len(oldRows) == 1 {
		oldRows = nil
	}
	types := column.IndexOf(r.asStruct(field(v, "mysqlType")))
	nextOld := 1
	isAlone := len(rows) > 1 && len(rows.At(1)) == len(rows)-1
	for element := range rows.Parts() {
		row, err := c.typedRow(r, element, &types)
		if err != nil {
			return plan.In(rows[0].Name, err)
		}
		event := e
		event.After = row
		if e.Op == Delete {
			event.Before, event.After = row, nil
		}
		if oldRows != nil {
			if nextOld == len(oldRows) {
				return errCanalOld
			}
			old := oldRows.At(nextOld)
			nextOld += len(old)
			event.Before, err = c.oldRow(r, row, old, &types)
			if err != nil {
				return plan.In(oldRows[0].Name, err)
			}
		}
		event.Key, err = r.keyOfNames(names, row)
		switch {
		case err != nil:
		case event.Key != nil:
			err = r.add(event)
		case isAlone:
			err = r.addByRecordKey(event, 0, errCanalUnkeyed)
		default:
			err = r.addUnkeyed(event, errCanalUnkeyed)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (c canal) oldRow(r *Reader, row, changed column.Value, types *column.Index) (column.Value, error) {
	if is(changed, schema.Null) {
		return row, nil
	}
	old, err := c.typedRow(r, changed, types)
	return r.overlay(row, old), err
}

var errNotRow = errors.New("a row that is not an object")

// typedRow returns the row with each text converted to the type that mysqlType gives its column.
func (canal) typedRow(r *Reader, v column.Value, types *column.Index) (column.Value, error) {
	row := r.asStruct(v)
	if row == nil {
		return nil, errNotRow
	}
	start := r.open()
	for f := range row.Parts() {
		declared := types.Find(f[0].Name)
		if f[0].Kind != schema.String || !is(declared, schema.String) {
			r.put(f[0].Name, f)
			continue
		}
		n, err := mysqlValue(r, f[0].Bytes, declared[0].Bytes)
		if err != nil {
			return nil, plan.In(f[0].Name, err)
		}
		r.putLeaf(f[0].Name, n)
	}
	return r.finish(start), nil
}
