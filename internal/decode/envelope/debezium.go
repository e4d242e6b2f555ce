package envelope

import (
	"errors"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// debezium reads Debezium's own envelope, whole or flattened, and that of the producers which copy it:
// Flink, TiCDC, and the connectors that wrap each column in a cell.
type debezium struct{}

var (
	errOp      = errors.New(`field "op": a Debezium event's op must be c, r, u, d or t`)
	errNoAfter = errors.New(`field "after": a Debezium create or update must have the new row`)
	errNoPatch = errors.New(`field "after": a MongoDB update must have the new document or an updateDescription; ` +
		"set the connector's capture.mode to change_streams_update_full")
)

// debeziumFields are the fields of an envelope. Each is nil if it is absent.
type debeziumFields struct {
	op, source, before, after, changes, ddl column.Value
	// deleted and flatOp are those of a flattened event.
	deleted, flatOp column.Value
	// hasRows is set if before or after is there, even as a null, and hasForeign if a field of another name is.
	hasRows, hasForeign bool
	// nanos is the finest of the envelope's times, or 0.
	nanos int64
}

// inNanos returns a count of the unit in nanoseconds, or 0 if n is not an integer.
func inNanos(n *column.Node, unit time.Duration) int64 {
	if n.Kind != schema.Long {
		return 0
	}
	return n.Int * int64(unit)
}

func splitDebezium(v column.Value) (f debeziumFields) {
	for i := 1; i < len(v); i += 1 + int(v[i].Inner) {
		switch string(v[i].Name) {
		case "before":
			f.before, f.hasRows = present(v.At(i)), true
		case "after":
			f.after, f.hasRows = present(v.At(i)), true
		case "updateDescription":
			f.changes = present(v.At(i))
		case "op":
			f.op = v.At(i)
		case "source":
			f.source = v.At(i)
		case "ts_ms":
			f.nanos = max(f.nanos, inNanos(&v[i], time.Millisecond))
		case "ts_us":
			f.nanos = max(f.nanos, inNanos(&v[i], time.Microsecond))
		case "ts_ns":
			f.nanos = max(f.nanos, inNanos(&v[i], time.Nanosecond))
		case "transaction", "patch", "filter":
		case "__deleted":
			f.deleted = v.At(i)
		case "__op":
			f.flatOp = v.At(i)
		case "ddl":
			f.ddl, f.hasForeign = v.At(i), true
		default:
			f.hasForeign = true
		}
	}
	return f
}

func (debezium) read(r *Reader, v column.Value, expected bool) (bool, error) {
	f := splitDebezium(v)
	hasOp := is(f.op, schema.String)
	isNamed := expected && r.Table.Setting != "" && f.deleted == nil && (f.hasRows || !f.hasForeign)
	switch {
	case !r.legacyRules && f.deleted == nil && f.before == nil && f.after == nil && isDebeziumControl(r, v, &f, expected):
		return true, readTiCDCDDL(r, &f)
	case hasOp && (isNamed || isSource(f.source, f.hasForeign)):
		return addDebezium(r, &f, Debezium)
	case f.deleted != nil:
		return addFlattened(r, v, &f)
	}
	if hasOp && f.hasRows && !f.hasForeign && f.source == nil && opOf(f.op[0].Bytes) != None {
		r.unread = Debezium // Flink writes no source, and then only the setting can tell.
	}
	return false, nil
}

// addDebezium adds the event that an envelope is, and reports whether it is one.
func addDebezium(r *Reader, f *debeziumFields, name Name) (bool, error) {
	op := f.op[0].Bytes
	if !r.legacyRules {
		op = r.normalize(op)
	}
	e := Event{
		Envelope: name, Debezium: true, Op: opOf(op), Snapshot: string(op) == "r", ProcessedNanos: f.nanos,
		Before: f.before, After: f.after, Changes: f.changes, RowPath: "after", Rebuilt: name != Debezium,
	}
	if is(f.source, schema.Struct) {
		e.Source = f.source
	}
	connector := e.sourceText("connector")
	e.Mongo = is(e.After, schema.String) || is(e.Before, schema.String) ||
		e.After == nil && string(connector) == "mongodb"
	for _, row := range [...]column.Value{e.Before, e.After} {
		if row != nil && !is(row, schema.Struct) && !is(row, schema.String) {
			return false, nil
		}
	}
	if e.Op == None && (!f.hasRows || string(op) == "m") {
		return false, nil // such as a logical decoding message, which has a topic of its own
	}
	if cells := cellsOf(r, &e, connector); cells != "" && r.legacyRules {
		r.unread = cells
	} else if cells != "" {
		if err := unwrapCells(r, &e, cells, string(op) == "i"); err != nil {
			return true, err
		}
	}
	if !r.legacyRules && string(connector) == ticdcConnector {
		e.Envelope, e.OldRow, e.SharesTopic = TiCDC, OldRowWhole, true
	}
	switch {
	case e.Op == None:
		return true, errOp
	case e.After != nil, e.Op == Delete, e.Op == Truncate:
	case !e.Mongo || e.Op != Update:
		return true, errNoAfter
	case !is(e.Changes, schema.Struct):
		return true, errNoPatch
	}
	return true, r.add(e)
}

func opOf(op []byte) Op {
	switch string(op) {
	case "c", "r":
		return Create
	case "u":
		return Update
	case "d":
		return Delete
	case "t":
		return Truncate
	default:
		return None
	}
}

// isSource reports whether v is the block that every connector describes its source with. Transforms may add fields
// to an envelope, but such an envelope looks more like a user's record, and so needs more of the block's usual
// fields.
func isSource(v column.Value, hasForeign bool) bool {
	if !is(v, schema.Struct) {
		return false
	}
	need := 2
	if hasForeign {
		need = 5
	}
	for i := 1; i < len(v) && need > 0; i += 1 + int(v[i].Inner) {
		switch string(v[i].Name) {
		case "connector":
			need -= 2
		case "version", "name", "ts_ms", "snapshot", "db", "table", "collection", "lsn", "txId":
			need--
		}
	}
	return need <= 0
}

var (
	heartbeatFields   = []string{"ts_ms"}
	transactionFields = []string{"status", "id", "event_count", "data_collections", "ts_ms"}
)

// isDebeziumControl reports whether v, which has no rows, is a control event among change events.
// In the topics that Debezium keeps for them, such events are the table's rows.
func isDebeziumControl(r *Reader, v column.Value, f *debeziumFields, expected bool) bool {
	switch {
	case f.ddl != nil && f.op == nil:
		// The topic of schema changes has the connector's own name.
		isOwnTopic := string(text(f.source, "name")) == r.Table.Topic &&
			string(text(f.source, "connector")) != ticdcConnector
		return isSource(f.source, !expected) && (expected || !isOwnTopic)
	case f.op != nil:
		isWatermark := isSource(f.source, f.hasForeign) && v.Field("message") == nil
		return string(f.op[0].Bytes) == "m" && (isWatermark || r.Table.Setting != "")
	case !expected || len(v) == 1:
		return false
	default:
		status := string(text(v, "status"))
		return hasOnly(v, heartbeatFields) || (status == "BEGIN" || status == "END") && hasOnly(v, transactionFields)
	}
}

// addFlattened adds what ExtractNewRecordState leaves of an event in rewrite mode, and reports whether v is that.
func addFlattened(r *Reader, v column.Value, f *debeziumFields) (bool, error) {
	e := Event{Envelope: Debezium, Debezium: true, Flat: true}
	switch flag := &f.deleted[0]; {
	case isFlag(flag, "true", 1):
		e.Op, e.Before = Delete, v
	case isFlag(flag, "false", 0):
		e.Op, e.After, e.UnknownOp = Create, v, true
		if is(f.flatOp, schema.String) {
			e.SetFlatOp(f.flatOp[0].Bytes)
		}
	default:
		return false, nil
	}
	return true, r.add(e)
}

func isFlag(n *column.Node, text string, bit int64) bool {
	return n.Kind == schema.Bool && n.Int == bit || n.Kind == schema.String && string(n.Bytes) == text
}
