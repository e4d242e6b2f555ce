package envelope

import (
	"bytes"
	"errors"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// dms reads the envelope of AWS Database Migration Service. data is the row, also in a delete, and
// metadata says among other things what the record's key is made of.
type dms struct{}

var (
	errDMSOperation = errors.New(`field "metadata.operation": the operation of an AWS DMS data record must be ` +
		"load, insert, update or delete")
	errDMSData    = errors.New(`field "data": an AWS DMS data record must have the row`)
	errDMSUnkeyed = errors.New("the AWS DMS event names no primary key, and its partition-key-type is not primary-key")
)

// dmsStatements has the operations of control records, normalized.
var dmsStatements = map[string]Statement{"createtable": CreateTable, "droptable": DropTable}

func (d dms) read(r *Reader, v column.Value, expected bool) (bool, error) {
	metadata := field(v, "metadata")
	isCertain := hasText(metadata, "record-type") &&
		(hasText(metadata, "table-name") || hasText(metadata, "partition-key-type"))
	if !hasText(metadata, "operation") || !isCertain && !expected {
		return false, nil
	}
	o := origin{
		schema: text(metadata, "schema-name"), table: text(metadata, "table-name"),
		millis: millisOf(field(metadata, "commit-timestamp")),
	}
	if o.millis == 0 {
		o.millis = millisOf(field(metadata, "timestamp"))
	}
	isControl := string(r.normalize(text(metadata, "record-type"))) == "control"
	e := Event{Envelope: DMS, RowPath: "data", OldRow: OldRowSome, SharesTopic: true, Source: r.source(o, metadata)}
	switch op := string(r.normalize(text(metadata, "operation"))); {
	case r.isShadowTable(o.table):
		return true, r.skipShadow(o.table)
	case isControl && op == "truncatetable" && len(o.table) > 0:
		e.Op = Truncate
		return true, r.add(e)
	case isControl:
		r.ddl = DDL{dmsStatements[op], DMS, e.Source}
		return true, nil
	case op == "load", op == "read":
		e.Op, e.Snapshot = Create, true
	case op == "insert", op == "create":
		e.Op = Create
	case op == "update":
		e.Op, e.Before = Update, d.beforeImage(v)
	case op == "delete":
		e.Op = Delete
	default:
		return true, errDMSOperation
	}
	e.After = r.asStruct(field(v, "data"))
	if e.After == nil {
		return true, errDMSData
	}
	if e.Op == Delete {
		e.Before, e.After = e.After, nil
	}
	return true, d.addKeyed(r, e, text(metadata, "partition-key-type"), o)
}

// beforeImage returns the old values of an update, in a field that the task's settings name, or nil.
func (dms) beforeImage(v column.Value) column.Value {
	for f := range v.Parts() {
		name := string(f[0].Name)
		if name != "data" && name != "metadata" && name != "control" && is(f, schema.Struct) {
			return f
		}
	}
	return nil
}

func (dms) addKeyed(r *Reader, e Event, keyType []byte, o origin) error {
	values := r.keyText()
	// PartitionIncludeSchemaTable puts the table's name before the key's values.
	r.textBuffer = append(append(append(append(r.textBuffer[:0], o.schema...), '.'), o.table...), '.')
	isTableName := bytes.Equal(values, r.textBuffer[:len(r.textBuffer)-1])
	values = bytes.TrimPrefix(values, r.textBuffer)
	isPrimaryKey := string(r.normalize(keyType)) == "primarykey"
	switch {
	case r.KeyFields != nil && (isPrimaryKey || keyType == nil):
		return r.addByRecordKey(e, '.', errDMSUnkeyed)
	case isPrimaryKey && len(values) > 0 && !isTableName, keyType == nil && r.columnsJoinedAs(values, '.', e.row()) != nil:
		return r.addByText(e, values, '.')
	default:
		return r.addUnkeyed(e, errDMSUnkeyed)
	}
}
