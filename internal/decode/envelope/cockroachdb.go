package envelope

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/schema"
)

// cockroachDB reads the wrapped and the enriched envelope of a changefeed, alone or in a webhook's batch.
// A delete has a null after. In JSON, a wrapped message's key is the array of the primary key's values.
type cockroachDB struct{}

// cockroachMetadata is the field that has a bare message's metadata.
const cockroachMetadata = "__crdb__"

var (
	cockroachFields = []string{"after", "before", "updated", "mvcc_timestamp", "key", "topic", "op", "ts_ns", "source"}
	batchFields     = []string{"payload", "length"}
)

var (
	errCockroachRow     = errors.New(`field "after": a CockroachDB message must have an object there, or null`)
	errCockroachBatch   = errors.New(`field "payload": one of the batch is not a CockroachDB message`)
	errCockroachUnkeyed = errors.New("the CockroachDB message has no key, in its record or by key_in_value")
)

func (c cockroachDB) read(r *Reader, v column.Value, expected bool) (bool, error) {
	batch := field(v, "payload")
	switch {
	case c.isResolved(v, expected):
		return true, nil
	case c.isMessage(r, v, expected):
		return true, c.addMessage(r, v, true)
	case r.Table.Setting == CockroachDB && structField(v, cockroachMetadata) != nil:
		return true, c.addKeyed(r, Event{Envelope: CockroachDB, Op: Create, UnknownOp: true, After: v}, nil, true)
	case !is(batch, schema.List) || !hasOnly(v, batchFields):
		return false, nil
	case !expected && (len(batch) == 1 || !c.isMessage(r, batch.At(1), false)):
		return false, nil
	}
	for message := range batch.Parts() {
		if !c.isMessage(r, message, true) {
			return true, errCockroachBatch
		}
		if err := c.addMessage(r, message, false); err != nil {
			return true, err
		}
	}
	return true, nil
}

// isResolved reports whether v is a resolved timestamp. In Avro, that is the only field that is not null.
func (cockroachDB) isResolved(v column.Value, expected bool) bool {
	if metadata := structField(v, cockroachMetadata); len(metadata) == len(v)-1 && metadata != nil {
		v = metadata
	}
	for f := range v.Parts() {
		if f[0].Kind != schema.Null && string(f[0].Name) != "resolved" {
			return false
		}
	}
	return expected && hasText(v, "resolved") || clockMillis(text(v, "resolved")) != 0
}

// clockMillis returns the time of CockroachDB's clock, which is nanoseconds, a point and ten digits.
// For any other text it returns 0.
func clockMillis(clock []byte) int64 {
	const nanosDigits, logicalDigits = 19, 10
	if len(clock) != nanosDigits+1+logicalDigits || clock[nanosDigits] != '.' {
		return 0
	}
	nanos, _ := strconv.ParseInt(string(clock[:nanosDigits]), 10, 64)
	return nanos / 1e6
}

func (cockroachDB) isMessage(r *Reader, v column.Value, expected bool) bool {
	isDebeziums := field(field(v, "source"), "connector") != nil
	if !is(v, schema.Struct) || v.Field("after") == nil || isDebeziums {
		return false
	}
	if expected {
		return hasOnly(v, cockroachFields) || r.Table.Setting != ""
	}
	if !hasOnly(v, cockroachFields) {
		return false
	}
	if clockMillis(firstText(v, "updated", "mvcc_timestamp")) != 0 ||
		string(text(field(v, "source"), "origin")) == string(CockroachDB) {
		return true
	}
	if bytes.HasPrefix(r.KeyText, []byte("[")) || is(field(v, "key"), schema.List) {
		r.unread = CockroachDB // The default envelope is too plain to be sure of.
	}
	return false
}

// addMessage adds the message's event. isAlone says that it is the only message of its record, so that the record's
// key is its key.
func (c cockroachDB) addMessage(r *Reader, v column.Value, isAlone bool) error {
	e := Event{
		Envelope: CockroachDB, After: field(v, "after"), Before: structField(v, "before"), OldRow: OldRowWhole,
		RowPath: "after", Rebuilt: !isAlone,
	}
	switch op := string(text(v, "op")); {
	case e.After == nil:
		e.Op = Delete
	case !is(e.After, schema.Struct):
		return errCockroachRow
	case e.Before != nil, op == "u":
		e.Op = Update
	default:
		// Only the option diff, or the enriched envelope, tells an insert from an update.
		e.Op, e.UnknownOp = Create, v.Field("before") == nil && op != "c"
	}
	source := structField(v, "source")
	o := origin{
		db: text(source, "database_name"), schema: text(source, "schema_name"), table: text(source, "table_name"),
		millis: clockMillis(firstText(v, "updated", "mvcc_timestamp")),
	}
	if o.table == nil {
		o.table = text(v, "topic")
	}
	if o.millis == 0 {
		o.millis = clockMillis(firstText(source, "ts_hlc", "mvcc_timestamp"))
	}
	if source == nil {
		source = v // for updated and mvcc_timestamp
	}
	e.Source = r.source(o, source)
	e.SharesTopic = o.table != nil
	return c.addKeyed(r, e, field(v, "key"), isAlone)
}

// addKeyed adds the event under the key that its message has, which may be nil, or else under its record's.
func (c cockroachDB) addKeyed(r *Reader, e Event, key column.Value, isAlone bool) error {
	if isAlone && r.KeyFields != nil {
		return r.add(e)
	}
	var ofRecord column.Value
	if isAlone {
		ofRecord = r.keyArray()
	}
	if ofRecord != nil {
		key = ofRecord
	}
	switch {
	case is(key, schema.Struct):
		e.Key = key
	case is(key, schema.List) && len(r.Table.Key) > 0 && e.row() == nil && r.Decoding.Format == "" && len(r.events) == 0:
		return nil // There is no row to delete yet, and none has shown that key names the array's columns.
	case is(key, schema.List):
		e.Key = c.namedKey(r, &e, key)
		if e.Key == nil {
			e.Identity, e.IsRecordKey = arrayIdentity(r, key), ofRecord != nil
		}
	case !isAlone || r.KeyText == nil:
		return r.addUnkeyed(e, errCockroachUnkeyed)
	}
	return r.add(e)
}

// namedKey returns the struct of the columns that the setting key names, in the order of the array,
// if that has their values. A delete without a row goes by what the earlier events have shown.
func (cockroachDB) namedKey(r *Reader, e *Event, array column.Value) column.Value {
	if len(r.Table.Key) == 0 {
		return nil
	}
	if e.row() == nil {
		return r.keyOfList(array)
	}
	named := r.keyOfSetting(e.row())
	if len(named) != len(array) {
		return nil
	}
	start := r.open()
	for element := range array.Parts() {
		for f := range named.Parts() {
			if r.haveSameText(f, element) && !r.hasField(start, f) {
				r.put(f[0].Name, f)
				break
			}
		}
	}
	if key := r.finish(start); len(key) == len(array) {
		return key
	}
	return nil
}

// keyArray returns the JSON array that the record's key is, or nil.
func (r *Reader) keyArray() column.Value {
	if !bytes.HasPrefix(r.KeyText, []byte("[")) {
		return nil
	}
	// Two keys must not become one through a repair of their text.
	lenient := r.Scratch.LenientJSON
	r.Scratch.LenientJSON = false
	defer func() { r.Scratch.LenientJSON = lenient }()
	// The record's key may be overwritten by the row's while the array is in use.
	return r.parseIfText(column.Value{column.Text(r.Scratch.Keep(append(r.Scratch.Bytes, r.KeyText...)))})
}

// arrayIdentity returns the Identity of a row whose key is the array.
func arrayIdentity(r *Reader, array column.Value) column.Value {
	r.textBuffer = AppendArrayKey(r.textBuffer[:0], array)
	return r.textIdentity(r.textBuffer)
}

// AppendArrayKey appends the canonical key of a CockroachDB row whose key is the array. That is the
// array as CockroachDB writes it, and so the record's own key.
func AppendArrayKey(dst []byte, array column.Value) []byte {
	dst = append(dst, '[')
	for i := 1; i < len(array); i += len(array.At(i)) {
		if i > 1 {
			dst = append(dst, ", "...)
		}
		dst = json.Write(dst, array.At(i))
	}
	return append(dst, ']')
}

func (cockroachDB) readKey(r *Reader, e *Event) bool {
	array := r.keyArray()
	if array == nil {
		return false
	}
	e.Key = r.keyOfList(array)
	if e.Key == nil {
		e.Identity = arrayIdentity(r, array)
	}
	return true
}
