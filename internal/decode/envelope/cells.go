package envelope

import (
	"errors"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// A write to ScyllaDB, Cassandra or YugabyteDB may touch only some columns. Their connectors use Debezium's
// envelope, and wrap each column in a cell. A cell that is null, or not set, leaves its column as it was.
//
//	ScyllaDB    {"value": 1}, but for the key's columns
//	Cassandra   {"value": 1, "deletion_ts": null, "set": true}
//	YugabyteDB  {"value": 1, "set": true}, also in the record's key

var errManyRows = errors.New("a delete of a whole partition, or of a range of its rows, cannot be " +
	"applied, since it does not list them: delete rows by their whole primary key")

var cellFields = []string{"value", "set", "deletion_ts"}

// cellsOf returns the envelope whose cells the event's rows have, or "".
func cellsOf(r *Reader, e *Event, connector []byte) Name {
	row := e.row()
	if !is(row, schema.Struct) {
		return ""
	}
	switch {
	case string(connector) == "cassandra", string(connector) == "dse", r.Table.Setting == Cassandra:
		return Cassandra
	case string(connector) == "scylla" || r.Table.Setting == Scylla:
		if hasScyllaCells(r, row) {
			return Scylla
		}
		return ""
	case hasOnlySetCells(row), string(connector) == "yugabytedb" && hasSetCell(row):
		// One of YugabyteDB's two connectors calls itself postgresql.
		return YugabyteDB
	default:
		return ""
	}
}

// hasScyllaCells tells the connector's legacy format from its advanced one, which has no cells.
func hasScyllaCells(r *Reader, row column.Value) bool {
	onlyKey := Of(r.Decoding) == Scylla && len(r.KeyFields) <= 1+maxKeyColumns
	for f := range row.Parts() {
		if isScyllaCell(f) {
			return true
		}
		onlyKey = onlyKey && (f[0].Kind == schema.Null || field(r.KeyFields, string(f[0].Name)) != nil)
	}
	return onlyKey
}

func isScyllaCell(v column.Value) bool {
	return is(v, schema.Struct) && len(v) > 1 && string(v[1].Name) == "value" && len(v.At(1)) == len(v)-1
}

func isSetCell(v column.Value) bool {
	return is(field(v, "set"), schema.Bool) && v.Field("value") != nil && hasOnly(v, cellFields)
}

func hasSetCell(row column.Value) bool {
	for f := range row.Parts() {
		if isSetCell(f) {
			return true
		}
	}
	return false
}

// hasOnlySetCells reports whether the struct has a cell with the field set, and nothing else but nulls.
func hasOnlySetCells(row column.Value) (found bool) {
	for i := 1; i < len(row); i += len(row.At(i)) {
		if row[i].Kind != schema.Null && !isSetCell(row.At(i)) {
			return false
		}
		found = found || row[i].Kind != schema.Null
	}
	return found
}

// unwrapCells replaces each cell in the event's rows by its value. isInsert says that it has Cassandra's own op for
// that.
func unwrapCells(r *Reader, e *Event, name Name, isInsert bool) error {
	if isInsert {
		e.Op = Create
	}
	if name != YugabyteDB && coversManyRows(r, e) {
		return errManyRows
	}
	if e.Op == Delete && e.Before == nil {
		e.Before, e.After = e.After, nil // Cassandra's envelope has no before.
	}
	for _, row := range [...]*column.Value{&e.Before, &e.After} {
		if is(*row, schema.Struct) {
			start := len(r.nodes)
			r.nodes = appendCellValues(r.nodes, *row)
			*row = r.finish(start)
		}
	}
	// In CQL an insert, too, keeps the columns that it does not name.
	e.Envelope = name
	e.Rebuilt = true
	e.Partial = e.Op == Update || e.Op == Create && name != YugabyteDB
	if name != YugabyteDB {
		e.Source = r.source(origin{
			db:     firstText(e.Source, "keyspace", "keyspace_name", "db"),
			table:  firstText(e.Source, "table", "table_name"),
			millis: millisOf(field(e.Source, "ts_ms")),
		}, e.Source)
	}
	return nil
}

func firstText(v column.Value, names ...string) []byte {
	for _, name := range names {
		if found := text(v, name); found != nil {
			return found
		}
	}
	return nil
}

// coversManyRows reports whether the event deletes a range, or a partition that has clustering columns.
func coversManyRows(r *Reader, e *Event) bool {
	if field(e.After, "_range_start") != nil || field(e.After, "_range_end") != nil {
		return true
	}
	for i := 1; i < len(r.KeyFields) && e.Op == Delete; i += len(r.KeyFields.At(i)) {
		if r.KeyFields[i].Kind == schema.Null {
			return true
		}
	}
	return false
}

// appendCellValues appends the struct of the values in the row's cells, without the untouched columns.
func appendCellValues(dst, row column.Value) column.Value {
	start := len(dst)
	dst = append(dst, column.Node{Kind: schema.Struct})
	for f := range row.Parts() {
		v := f
		switch {
		case f[0].Kind == schema.Null, isSetCell(f) && !isTrue(f.Field("set")):
			continue
		case isSetCell(f), isScyllaCell(f):
			v = f.Field("value")
		}
		dst = append(dst, v...)
		dst[len(dst)-len(v)].Name = f[0].Name
	}
	dst.Close(start)
	return dst
}

// cellsInColumns returns the envelope whose cells a table of Debezium events has stored as structs, or "".
func cellsInColumns(columns schema.Type) (name Name) {
	isForeign := func(f schema.Field) bool { return !slices.Contains(cellFields, f.Source) }
	for _, f := range columns.Fields {
		switch t := f.Type; {
		case t.Kind != schema.Struct && f.Key:
		case !hasColumn(t, "value") || slices.ContainsFunc(t.Fields, isForeign):
			return ""
		case hasColumn(t, "deletion_ts"):
			name = Cassandra
		case name == "" && hasColumn(t, "set"):
			name = YugabyteDB
		case name == "":
			name = Scylla
		}
	}
	return name
}
