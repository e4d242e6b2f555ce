package test

import (
	endian "encoding/binary"
	"math"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode/glue/gluetest"
	"github.com/frazil-io/frazil/internal/status"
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
	redisAt := freeAddress(t)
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
