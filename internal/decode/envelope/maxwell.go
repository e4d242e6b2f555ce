package envelope

import (
	"bytes"
	"errors"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// maxwell reads Maxwell's envelope. data is the row, also in a delete, and old lists what an update changed.
// The record's key is {"database": …, "table": …, "pk.id": 1}, or ["database", "table", [{"id": 1}]].
type maxwell struct{}

var maxwellFields = []string{
	"database", "table", "type", "ts", "data", "old", "xid", "xoffset", "commit", "position", "gtid", "server_id",
	"thread_id", "schema_id", "query", "primary_key", "primary_key_columns", "push_ts", "comment", "def", "sql",
	"charset", "encrypted",
}

var (
	errMaxwellType = errors.New(`field "type": a Maxwell event's type must be insert, update, delete, ` +
		"or one of a bootstrap or of DDL")
	errMaxwellData      = errors.New(`field "data": a Maxwell insert, update or delete must have the row`)
	errMaxwellEncrypted = errors.New(`field "encrypted": Maxwell has encrypted the row; set its encrypt to none`)
	errMaxwellUnkeyed   = errors.New("the Maxwell event names no primary key, and neither does its record's key")
)

func (m maxwell) read(r *Reader, v column.Value, expected bool) (bool, error) {
	if !hasText(v, "type") {
		return false, nil
	}
	e := Event{Envelope: Maxwell, RowPath: "data", OldRow: OldRowWhole, SharesTopic: true}
	body, known, statement := "data", true, OtherStatement
	switch string(r.normalize(text(v, "type"))) {
	case "insert":
		e.Op = Create
	case "bootstrapinsert":
		e.Op, e.Snapshot = Create, true
	case "update":
		e.Op = Update
	case "delete":
		e.Op = Delete
	case "tabledrop":
		body, statement = "sql", DropTable
	case "tablecreate":
		body, statement = "sql", CreateTable
	case "tablealter":
		body, statement = "sql", AlterTable
	case "databasecreate", "databasealter", "databasedrop":
		body = "sql"
	case "bootstrapstart", "bootstrapcomplete":
		body = "table"
	case "heartbeat":
	default:
		known = false
	}
	if !m.matches(r, v, body, known, expected) {
		return false, nil
	}
	o := origin{db: text(v, "database"), table: text(v, "table"), millis: millisOf(field(v, "ts"))}
	if altered := field(v, "def"); statement == AlterTable && hasText(altered, "table") {
		o.db, o.table = text(altered, "database"), text(altered, "table") // its name after a rename
	}
	// These are Maxwell's own control tables.
	isOwn := string(o.db) == "maxwell" && (string(o.table) == "bootstrap" || string(o.table) == "heartbeats")
	switch {
	case !known:
		return true, errMaxwellType
	case r.isShadowTable(o.table):
		return true, r.skipShadow(o.table)
	case isOwn:
		return true, nil
	case e.Op == None:
		r.ddl = DDL{statement, Maxwell, r.source(o, nil)}
		return true, nil
	}
	e.Source = r.source(o, v)
	return true, m.addRow(r, v, e)
}

// matches reports whether v is Maxwell's. body is a field that events of its type have, and known says whether that
// type is one of Maxwell's.
func (m maxwell) matches(r *Reader, v column.Value, body string, known, expected bool) bool {
	hasBody := field(v, body) != nil || field(v, "encrypted") != nil
	if expected {
		return hasBody && (known || hasText(v, "database")) || known && hasText(v, "database")
	}
	if !hasBody || !hasText(v, "database") || !isInteger(field(v, "ts")) || body != "sql" && !hasText(v, "table") {
		return false
	}
	if data := field(v, "data"); data != nil && !is(data, schema.Struct) && !is(data, schema.Map) {
		return false
	}
	// A filter may add fields. Such an event, or one of an unknown type, needs another sign.
	hasKey := hasText(r.KeyFields, "database") && hasText(r.KeyFields, "table") && m.hasOnlyKeyFields(r.KeyFields)
	return known && hasOnly(v, maxwellFields) || isInteger(field(v, "xid")) || hasKey
}

func (m maxwell) addRow(r *Reader, v column.Value, e Event) (err error) {
	row := r.asStruct(field(v, "data"))
	switch {
	case row == nil && field(v, "encrypted") != nil:
		return errMaxwellEncrypted
	case row == nil:
		return errMaxwellData
	case e.Op == Delete:
		e.Before = row
	case e.Op == Update:
		e.After, e.Before = row, r.overlay(row, r.asStruct(field(v, "old")))
	default:
		e.After = row
	}
	_, inKey := m.splitKey(r)
	names := field(v, "primary_key_columns")
	if len(names) <= 1 {
		names = r.namesOf(inKey)
	}
	e.Key, err = r.keyOfNames(names, row)
	if err != nil && len(inKey) > 1 {
		e.Key, err = inKey, nil // Maxwell can rename a row's columns, or leave them out, but not those of its key.
	}
	if err != nil {
		return err
	}
	if e.Key == nil {
		return r.addByRecordKey(e, 0, errMaxwellUnkeyed)
	}
	return r.add(e)
}

// namesOf returns the list of the names of a struct's fields, or nil for nil.
func (b *builder) namesOf(v column.Value) column.Value {
	if v == nil {
		return nil
	}
	start := b.open()
	b.nodes[start].Kind = schema.List
	for f := range v.Parts() {
		b.putLeaf(nil, column.Text(f[0].Name))
	}
	return b.finish(start)
}

const maxwellKeyPrefix = "pk."

func (maxwell) hasOnlyKeyFields(key column.Value) bool {
	for f := range key.Parts() {
		name := string(f[0].Name)
		isColumn := bytes.HasPrefix(f[0].Name, []byte(maxwellKeyPrefix))
		if !isColumn && name != "database" && name != "table" && name != "_uuid" {
			return false
		}
	}
	return true
}

// splitKey returns the table and the columns in the record's key, whose names Maxwell has put in lower case.
// The struct is empty if the table has no primary key, and nil if the key is not Maxwell's.
func (m maxwell) splitKey(r *Reader) (o origin, columns column.Value) {
	if key := r.KeyFields; hasText(key, "database") && hasText(key, "table") && m.hasOnlyKeyFields(key) {
		start := r.open()
		for f := range key.Parts() {
			if name, ok := bytes.CutPrefix(f[0].Name, []byte(maxwellKeyPrefix)); ok {
				r.put(name, f)
			}
		}
		return origin{db: text(key, "database"), table: text(key, "table")}, r.finish(start)
	}
	key := r.keyArray()
	if len(key) < 4 || key[1].Kind != schema.String || key[2].Kind != schema.String || key[3].Kind != schema.List {
		return origin{}, nil
	}
	start := r.open()
	for element := range key.At(3).Parts() {
		r.nodes = append(r.nodes, element[1:]...)
	}
	return origin{db: key[1].Bytes, table: key[2].Bytes}, r.finish(start)
}

func (m maxwell) readKey(r *Reader, e *Event) bool {
	o, columns := m.splitKey(r)
	switch len(columns) {
	case 0:
		return false
	case 1:
		e.Unkeyed = errKeyOfNoRow
	default:
		e.Key, e.Source, e.SharesTopic = columns, r.source(o, nil), true
	}
	return true
}
