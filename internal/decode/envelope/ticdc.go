package envelope

import (
	"bytes"
	"errors"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// ticdc reads the two protocols that are TiCDC's own: Avro with the op in the row, and Simple.
// Its other protocols are Canal's envelope and Debezium's.
type ticdc struct{}

// ticdcConnector is how TiCDC calls itself in Debezium's envelope.
const ticdcConnector = "TiCDC"

var (
	errTiCDCOp    = errors.New(`field "_tidb_op": a TiCDC event's op must be c, u or d`)
	errSimpleType = errors.New(`field "type": a TiCDC event's type must be INSERT, UPDATE, DELETE, ` +
		"or that of a control event")
	errSimpleRow     = errors.New("a TiCDC insert or update must have the row in data, and a delete in old")
	errSimpleUnkeyed = errors.New("the events of TiCDC's Simple protocol do not name their primary key")
)

func (t ticdc) read(r *Reader, v column.Value, _ bool) (bool, error) {
	switch {
	case hasText(v, "_tidb_op"):
		return true, t.addRow(r, v)
	case hasText(v, "type") && field(v, "commitTs") != nil && field(v, "buildTs") != nil && field(v, "version") != nil:
		return true, t.addSimple(r, v)
	default:
		return false, nil
	}
}

// addRow adds an event of the Avro protocol. A delete has the old row, and the other fields that
// TiCDC adds stay columns, as they are in a topic that sends no op.
func (ticdc) addRow(r *Reader, v column.Value) error {
	e := Event{Envelope: TiCDC, Op: opOf(r.normalize(text(v, "_tidb_op"))), After: v, OldRow: OldRowWhole}
	if e.Op == None || e.Op == Truncate {
		return errTiCDCOp
	}
	const oldRowField = "_ticdc_before"
	if v.Field(oldRowField) != nil {
		start := r.open()
		for f := range v.Parts() {
			if string(f[0].Name) != oldRowField {
				r.put(f[0].Name, f)
			}
		}
		e.After, e.Before = r.finish(start), structField(v, oldRowField)
		e.Rebuilt = true
	}
	if e.Op == Delete {
		e.Before, e.After = e.After, nil
	}
	if millis := millisOf(field(v, "_tidb_commit_physical_time")); millis != 0 {
		e.Source = r.source(origin{millis: millis}, nil)
	}
	return r.add(e)
}

// addSimple adds an event of the Simple protocol, whose values are text. Their types and the primary key
// are only in control events.
func (ticdc) addSimple(r *Reader, v column.Value) error {
	normalized := r.normalize(text(v, "type"))
	op, statement, known := canalType(normalized)
	switch {
	case string(normalized) == "watermark", string(normalized) == "bootstrap":
		return nil
	case !known:
		return errSimpleType
	}
	o := origin{db: text(v, "database"), table: text(v, "table")}
	if commit := field(v, "commitTs"); isInteger(commit) {
		const logicalBits = 18
		o.millis = commit[0].Int >> logicalBits
	}
	e := Event{Envelope: TiCDC, Op: op, Rebuilt: true, OldRow: OldRowWhole, SharesTopic: true}
	if op == Truncate || op == None {
		table := field(v, "tableSchema")
		o.db, o.table = text(table, "schema"), text(table, "table")
		e.Source = r.source(o, v)
		if op == Truncate && len(o.table) > 0 {
			return r.add(e)
		}
		r.ddl = DDL{statement, TiCDC, e.Source}
		return nil
	}
	e.Before, e.After = r.asStruct(field(v, "old")), r.asStruct(field(v, "data"))
	e.Source = r.source(o, v)
	switch {
	case op == Delete && e.Before == nil, op != Delete && e.After == nil:
		return errSimpleRow
	case op != Delete && hasOnlyKey(v):
		return errOnlyKey
	default:
		return r.addUnkeyed(e, errSimpleUnkeyed)
	}
}

// readTiCDCDDL reads the statement of a control event in Debezium's envelope, since TiCDC sends no op for
// a truncate. Debezium's own DDL must not count, since every snapshot says DROP TABLE and CREATE TABLE.
func readTiCDCDDL(r *Reader, f *debeziumFields) error {
	if !is(f.ddl, schema.String) || string(text(f.source, "connector")) != ticdcConnector ||
		len(text(f.source, "table")) == 0 {
		return nil
	}
	statement := bytes.TrimSpace(f.ddl[0].Bytes)
	for bytes.HasPrefix(statement, []byte("/*")) {
		_, statement, _ = bytes.Cut(statement, []byte("*/"))
		statement = bytes.TrimSpace(statement)
	}
	switch words := bytes.Fields(r.normalize(statement)); {
	case len(words) < 2:
	case string(words[0]) == "truncate":
		return r.add(Event{Envelope: TiCDC, Debezium: true, Op: Truncate, Source: f.source})
	case string(words[1]) == "table":
		r.ddl = DDL{sqlStatements[string(words[0])], TiCDC, f.source}
	}
	return nil
}

var sqlStatements = map[string]Statement{
	"create": CreateTable, "drop": DropTable, "alter": AlterTable, "rename": AlterTable,
}
