package envelope

import (
	"bytes"
	"errors"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// goldenGate reads what Oracle GoldenGate's formatters write: an operation, which has before and after,
// or a row, which has its columns beside the metadata. An update may have only the columns that changed.
type goldenGate struct{}

var goldenGateFields = []string{
	"table", "op_type", "op_ts", "current_ts", "pos", "primary_keys", "tokens", "xid", "csn", "txind",
}

var (
	errGoldenGateOp  = errors.New(`field "op_type": a GoldenGate event's op_type must be I, U, D or T`)
	errGoldenGateRow = errors.New("a GoldenGate insert or update must have the row in after, and a delete in before")

	errGoldenGateUnkeyed = errors.New("the GoldenGate event has no primary_keys (see the formatter's " +
		"includePrimaryKeys), and its record's key is not made of the row's values")
)

func (g goldenGate) read(r *Reader, v column.Value, expected bool) (bool, error) {
	isOperation := v.Field("before") != nil || v.Field("after") != nil
	if !hasText(v, "op_type") || !g.matches(v, isOperation, expected) {
		return false, nil
	}
	e := Event{Envelope: GoldenGate, OldRow: OldRowSome, SharesTopic: true, RowPath: "after"}
	switch string(r.normalize(text(v, "op_type"))) {
	case "i", "insert":
		e.Op = Create
	case "u", "update":
		e.Op, e.Partial = Update, true
	case "d", "delete":
		e.Op = Delete
	case "t", "truncate":
		e.Op = Truncate
	default:
		return true, errGoldenGateOp
	}
	metadata := v
	if isOperation {
		e.Before, e.After = g.image(r, field(v, "before"), &e), g.image(r, field(v, "after"), &e)
	} else {
		metadata, e.After = g.part(r, v, true), g.part(r, v, false)
		e.Rebuilt = true
	}
	e.Source = r.source(g.origin(v), metadata)
	if e.Op == Delete && !isOperation {
		e.Before, e.After = e.After, nil
	}
	switch {
	case e.Op == Truncate:
		e.Before, e.After = nil, nil
		return true, r.add(e)
	case e.row() == nil:
		return true, errGoldenGateRow
	}
	if e.Op == Update && e.Before != nil {
		e.After, e.Rebuilt = r.overlay(e.Before, e.After), true // What is in before alone has not changed.
	}
	var err error
	e.Key, err = r.keyOfNames(field(v, "primary_keys"), e.row())
	if err != nil {
		return true, err
	}
	if e.Key != nil {
		return true, r.add(e)
	}
	return true, r.addByRecordKey(e, '_', errGoldenGateUnkeyed)
}

func (goldenGate) matches(v column.Value, isOperation, expected bool) bool {
	count := 0
	for _, name := range [...]string{"op_ts", "current_ts", "pos", "primary_keys"} {
		if field(v, name) != nil {
			count++
		}
	}
	if expected {
		return isOperation || count > 0 || hasText(v, "table")
	}
	return hasText(v, "table") && (count >= 3 || count == 2 && isOperation)
}

// origin reads a table's name of up to three parts. op_ts names no zone, and is taken to be in UTC.
func (goldenGate) origin(v column.Value) origin {
	o := origin{table: text(v, "table"), millis: millisOf(field(v, "op_ts"))}
	if dot := bytes.LastIndexByte(o.table, '.'); dot >= 0 {
		o.schema, o.table = o.table[:dot], o.table[dot+1:]
	}
	if dot := bytes.LastIndexByte(o.schema, '.'); dot >= 0 {
		o.db, o.schema = o.schema[:dot], o.schema[dot+1:]
	}
	return o
}

// part returns the struct of a row's metadata fields if metadata is set, and otherwise the struct of its columns.
func (goldenGate) part(r *Reader, v column.Value, metadata bool) column.Value {
	start := r.open()
	for f := range v.Parts() {
		if slices.Contains(goldenGateFields, string(f[0].Name)) == metadata {
			r.put(f[0].Name, f)
		}
	}
	return r.finish(start)
}

// image returns before or after, or nil. Avro cannot leave a column out, so there each is followed by a flag
// that says whether it is missing. Such an image is rebuilt without the flags and the missing columns.
func (goldenGate) image(r *Reader, v column.Value, e *Event) column.Value {
	row := r.asStruct(v)
	if len(row) < 3 || !isMissingFlag(row, 1+len(row.At(1)), row[1].Name) {
		return row
	}
	e.Rebuilt = true
	start := r.open()
	for i := 1; i < len(row); {
		f := row.At(i)
		i += len(f)
		missing := false
		if isMissingFlag(row, i, f[0].Name) {
			missing = row[i].Int != 0
			i++
		}
		if !missing {
			r.put(f[0].Name, f)
		}
	}
	return r.finish(start)
}

func isMissingFlag(row column.Value, at int, name []byte) bool {
	if at >= len(row) || row[at].Kind != schema.Bool {
		return false
	}
	suffix, ok := bytes.CutPrefix(row[at].Name, name)
	return ok && string(suffix) == "_isMissing"
}
