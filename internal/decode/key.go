package decode

import (
	"context"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

// keyReader holds the buffers that a reader works on keys with.
type keyReader struct {
	serde.KeyReader
	speller                                        canonical.Speller
	before, text                                   []byte
	hidden, mongo, pinned, picked, columns, masked column.Value
}

// readKey gives the change the record's key.
func (r *reader) readKey(ctx context.Context, rec *column.Record) error {
	c, k := &r.change, &r.keys
	err := k.Read(ctx, rec)
	c.key, c.fields = k.Canonical, k.Fields
	if err == nil && k.HasKeyColumn && r.masker != nil {
		r.hideKeyColumn()
	}
	return err
}

// hideKeyColumn hashes the column key in a masked table. It shows all that _kafka_key would, and such
// a table hashes that. A mask that names the column is applied later, with the others.
func (r *reader) hideKeyColumn() {
	c, k := &r.change, &r.keys
	key := c.fields.At(1)
	if named, _ := r.masks.Covers(serde.KeyColumn); named || key[0].Kind == schema.Null {
		return
	}
	k.text = key.AppendText(k.text[:0])
	hash := column.Node{Kind: schema.String, Name: key[0].Name, Bytes: r.masker.Hash(k.text)}
	k.hidden = append(append(k.hidden[:0], c.fields[0], hash), c.fields[1+len(key):]...)
	k.hidden.Close(0)
	c.fields = k.hidden
}

// setKey makes identity the change's key, and the fields of v its columns. It
// reports false if identity names a field twice, and the key must then be set again.
func (r *reader) setKey(identity, v column.Value) bool {
	key, ok := r.keys.speller.Spell(identity, &r.scratch)
	if !ok {
		return false
	}
	r.change.key = key
	if v[0].Kind == schema.Struct {
		r.change.fields = v
	}
	return true
}
