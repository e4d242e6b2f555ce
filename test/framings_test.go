package test

import (
	"crypto/hkdf"
	"crypto/sha256"
	"encoding/base64"
	endian "encoding/binary"
	"encoding/json"
	"fmt"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/tink-crypto/tink-go/v2/aead/subtle"

	"github.com/frazil-io/frazil/internal/decode/glue/gluetest"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/porttest"
)

func eightBytes(n uint64) string { return string(endian.BigEndian.AppendUint64(nil, n)) }

func TestLookupsByFormattedKeys(t *testing.T) {
	t.Parallel()
	const id, start, end = "0123abcd-0000-4000-8000-00000000000f", 1767225600000, 1767225660000
	// Each text is a key over HTTP and over Redis, and each object one over HTTP.
	cases := map[string]struct {
		key            string
		texts, objects []string
		miss           string
	}{
		"longs":   {eightBytes(41), []string{"41"}, []string{`41`, `{"key": 41}`}, "42"},
		"doubles": {eightBytes(math.Float64bits(2.5)), []string{"2.5", "2.50"}, []string{`2.5`}, "2"},
		"uuids":   {id, []string{id, strings.ToUpper(id)}, nil, "0"},
		"blobs":   {"\x00\xff", []string{"AP8="}, []string{`"\\x00ff"`}, "AP4="},
		"padded":  {"\t\t{}", []string{"151616381"}, nil, "151681917"},
		"windows": {
			"gate:3" + eightBytes(start),
			[]string{"gate:3:2026-01-01T00:00:00Z", "gate:3:2026-01-01T01:00:00+01:00", "gate:3:1767225600000"},
			[]string{`{"key": "gate:3", "window_start": 1767225600000}`,
				`{"window_start": "2026-01-01", "key": "gate:3"}`},
			"gate:3:1767225660000",
		},
		"sessions": {
			`{"site":"a","id":7}` + eightBytes(end) + eightBytes(start),
			[]string{"a:7:2026-01-01T00:00:00:2026-01-01T00:01:00", "a:7:1767225600000:1767225660000"}, nil,
			"a:7:1767225600000:1767225600000",
		},
	}
	b := newBroker(t)
	for name, c := range cases {
		b.topic(name, 1, compacted)
		b.produce(record(name, c.key, `{"v": 1}`))
	}
	const settings = `tables:
  longs: {key_format: long}
  doubles: {key_format: double}
  uuids: {key_format: uuid}
  blobs: {key_format: bytes}
  windows: {key_window: time, lookup_prefix: [key]}
  sessions: {key_window: session}`
	redisAt := porttest.Reserve(t)
	g := newGateway(t, b, settings, "--redis-listen", redisAt)
	conn, err := net.Dial("tcp", redisAt)
	require.NoError(t, err)
	defer conn.Close()
	for name, c := range cases {
		for _, text := range c.texts {
			require.Contains(t, g.lookup(name, `"`+text+`"`)[0], `"v":1`, "%s: %s", name, text)
			require.Contains(t, redis(t, conn, "GET "+name+":"+text), `"v":1`, "%s: %s", name, text)
		}
		for _, object := range c.objects {
			require.Contains(t, g.lookup(name, object)[0], `"v":1`, "%s: %s", name, object)
		}
		require.Equal(t, []string{"null"}, g.lookup(name, `"`+c.miss+`"`), name)
	}
	_, body := g.get("/api/v1/tables/windows/lookup?key=gate:3&window_start=2026-01-01T00:00:00Z")
	require.Contains(t, body, `"v":1`)
	require.Equal(t, []string{`[{"v":1,"key":"gate:3","window_start":"2026-01-01T00:00:00.000000Z"}]`},
		g.lookup("windows", `{"key": "gate:3"}`))

	g.stop()
	g.configure(strings.Replace(settings, "key_format: long", "key_format: double", 1))
	g.start()
	require.Contains(t, g.await("longs", status.Settings).Message, "key_format: it is double, but was long")
	b.produce(record("windows", cases["windows"].key, ""))
	require.Empty(t, g.rows("live.windows"))
}

func TestADenialByGlueIsWaitedOut(t *testing.T) {
	t.Parallel()
	var allowed atomic.Bool
	versions := gluetest.Registry{"30313233-3435-3637-3839-616263646566": {DataFormat: "AVRO",
		SchemaDefinition: `"int"`}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !allowed.Load() || !strings.Contains(r.Header.Get("Authorization"), "/eu-north-1/glue/aws4_request") {
			http.Error(w, `{"__type":"AccessDeniedException"}`, http.StatusBadRequest)
			return
		}
		versions.ServeHTTP(w, r)
	}))
	defer server.Close()
	b := newBroker(t)
	b.topic("uses", 1, nil)
	b.produce(record("uses", "", "\x03\x000123456789abcdef\x0e"))
	g := stoppedGateway(t, b, "tables: {uses: {registry: glue}}", "--glue-endpoint", server.URL, "--glue-region",
		"eu-north-1")
	g.env = fixedAWSSettings
	g.start()

	require.Contains(t, g.await("uses", status.Registry).Message, "allow glue:GetSchemaVersion")
	allowed.Store(true)
	eventually(t, "the row arrives", func() bool { return g.status("uses").Cause == "" })
	require.Equal(t, []string{"7"}, values(g.rows("live.uses"), "value"))
	require.Empty(t, g.rows("rejected.uses"))
}

// encryptedRecord returns a value whose field ssn is encrypted under the secret, and the URL of its registry.
func encryptedRecord(t *testing.T, secret, ssn string) (value, registryURL string) {
	const (
		dataKey = "0123456789abcdef0123456789abcdef"
		person  = `{"type":"record","name":"Person","fields":[{"name":"ssn","type":"string"}]}`
		rule    = `{"type":"ENCRYPT","mode":"WRITEREAD","params":{"encrypt.kek.name":"k"}}`
	)
	seal := func(key []byte, plaintext string) []byte {
		cipher, err := subtle.NewAESGCM(key)
		require.NoError(t, err)
		ciphertext, err := cipher.Encrypt([]byte(plaintext), nil)
		require.NoError(t, err)
		return ciphertext
	}
	master, err := hkdf.Key(sha256.New, []byte(secret), nil, "", 16)
	require.NoError(t, err)
	stored := map[string][]byte{"encryptedKeyMaterial": seal(master, "\x1a\x20"+dataKey)} // field 3 of Tink's message
	routes := http.NewServeMux()
	routes.HandleFunc("/dek-registry/", func(w http.ResponseWriter, _ *http.Request) {
		_ = json.NewEncoder(w).Encode(stored)
	})
	routes.HandleFunc("/schemas/ids/1", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = fmt.Fprintf(w, `{"schema":%q,"ruleSet":{"domainRules":[%s]}}`, person, rule)
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	sealed := base64.StdEncoding.EncodeToString(seal([]byte(dataKey), ssn))
	return string(endian.AppendVarint([]byte{0, 0, 0, 0, 1}, int64(len(sealed)))) + sealed, server.URL
}

func TestAWrongDecryptionKeyIsNamedAndNotShown(t *testing.T) {
	t.Parallel()
	const secret, wrongKey = "s3cret", "decryption_key does not open the data key"
	settings := func(key string) string { return "tables: {people: {decryption_key: " + key + "}}" }
	value, registry := encryptedRecord(t, secret, "123")
	b := newBroker(t)
	b.topic("people", 1, nil)
	b.produce(record("people", "", value))
	g := newGateway(t, b, settings(secret), "--schema-registry", registry)
	require.Equal(t, []string{"123"}, values(g.rows("live.people"), "ssn"))
	g.expectVerified("people")

	g.stop()
	g.configure(settings(secret + "-2"))
	g.start()
	verified, code := g.run("verify", "people")
	require.NotZero(t, code)
	previewed, _ := run(t, "preview", "people", "--brokers", b.address(), "--schema-registry", registry,
		"--config", tempFile(t, settings(secret+"-2")))
	b.produce(record("people", "", value))
	for _, text := range []string{verified, previewed, g.await("people", status.Settings).Message, g.log()} {
		require.Contains(t, text, wrongKey)
		require.NotContains(t, text, secret)
	}
}

func TestATableOfRejectsSaysHowToApplyANewSetting(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	b.topic("t", 1, compacted)
	b.produce(record("t", "k", "\x00\x00\x00\x07"))
	g := newGateway(t, b, "")
	require.Len(t, g.rows("rejected.t"), 1)
	g.stop()
	g.configure("tables: {t: {format: int}}")
	g.start()
	require.Empty(t, g.rows("live.t"))
	require.Contains(t, g.status("t").Warnings[0], "run `frazil retry` or `frazil rebuild`")
	for _, advice := range []string{"retry", "rebuild"} {
		g.mustRun(advice, "t")
		require.Equal(t, []string{"7"}, values(g.rows("live.t"), "value"), advice)
		require.Empty(t, g.status("t").Warnings, advice)
	}
}
