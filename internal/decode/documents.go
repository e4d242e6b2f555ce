package decode

import (
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/mongo"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// readDocuments replaces the text in a MongoDB event by the documents that it spells.
func (r *reader) readDocuments() (err error) {
	r.events.document = r.events.document[:0]
	for _, row := range [...]*column.Value{&r.change.event.After, &r.change.event.Before} {
		if *row == nil || (*row)[0].Kind != schema.String {
			continue
		}
		text, start := &(*row)[0], len(r.events.document)
		if r.events.document, err = mongo.AppendDocument(r.events.document, text.Bytes, &r.scratch); err != nil {
			return plan.In(text.Name, err)
		}
		*row = r.events.document[start:]
	}
	return nil
}

var mongoID = []byte("_id")

// unwrapMongoKey turns {"id": Extended JSON in a string} into the document's _id.
func (r *reader) unwrapMongoKey() {
	k, fields := &r.keys, r.change.fields
	if len(fields) != 2 || fields[1].Kind != schema.String {
		return
	}
	text, root := fields[1].Bytes, column.Node{Kind: schema.Struct}
	// The identity keeps its tags, since an ObjectId is not the string of its digits.
	identity, err := json.Append(append(k.picked[:0], root), text, &r.scratch)
	if err != nil {
		return
	}
	id, err := mongo.Append(append(k.mongo[:0], root), text, &r.scratch)
	if err != nil {
		return
	}
	for _, v := range [...]column.Value{identity, id} {
		v[1].Name = mongoID
		v.Close(0)
	}
	k.picked, k.mongo = identity, id
	if !r.setKey(identity, id) {
		r.setKey(fields, fields)
	}
}
