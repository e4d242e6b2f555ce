package serde

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/encryption"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/registry"
	"github.com/frazil-io/frazil/internal/schema"
)

const (
	warnCiphertext = "the producer encrypts %.200q, and the table keeps the ciphertext. To store the plaintext, " +
		"set decryption_key and run `frazil rebuild`"
	warnCiphertextInText = "the producer encrypts fields of a type that recurs within itself. Where it recurs, " +
		"the table keeps the ciphertext"

	errKeyAdded plan.Refusal = "the record is encrypted and decryption_key is set, but the table's earlier rows " +
		"may hold ciphertext: run `frazil rebuild`, or remove decryption_key"
	errKeyRemoved plan.Refusal = "the record is encrypted and decryption_key is not set, but the table's earlier rows " +
		"were decrypted: set it again, or run `frazil rebuild`"
	wrongKeyAdvice = ": give the secret of the producers' local KMS. For any other KMS, remove decryption_key " +
		"to keep the ciphertext"
)

var errEncryptedPayload = errors.New("the producer encrypts the whole of it: " +
	"set decryption_key, and run `frazil rebuild`")

// decryptionError is why a record whose schema is known could not be decrypted.
type decryptionError struct{ error }

func (e decryptionError) Unwrap() error { return e.error }

// appendFramed appends a key or a value by the plan that framedPlan has just returned for it.
func (r *partReader) appendFramed(
	ctx context.Context, f framing, p *plan.Plan, dst column.Value, payload []byte,
) (column.Value, error) {
	found := r.cursor.Schema()
	if f == singleObject || found.Encryption == nil {
		return p.Append(dst, payload, r.scratch)
	}
	encrypted := found.Encryption.For(p)
	if !encrypted.EncryptsPayload() && len(encrypted.Fields) == 0 {
		return p.Append(dst, payload, r.scratch)
	}
	if err := r.recordDecryption(encrypted); err != nil {
		return dst, r.classifyDecryptionError(err)
	}
	if r.keyring == nil {
		return p.Append(dst, payload, r.scratch)
	}

	d := encryption.Decrypter{Keys: r.keyring, Scratch: r.scratch, Subjects: r.dataKeySubjects(found, p)}
	payload, err := d.Payload(ctx, encrypted, payload)
	if err != nil {
		return dst, r.classifyDecryptionError(err)
	}
	out, err := p.Append(dst, payload, r.scratch)
	if err != nil {
		return dst, err
	}
	if err := d.Fields(ctx, encrypted, out[len(dst):]); err != nil {
		return dst, r.classifyDecryptionError(err)
	}
	return out, nil
}

func (r *partReader) dataKeySubjects(found *registry.Schema, p *plan.Plan) []string {
	recordName := ""
	if p.Outline != nil {
		recordName = p.Outline.Name
	}
	return confluent.DataKeySubjects(r.topic, r.part.subject(r.topic), found.Subject, recordName)
}

// recordDecryption stores whether the table decrypts its records. That keeps a table from holding plaintext in some
// rows, and ciphertext in others.
func (r *partReader) recordDecryption(encrypted *encryption.Plan) error {
	was, now := r.decoding.Ciphertext, schema.CiphertextDecrypted
	switch {
	case r.keyring == nil && was == schema.CiphertextDecrypted:
		return errKeyRemoved
	case r.keyring == nil && encrypted.EncryptsPayload():
		return errEncryptedPayload
	case r.keyring == nil:
		now = schema.CiphertextKept
		if was != now {
			r.decoding.Warn(fmt.Sprintf(warnCiphertext, encrypted.Fields))
		}
	case was == schema.CiphertextKept || r.decoding.HasLegacyRules():
		return errKeyAdded
	case encrypted.InText:
		r.decoding.Warn(warnCiphertextInText)
	}
	if was != now {
		r.decoding.Edit().Ciphertext = now
	}
	return nil
}

// classifyDecryptionError decides whether a failure stops the table, makes it wait and retry, or rejects the
// record.
func (r *partReader) classifyDecryptionError(err error) error {
	// A node of the registry may not yet know a data key that another has just stored.
	const registryLag = time.Minute
	isNew := time.Since(time.UnixMilli(r.record.TimestampMillis)).Abs() < registryLag
	switch {
	case errors.Is(err, encryption.ErrWrongKey):
		err = plan.Refusal(err.Error() + wrongKeyAdvice)
	case errors.Is(err, encryption.ErrNoDataKey) && isNew:
		err = fmt.Errorf("%w: %w", registry.ErrUnavailable, err)
	}
	return decryptionError{err}
}
