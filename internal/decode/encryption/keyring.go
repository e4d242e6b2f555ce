package encryption

import (
	"context"
	"crypto/hkdf"
	"crypto/sha256"
	"errors"
	"fmt"
	"sync"
	"time"

	aead "github.com/tink-crypto/tink-go/v2/aead/subtle"
	daead "github.com/tink-crypto/tink-go/v2/daead/subtle"
	gcm "github.com/tink-crypto/tink-go/v2/proto/aes_gcm_go_proto"
	siv "github.com/tink-crypto/tink-go/v2/proto/aes_siv_go_proto"
	"google.golang.org/protobuf/proto"
)

// The algorithms of data keys, as rules name them.
const (
	aes128GCM = "AES128_GCM"
	aes256GCM = "AES256_GCM"
	aes256SIV = "AES256_SIV"
)

// KeyID names a data key in the registry.
type KeyID struct {
	// KeyName names the key that the data key is encrypted by.
	KeyName, Subject, Algorithm string
	Version                     int
}

// KeyStore returns a data key as the registry keeps it, or nil if the registry says that it has none.
type KeyStore func(ctx context.Context, id KeyID) (encrypted []byte, err error)

// ErrWrongKey means that the table was given another key than its producers. No record is at fault.
var ErrWrongKey = errors.New("decryption_key does not open the data key")

// ErrNoDataKey means that the registry does not have a data key, as when it was destroyed to erase the records.
var ErrNoDataKey = errors.New("the schema registry does not have the data key")

const (
	maxDataKeys = 1024
	// absenceTTL is how long a data key stays unknown. That avoids a request to the registry for each record.
	absenceTTL = 2 * time.Second
)

// Keyring has the data keys of one table. It is safe for concurrent use.
type Keyring struct {
	master *aead.AESGCM
	store  KeyStore

	mu   sync.Mutex
	keys map[KeyID]dataKey
}

// cipher returns the plaintext. Confluent's serializers use no associated data.
type cipher func(ciphertext, associatedData []byte) ([]byte, error)

type dataKey struct {
	decrypt cipher // nil if the registry has no such key
	asked   time.Time
}

// NewKeyring returns the keyring for the secret of the serializers' local KMS.
func NewKeyring(secret string, store KeyStore) (*Keyring, error) {
	const masterKeyBytes = 16
	key, err := hkdf.Key(sha256.New, []byte(secret), nil, "", masterKeyBytes)
	if err != nil {
		return nil, err
	}
	master, err := aead.NewAESGCM(key)
	return &Keyring{master: master, store: store, keys: map[KeyID]dataKey{}}, err
}

// find returns the data key of the first of the subjects that has one.
func (k *Keyring) find(ctx context.Context, id KeyID, subjects []string) (cipher, error) {
	for _, id.Subject = range subjects {
		if decrypt, err := k.get(ctx, id); decrypt != nil || err != nil {
			return decrypt, err
		}
	}
	return nil, fmt.Errorf("%w: version %d under %q for subject %q", ErrNoDataKey, id.Version, id.KeyName, subjects[0])
}

func (k *Keyring) get(ctx context.Context, id KeyID) (cipher, error) {
	k.mu.Lock()
	key, known := k.keys[id]
	k.mu.Unlock()
	if key.decrypt != nil || known && time.Since(key.asked) < absenceTTL {
		return key.decrypt, nil
	}
	encrypted, err := k.store(ctx, id)
	if err != nil {
		return nil, err
	}
	key = dataKey{asked: time.Now()}
	if encrypted != nil {
		key.decrypt, err = k.open(id, encrypted)
		if err != nil {
			return nil, err
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	if len(k.keys) >= maxDataKeys {
		clear(k.keys)
	}
	k.keys[id] = key
	return key.decrypt, nil
}

// open decrypts a data key, which is one of Tink's in Protobuf.
func (k *Keyring) open(id KeyID, encrypted []byte) (cipher, error) {
	serialized, err := k.master.Decrypt(encrypted, nil)
	if err != nil {
		return nil, fmt.Errorf("%w under %q for subject %q", ErrWrongKey, id.KeyName, id.Subject)
	}
	switch id.Algorithm {
	case aes128GCM, aes256GCM:
		var key gcm.AesGcmKey
		if err := proto.Unmarshal(serialized, &key); err != nil {
			return nil, fmt.Errorf("read the data key: %w", err)
		}
		gcmCipher, err := aead.NewAESGCM(key.GetKeyValue())
		return gcmCipher.Decrypt, err
	case aes256SIV:
		var key siv.AesSivKey
		if err := proto.Unmarshal(serialized, &key); err != nil {
			return nil, fmt.Errorf("read the data key: %w", err)
		}
		sivCipher, err := daead.NewAESSIV(key.GetKeyValue())
		return sivCipher.DecryptDeterministically, err
	default:
		return nil, fmt.Errorf("the algorithm %.40q is not %s, %s or %s", id.Algorithm, aes128GCM, aes256GCM, aes256SIV)
	}
}
