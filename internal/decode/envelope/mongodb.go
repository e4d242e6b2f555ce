package envelope

import (
	"bytes"
	"cmp"
	"errors"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/mongo"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// mongoDB reads the change stream events that MongoDB's own connector sends. They are Extended JSON
// throughout, or with output.format.value=schema a struct that has each document as a string of that.
type mongoDB struct{}

const fullDocumentAdvice = "set the connector's change.stream.full.document to updateLookup"

// FullDocumentAdvice says how to make the connector of a MongoDB event send whole documents.
func (e *Event) FullDocumentAdvice() string {
	if e.Envelope == MongoDB {
		return fullDocumentAdvice
	}
	return "set the connector's capture.mode to change_streams_update_full"
}

var (
	errMongoOperation = errors.New(`field "operationType": a MongoDB event's operationType must be insert, update, ` +
		"replace, delete, or that of a control event")
	errMongoKey      = errors.New(`field "documentKey": a MongoDB event must have the _id of its document`)
	errMongoDocument = errors.New(`field "fullDocument": a MongoDB insert or replace must have the new document, ` +
		"and an update that or an updateDescription")
	errDottedName = errors.New(`field "updateDescription": the update is to a field with a dot in its name; ` +
		fullDocumentAdvice)
)

var idName = []byte("_id")

// isChangeStreamText reports whether a string may be an event, as Connect's JSON and Avro converters send it.
func isChangeStreamText(s []byte) bool {
	return bytes.HasPrefix(s, []byte(`{"_id"`)) && bytes.Contains(s, []byte(`"operationType"`))
}

func (m mongoDB) read(r *Reader, v column.Value, expected bool) (bool, error) {
	isCertain := isResumeToken(field(v, "_id")) ||
		field(v, "_id") != nil && field(v, "documentKey") != nil && hasText(field(v, "ns"), "db")
	if !hasText(v, "operationType") || !isCertain && !expected {
		return false, nil
	}
	e := Event{Envelope: MongoDB, Mongo: true, Rebuilt: true, OldRow: OldRowWhole, SharesTopic: true}
	needsDocument := false
	switch string(r.normalize(text(v, "operationType"))) {
	case "insert":
		e.Op, needsDocument = Create, true
		e.Snapshot = isTrue(field(field(v, "_id"), "copyingData"))
	case "replace":
		e.Op, needsDocument = Update, true
	case "update":
		e.Op, e.Changes = Update, structField(v, "updateDescription")
	case "delete":
		e.Op = Delete
	case "drop":
		e.Op, e.Source = Truncate, m.source(r, v)
		return true, r.add(e)
	case "invalidate", "dropdatabase", "rename", "create", "modify", "createindexes", "dropindexes",
		"shardcollection", "reshardcollection", "refinecollectionshardkey":
		return true, nil // A database's collections are each dropped before it is.
	default:
		return true, errMongoOperation
	}
	var afterErr, beforeErr error
	e.After, afterErr = parseDocument(r, field(v, "fullDocument"))
	e.Before, beforeErr = parseDocument(r, field(v, "fullDocumentBeforeChange"))
	switch {
	case afterErr != nil || beforeErr != nil:
		return true, cmp.Or(afterErr, beforeErr)
	case e.After == nil && e.Op != Delete && (needsDocument || e.Changes == nil):
		return true, errMongoDocument
	case e.After == nil && hasDottedName(r, field(e.Changes, "disambiguatedPaths")):
		return true, errDottedName
	case !m.setKey(r, &e, field(v, "documentKey")) && !m.setKey(r, &e, field(v, "fullDocument")):
		return true, errMongoKey
	}
	e.Source = m.source(r, v)
	return true, r.add(e)
}

func isResumeToken(v column.Value) bool {
	if is(v, schema.String) {
		return bytes.HasPrefix(v[0].Bytes, []byte(`{"_data"`)) || bytes.Contains(v[0].Bytes, []byte(`"copyingData"`))
	}
	return field(v, "_data") != nil || field(v, "copyingData") != nil
}

// parseDocument returns the document that v is, or holds as text, with BSON's types as a column holds them. It
// returns nil for nil, and for the empty string that Protobuf has in place of a null.
func parseDocument(r *Reader, v column.Value) (_ column.Value, err error) {
	if v == nil || is(v, schema.String) && len(v[0].Bytes) == 0 {
		return nil, nil
	}
	start := len(r.nodes)
	r.nodes, err = mongo.AppendValue(r.nodes, v, r.Scratch)
	if err != nil {
		r.nodes = r.nodes[:start]
		return nil, plan.In(v[0].Name, err)
	}
	return r.nodes.At(start), nil
}

// parseIfText parses v as JSON if it is a string, and returns nil if that fails. It returns any other value as it
// is.
func (r *Reader) parseIfText(v column.Value) column.Value {
	if !is(v, schema.String) {
		return v
	}
	start := len(r.nodes)
	grown, err := json.Append(r.nodes, v[0].Bytes, r.Scratch)
	if err != nil {
		return nil
	}
	r.nodes = grown
	return r.nodes.At(start)
}

// setKey makes the _id of a document the event's key, and reports whether it has one. The key of a
// sharded collection has other fields too, but not in the events that copy existing documents.
func (mongoDB) setKey(r *Reader, e *Event, document column.Value) bool {
	document = r.parseIfText(document)
	if !is(document, schema.Struct) || document.Field("_id") == nil {
		return false
	}
	start := r.open()
	r.put(idName, document.Field("_id"))
	tagged := r.finish(start)
	key, err := parseDocument(r, tagged)
	if err != nil {
		return false
	}
	e.Key = key
	if hasText(tagged.At(1), "$oid") {
		e.Identity = tagged // An ObjectId is not the string of its digits.
	}
	return true
}

func (mongoDB) source(r *Reader, v column.Value) column.Value {
	namespace := field(v, "ns")
	o := origin{db: text(namespace, "db"), table: text(namespace, "coll")}
	if wallTime := field(v, "wallTime"); wallTime != nil {
		start := r.open()
		r.put(millisName, wallTime)
		converted, _ := parseDocument(r, r.finish(start)) // If it is not a time, clusterTime is used.
		o.millis = millisOf(field(converted, "ts_ms"))
	}
	if o.millis == 0 {
		o.millis = millisOf(field(field(r.parseIfText(field(v, "clusterTime")), "$timestamp"), "t"))
	}
	return r.source(o, nil)
}

// hasDottedName reports whether one of the paths that an update lists in disambiguatedPaths has a name with a dot.
func hasDottedName(r *Reader, paths column.Value) bool {
	paths = r.parseIfText(paths)
	for i := range paths {
		if paths[i].Kind == schema.String && bytes.IndexByte(paths[i].Bytes, '.') >= 0 {
			return true
		}
	}
	return false
}

// readKey reads the documentKey that the connector may use as the record's key. Otherwise that is a resume token.
func (m mongoDB) readKey(r *Reader, e *Event) bool {
	id := field(r.KeyFields, "_id")
	switch {
	case isResumeToken(id):
		e.Unkeyed = errKeyOfNoRow
		return true
	case Of(r.Decoding) != MongoDB && r.Table.Setting != MongoDB:
		return false // Such keys are as common in topics of bare documents.
	default:
		return m.setKey(r, e, r.KeyFields)
	}
}
