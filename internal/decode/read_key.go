package decode

import (
	"context"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

// keyReader reads a record's key, and gives the change any key that a later step puts in its place.
type keyReader struct {
	*workspace
	serde.KeyReader
	encoder canonical.Encoder
	text    []byte
	hidden  column.Value
}

// read gives the change the record's key.
func (k *keyReader) read(ctx context.Context, rec *column.Record) error {
	c := &k.change
	err := k.Read(ctx, rec)
	c.key, c.fields = k.Canonical, k.Fields
	if err == nil && k.HasKeyColumn && k.masker != nil {
		k.hideKeyColumn()
	}
	return err
}

// hideKeyColumn hashes the column named key in a masked table. That column shows all that _kafka_key would, and a
// masked table hashes _kafka_key. If a mask names the column, it is applied later, with the other masks.
func (k *keyReader) hideKeyColumn() {
	c := &k.change
	key := c.fields.At(1)
	if named, _ := k.masks.Covers(serde.KeyColumn); named || key[0].Kind == schema.Null {
		return
	}
	k.text = key.AppendText(k.text[:0])
	hash := column.Node{Kind: schema.String, Name: key[0].Name, Bytes: k.masker.Hash(k.text)}
	k.hidden = append(append(k.hidden[:0], c.fields[0], hash), c.fields[1+len(key):]...)
	k.hidden.Close(0)
	c.fields = k.hidden
}

// set makes identity the change's key, and the fields of v its columns. It
// reports false if identity names a field twice, and the key must then be set again.
func (k *keyReader) set(identity, v column.Value) bool {
	key, ok := k.encoder.Encode(identity, &k.scratch)
	if !ok {
		return false
	}
	k.change.key = key
	if v[0].Kind == schema.Struct {
		k.change.fields = v
	}
	return true
}
