package encryption

import (
	"context"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"unicode/utf8"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

var errCiphertext = errors.New("the schema says that it is encrypted, but its data key does not decrypt it")

// Decrypter decrypts the keys or the values of one topic. It belongs to one goroutine.
type Decrypter struct {
	Keys    *Keyring
	Scratch *plan.Scratch
	// Subjects are the subjects that the producer may have used, the likeliest first.
	Subjects []string
}

// Payload returns the bytes that the schema describes.
func (d *Decrypter) Payload(ctx context.Context, p *Plan, payload []byte) (_ []byte, err error) {
	for _, r := range p.payload {
		payload, err = d.decrypt(ctx, r, payload)
		if err != nil {
			return nil, err
		}
	}
	return payload, nil
}

// Fields replaces each ciphertext within the decoded value v by its plaintext.
func (d *Decrypter) Fields(ctx context.Context, p *Plan, v column.Value) error {
	return d.within(ctx, p.root, v)
}

func (d *Decrypter) within(ctx context.Context, p *part, v column.Value) error {
	if p == nil {
		return nil
	}
	if !v[0].Kind.Nested() {
		return d.leaf(ctx, p.rules, &v[0])
	}
	for i := 1; i < len(v); i += len(v.At(i)) {
		inner := p.element
		switch v[0].Kind {
		case schema.Struct:
			inner = p.fields[string(v[i].Name)]
		case schema.Map:
			i += len(v.At(i)) // The keys of a map are not encrypted.
		default:
		}
		err := d.within(ctx, inner, v.At(i))
		if err != nil && v[0].Kind == schema.Struct {
			return plan.In(v[i].Name, err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// leaf leaves an empty value as it is. No ciphertext is empty, but a field that Protobuf left out is.
func (d *Decrypter) leaf(ctx context.Context, rules []*rule, n *column.Node) (err error) {
	if n.Kind != schema.String && n.Kind != schema.Binary || len(n.Bytes) == 0 {
		return nil
	}
	for _, r := range rules {
		ciphertext := n.Bytes
		if n.Kind == schema.String {
			ciphertext, err = base64.StdEncoding.AppendDecode(nil, n.Bytes)
			if err != nil {
				return errCiphertext
			}
		}
		n.Bytes, err = d.decrypt(ctx, r, ciphertext)
		if err != nil {
			return err
		}
	}
	if n.Kind == schema.String && !utf8.Valid(n.Bytes) {
		return plan.ErrNotUTF8
	}
	return nil
}

func (d *Decrypter) decrypt(ctx context.Context, r *rule, ciphertext []byte) ([]byte, error) {
	id := KeyID{KeyName: r.keyName, Algorithm: r.algorithm, Version: 1}
	if r.rotates {
		const prefixBytes = 5 // a zero, and the version
		if len(ciphertext) < prefixBytes || ciphertext[0] != 0 {
			return nil, errCiphertext
		}
		id.Version, ciphertext = int(binary.BigEndian.Uint32(ciphertext[1:])), ciphertext[prefixBytes:]
	}
	decrypt, err := d.Keys.find(ctx, id, d.Subjects)
	if err != nil {
		return nil, err
	}
	// The plaintext is held beside the record, whose own cost already covers the later copies.
	if err := d.Scratch.Hold(2 * len(ciphertext)); err != nil {
		return nil, err
	}
	plaintext, err := decrypt(ciphertext, nil)
	if err != nil {
		return nil, errCiphertext
	}
	return plaintext, nil
}
