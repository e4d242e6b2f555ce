package envelope

import (
	"errors"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

var (
	errOp      = errors.New(`field "op": a Debezium event's op must be c, r, u, d or t`)
	errNoAfter = errors.New(`field "after": a Debezium create or update must have the new row`)
	errNoPatch = errors.New(`field "after": a MongoDB update must have the new document or an updateDescription; ` +
		"set the connector's capture.mode to change_streams_update_full")
)

// readDebezium returns the event that the struct v is. Its op is None for any other
// value, including a user's own that has fields called op, before and after.
func readDebezium(v column.Value) (Event, error) {
	if !mayBeEvent(v) {
		return Event{}, nil
	}
	var (
		e                            Event
		op, source, deleted, flatOp  column.Value
		hasRows, hasForeign, oddRows bool
	)
	for i := 1; i < len(v); i += 1 + int(v[i].Inner) {
		switch string(v[i].Name) {
		case "before":
			e.Before, hasRows = present(v.At(i)), true
		case "after":
			e.After, hasRows = present(v.At(i)), true
		case "updateDescription":
			e.Changes = present(v.At(i))
		case "op":
			op = v.At(i)
		case "source":
			source = v.At(i)
		case "ts_ms", "ts_us", "ts_ns", "transaction", "patch", "filter":
		case "__deleted":
			deleted = v.At(i)
		case "__op":
			flatOp = v.At(i)
		default:
			hasForeign = true
		}
	}
	if op == nil || op[0].Kind != schema.String || source == nil || !isSource(source, hasForeign) {
		return flattened(v, deleted, flatOp), nil
	}
	e.RowPath = "after"
	e.Op, e.Snapshot, e.Source = opOf(op), string(op[0].Bytes) == "r", source
	e.Mongo = is(e.After, schema.String) || is(e.Before, schema.String) || e.After == nil && isMongo(source)
	for _, row := range [...]column.Value{e.Before, e.After} {
		oddRows = oddRows || row != nil && !is(row, schema.Struct) && !is(row, schema.String)
	}
	switch {
	case oddRows, !hasRows && e.Op == None:
		return Event{}, nil // such as a logical decoding message, which has a topic of its own
	case e.Op == None && string(op[0].Bytes) == "m":
		return Event{}, nil
	case e.Op == None:
		return e, errOp
	case e.After != nil, e.Op == Delete, e.Op == Truncate:
		return e, nil
	case !e.Mongo || e.Op != Update:
		return e, errNoAfter
	case !is(e.Changes, schema.Struct):
		return e, errNoPatch
	default:
		return e, nil
	}
}

// mayBeEvent spares most other records a closer look.
func mayBeEvent(v column.Value) bool {
	for i := range v {
		if name := v[i].Name; string(name) == "op" || string(name) == "__deleted" {
			return true
		}
	}
	return false
}

func present(v column.Value) column.Value {
	if v[0].Kind == schema.Null {
		return nil
	}
	return v
}

func is(v column.Value, kind schema.Kind) bool { return v != nil && v[0].Kind == kind }

func opOf(v column.Value) Op {
	if !is(v, schema.String) {
		return None
	}
	switch string(v[0].Bytes) {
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

// isSource reports whether v is the block that every connector describes its
// source with. Transforms may add fields to an envelope, but such an envelope
// looks more like a user's record, and so needs more of the block's marks.
func isSource(v column.Value, hasForeign bool) bool {
	if v[0].Kind != schema.Struct {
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

func isMongo(source column.Value) bool {
	connector := source.Field("connector")
	return connector != nil && string(connector[0].Bytes) == "mongodb"
}

// flattened reads what ExtractNewRecordState leaves of an event in rewrite mode.
func flattened(v, deleted, op column.Value) Event {
	switch {
	case deleted == nil:
		return Event{}
	case isFlag(&deleted[0], "true", 1):
		return Event{Op: Delete, Flat: true, Before: v}
	case !isFlag(&deleted[0], "false", 0):
		return Event{}
	}
	e := Event{Op: Create, Flat: true, UnknownOp: true, After: v}
	if is(op, schema.String) {
		e.SetFlatOp(op[0].Bytes)
	}
	return e
}

func isFlag(n *column.Node, text string, bit int64) bool {
	return n.Kind == schema.Bool && n.Int == bit || n.Kind == schema.String && string(n.Bytes) == text
}
