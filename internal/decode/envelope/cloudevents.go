package envelope

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// cloudEvents reads what Debezium's CloudEventsConverter writes. The rows are in data, and the op
// and each field of the source are attributes with a prefix.
type cloudEvents struct{}

const attributePrefix = "iodebezium"

var errCloudEventData = errors.New(`field "data": a CloudEvent must have before and after as JSON; ` +
	"if they are Avro, set the converter's data.serializer.type to json")

func (cloudEvents) read(r *Reader, v column.Value, expected bool) (bool, error) {
	op := field(v, attributePrefix+"op")
	isOfDebezium := is(op, schema.String) ||
		bytes.HasPrefix(text(v, "type"), []byte("io.debezium.")) && hasText(v, "specversion")
	if !isOfDebezium || v.Field("data") == nil {
		return false, nil
	}
	data, err := cloudEventData(r, v.Field("data"))
	if err != nil && (expected || bytes.HasSuffix(text(v, "datacontenttype"), []byte("avro"))) {
		return true, err
	}
	if err != nil {
		return false, nil // The outbox router's events have the user's own data, which may be anything.
	}
	f := splitDebezium(data)
	if f.hasForeign && !expected {
		return false, nil
	}
	f.source = cloudEventSource(r, v)
	knowsOp := is(op, schema.String)
	switch {
	case knowsOp && string(op[0].Bytes) == "m":
		return r.Table.Setting != "", nil
	case knowsOp && (f.hasRows || f.changes != nil || expected || opOf(op[0].Bytes) != Create):
		f.op, f.hasRows = op, true
	case !f.hasRows:
		return false, nil
	default:
		f.op = impliedOp(&f)
	}
	found, err := addDebezium(r, &f, CloudEvents)
	if !found {
		return true, errCloudEventData
	}
	if err == nil && !knowsOp && f.before == nil {
		r.events[len(r.events)-1].UnknownOp = f.after != nil
	}
	return true, err
}

var createOp, updateOp, deleteOp = opValue("c"), opValue("u"), opValue("d")

func opValue(op string) column.Value { return column.Value{column.Text([]byte(op))} }

// impliedOp returns the op of an event that the converter has sent without its extension attributes.
func impliedOp(f *debeziumFields) column.Value {
	switch {
	case f.changes != nil, f.before != nil && f.after != nil:
		return updateOp
	case f.after != nil:
		return createOp
	default:
		return deleteOp
	}
}

// cloudEventData returns the struct of before and after. By default it comes in Connect's wrapper,
// whose schema gives the columns their types.
func cloudEventData(r *Reader, data column.Value) (_ column.Value, err error) {
	var encoded []byte
	switch {
	case is(data, schema.Null):
		return r.finish(r.open()), nil
	case is(data, schema.String):
		encoded = data[0].Bytes
	case field(data, "payload") != nil:
		encoded = r.Scratch.Keep(json.Write(r.Scratch.Bytes, data))
	case is(data, schema.Struct):
		return data, nil
	}
	if start := json.Start(encoded); start == len(encoded) || encoded[start] != '{' {
		return nil, errCloudEventData
	}
	start := len(r.nodes)
	p, payload := r.Table.Wrappers.Unwrap(encoded, &r.Scratch.Meter)
	if p != nil {
		r.nodes, err = p.Append(r.nodes, payload, r.Scratch)
	} else {
		r.nodes, err = json.Append(r.nodes, encoded, r.Scratch)
	}
	if err != nil {
		return nil, plan.In(data[0].Name, err)
	}
	data = withinPayload(r.nodes.At(start))
	if !is(data, schema.Struct) {
		return nil, errCloudEventData
	}
	return data, nil
}

// cloudEventSource returns the source that the event's attributes describe. They have lost the underscores in their
// names, and hold the larger numbers as text.
func cloudEventSource(r *Reader, v column.Value) column.Value {
	start := r.open()
	for f := range v.Parts() {
		name, ok := bytes.CutPrefix(f[0].Name, []byte(attributePrefix))
		if !ok || f[0].Kind.Nested() {
			continue
		}
		n := f[0]
		switch string(name) {
		case "tsms":
			name = millisName
			fallthrough
		case "lsn", "txId", "pos":
			if number, err := strconv.ParseInt(string(n.Bytes), 10, 64); err == nil {
				n = column.Node{Kind: schema.Long, Int: number}
			}
		}
		r.putLeaf(name, n)
	}
	return r.finish(start)
}
