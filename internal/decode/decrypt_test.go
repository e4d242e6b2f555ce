package decode_test

import (
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/tink-crypto/tink-go/v2/aead/subtle"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/registry"
	"github.com/frazil-io/frazil/internal/decode/serde"
)

// The conformance suite shows that Confluent's serializers write what these tests construct.
const (
	kmsSecret = "a secret"
	dataKey   = "0123456789abcdef0123456789abcdef"
	// A person's note has no tag, and next is a person again.
	personSchema = `{"type":"record","name":"Person","fields":[{"name":"ssn","type":"string","confluent:tags":["PII"]},` +
		`{"name":"note","type":"string"}%s]}`
	nextPerson = `,{"name":"next","type":["null","Person"]}`
)

func seal(t *testing.T, key []byte, plaintext string) []byte {
	cipher, err := subtle.NewAESGCM(key)
	require.NoError(t, err)
	ciphertext, err := cipher.Encrypt([]byte(plaintext), nil)
	require.NoError(t, err)
	return ciphertext
}

func sealedText(t *testing.T, plaintext string) string {
	return base64.StdEncoding.EncodeToString(seal(t, []byte(dataKey), plaintext))
}

// framedPerson has the schema with the id: 1 is a person, 2 one that recurs, and 3 one that is encrypted whole.
func framedPerson(id byte, ssn, note string) string {
	data := []byte{0, 0, 0, 0, id}
	for _, text := range []string{ssn, note} {
		data = append(binary.AppendVarint(data, int64(len(text))), text...)
	}
	return string(data)
}

// decrypting returns the options of a table of topic t, whose registry has a data key under each of the subjects.
func decrypting(t *testing.T, secret string, subjects ...string) decode.Options {
	master, err := hkdf.Key(sha256.New, []byte(kmsSecret), nil, "", 16)
	require.NoError(t, err)
	routes := http.NewServeMux()
	for id, answer := range map[int][3]string{
		1: {"", "domainRules", "ENCRYPT"}, 2: {nextPerson, "domainRules", "ENCRYPT"},
		3: {"", "encodingRules", "ENCRYPT_PAYLOAD"},
	} {
		routes.HandleFunc(fmt.Sprint("/schemas/ids/", id), func(w http.ResponseWriter, _ *http.Request) {
			_, _ = fmt.Fprintf(w, `{"schema":%q,"ruleSet":{%q:[{"type":%q,"mode":"WRITEREAD","kind":"TRANSFORM",`+
				`"tags":["PII"],"params":{"encrypt.kek.name":"k"}}]}}`, fmt.Sprintf(personSchema, answer[0]), answer[1], answer[2])
		})
	}
	routes.HandleFunc("/dek-registry/", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, `{"error_code":40470}`, http.StatusNotFound)
	})
	for _, subject := range subjects {
		// Tink's message has the key's bytes in field 3.
		key := map[string][]byte{"encryptedKeyMaterial": seal(t, master, "\x1a\x20"+dataKey)}
		routes.HandleFunc("/dek-registry/v1/keks/k/deks/"+subject+"/versions/1", func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(key)
		})
	}
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	client, err := confluent.New(confluent.Options{URL: server.URL})
	require.NoError(t, err)
	return decode.Options{Topic: "t", Settings: serde.Settings{Registry: client, DecryptionKey: secret}}
}

func TestDecryption(t *testing.T) {
	sealed, usual := sealedText(t, "123"), decrypting(t, kmsSecret, "t-value", "t-key")
	keyed := usual
	keyed.Compacted = true
	play(t, []scenario{
		{
			name: "ciphertext in a field without the tag stays as it is", options: usual,
			records: lines{framedPerson(1, sealed, sealed)}, live: lines{`{"note":"` + sealed + `","ssn":"123"}`},
		},
		{
			name: "a field that does not decrypt", options: usual,
			records:  lines{framedPerson(1, "123", ""), framedPerson(1, "AAAA"+sealed, "")},
			rejected: lines{`field "ssn": the schema says that it is encrypted`, `field "ssn": the schema says`},
		},
		{
			name: "two ciphertexts of a key are one key", options: keyed,
			records: lines{framedPerson(1, sealed, "") + ` => {"n":1}`, framedPerson(1, sealedText(t, "123"), "") + ` => {"n":2}`},
			live:    lines{`{"n":2,"note":"","ssn":"123"}`},
		},
		{
			name: "a key that does not decrypt is not taken for bytes", options: keyed,
			records: lines{framedPerson(1, "123", "") + ` => {"n":1}`}, rejected: lines{`field "ssn"`},
		},
		{
			name: "the record's name as the subject", options: decrypting(t, kmsSecret, "Person"),
			records: lines{framedPerson(1, sealed, "")}, live: lines{`{"note":"","ssn":"123"}`},
		},
		{
			name: "a data key that was destroyed", options: decrypting(t, kmsSecret),
			records: lines{framedPerson(1, sealed, "")}, rejected: lines{"does not have the data key"},
		},
		{
			name: "a wrong secret", options: decrypting(t, "wrong", "t-value"),
			records: lines{framedPerson(1, sealed, "")}, refused: "decryption_key does not open",
		},
		{
			name: "a whole value without the secret", options: decrypting(t, ""),
			records: lines{framedPerson(3, "a", "")}, rejected: lines{"encrypts the whole of it: set decryption_key"},
		},
	})
}

func TestAMaskSeesThePlaintext(t *testing.T) {
	o := decrypting(t, kmsSecret, "t-value")
	o.Mask, o.MaskKey = map[string]string{"ssn": "hash"}, strings.Repeat("k", 32)
	m := newModel(t, o)
	m.feed(records(framedPerson(1, sealedText(t, "one two"), ""), `{"ssn":"one two","note":""}`))
	live := m.outcome().live
	require.Equal(t, live[1], live[0])
	require.NotContains(t, live[0], "one two")
}

func TestATableDoesNotMixPlaintextAndCiphertext(t *testing.T) {
	record := records(framedPerson(1, sealedText(t, "123"), ""))
	for name, c := range map[string]struct {
		before, after string
		legacyRules   bool
		want          string
	}{
		"a key is added":        {"", kmsSecret, false, "earlier rows may hold ciphertext"},
		"to an earlier release": {"", kmsSecret, true, "earlier rows may hold ciphertext"},
		"a key is removed":      {kmsSecret, "", false, "earlier rows were decrypted"},
	} {
		first, second := newModel(t, decrypting(t, c.before, "t-value")), newModel(t, decrypting(t, c.after, "t-value"))
		first.feed(record)
		second.state = first.state
		if c.legacyRules {
			second.state.Decoding.Rules, second.state.Decoding.Ciphertext = 0, ""
		}
		second.feed(record)
		require.NotNil(t, second.refused, name)
		require.Contains(t, second.refused.Reason, c.want, name)
	}
}

func TestAReplayWithTheWrongKeyStops(t *testing.T) {
	record := records(framedPerson(1, sealedText(t, "123"), ""))
	stored := newModel(t, decrypting(t, kmsSecret, "t-value"))
	stored.feed(record)
	for secret, want := range map[string]string{"wrong": "does not open the data key", "": "set it again"} {
		o := decrypting(t, secret, "t-value")
		o.Replay = true
		_, err := newModel(t, o).decoder.Decode(t.Context(), stored.state, record, nil)
		require.ErrorContains(t, err, want)
	}
}

func TestANewRecordWaitsForItsDataKey(t *testing.T) {
	m := newModel(t, decrypting(t, kmsSecret))
	batch := records(framedPerson(1, sealedText(t, "123"), ""))
	batch[0].TimestampMillis = time.Now().Add(30 * time.Second).UnixMilli()
	_, err := m.decoder.Decode(t.Context(), m.state, batch, nil)
	require.ErrorIs(t, err, registry.ErrUnavailable)
}

func TestCiphertextInATypeThatRecursIsAWarning(t *testing.T) {
	m := newModel(t, decrypting(t, kmsSecret, "t-value"))
	m.feed(records(framedPerson(2, sealedText(t, "123"), "") + "\x00"))
	require.Equal(t, lines{`{"note":"","ssn":"123"}`}, m.outcome().live)
	require.Contains(t, strings.Join(m.decoder.Warnings(m.state), ""), "Where it recurs, the table keeps the ciphertext")
}
