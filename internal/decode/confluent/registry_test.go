package confluent

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/frazil-io/frazil/internal/decode/encryption"
	"github.com/frazil-io/frazil/internal/decode/plan/plantest"
	"github.com/frazil-io/frazil/internal/decode/registry"
)

const guid = "30313233-3435-3637-3839-616263646566" // the bytes of 0123456789abcdef

func refer(name, subject string) []sr.SchemaReference {
	return []sr.SchemaReference{{Name: name, Subject: subject, Version: 1}}
}

// schemas are the stand-in registry's, by path and query.
var schemas = map[string]sr.Schema{
	"/schemas/ids/1": {Schema: `"long"`},
	"/schemas/ids/2": {Schema: `{"type":"array","items":"Line"}`, References: refer("Line", "shop/line")},
	"/schemas/ids/3": {Type: sr.TypeJSON, Schema: `{"$ref":"day.json"}`, References: refer("day.json", "day")},
	"/schemas/ids/4": {Type: sr.TypeProtobuf, Schema: `import "b.proto"; message A {} message C { optional B b = 1; }`, References: refer("b.proto", "b")},
	"/schemas/ids/5": {Schema: `{"type":"record"`},
	"/schemas/ids/6": {Schema: `"Gone"`, References: refer("Gone", "gone")},
	"/schemas/ids/7": {Schema: `"Loop"`, References: refer("Loop", "loop")},

	"/schemas/guids/" + guid: {Type: sr.TypeProtobuf, Schema: `message A {} message B { optional int32 x = 1; }`},

	"/subjects/shop%2Fline/versions/1?deleted=true": {Schema: `{"type":"record","name":"Line","fields":[{"name":"size","type":"Size"}]}`, References: refer("Size", "size")},
	"/subjects/size/versions/1?deleted=true":        {Schema: `{"type":"enum","name":"Size","symbols":["S","M"]}`},
	"/subjects/day/versions/1?deleted=true":         {Type: sr.TypeJSON, Schema: `{"type":"string","format":"date"}`},
	"/subjects/b/versions/1?deleted=true":           {Type: sr.TypeProtobuf, Schema: `message B { optional int32 x = 1; }`},
	"/subjects/loop/versions/1?deleted=true":        {Schema: `"Loop"`, References: refer("Loop", "loop")},
}

func serve(w http.ResponseWriter, r *http.Request) {
	s, ok := schemas[r.RequestURI]
	if !ok {
		http.Error(w, `{"error_code":40403,"message":"Schema not found"}`, http.StatusNotFound)
		return
	}
	_ = json.NewEncoder(w).Encode(s)
}

var epoch = time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC)

func connect(t *testing.T, o Options) *Registry {
	t.Helper()
	r, err := New(o)
	if err != nil {
		t.Fatal(err)
	}
	// Time passes only while the registry sleeps.
	var slept atomic.Int64
	r.schemas.Now = func() time.Time { return epoch.Add(time.Duration(slept.Load())) }
	r.schemas.Sleep = func(_ context.Context, d time.Duration) error {
		slept.Add(int64(d))
		return nil
	}
	return r
}

// start returns a registry that talks to the handler, and a count of its requests.
func start(t *testing.T, handler http.HandlerFunc) (*Registry, *atomic.Int64) {
	t.Helper()
	var requests atomic.Int64
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	return connect(t, Options{URL: server.URL}), &requests
}

func frame(id uint32, payload string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte{0}, id), payload...)
}

func ask(t *testing.T, r *Registry, id uint32) error {
	t.Helper()
	_, _, err := r.Plan(t.Context(), registry.NewCursor(""), frame(id, "\x00"), nil, 0)
	return err
}

func TestFramings(t *testing.T) {
	r, _ := start(t, serve)
	cursor := registry.NewCursor("")
	for _, c := range []struct {
		data, header []byte
		format, want string
	}{
		{frame(1, "\x02"), nil, "avro", "long(1)"},
		{frame(2, "\x02\x02\x00"), nil, "avro", `[{size:"M"}]`},
		{frame(3, `"2026-01-31"`), nil, "jsonschema", "date(2026-01-31)"},
		{frame(4, "\x00"), nil, "protobuf", "{}"},
		{frame(4, "\x02\x02\x0a\x02\x08\x07"), nil, "protobuf", "{b:{x:int(7)}}"},
		{[]byte{0}, frame(1, ""), "avro", "long(0)"},
		{[]byte{}, frame(4, "\x02\x02"), "protobuf", "{b:null}"},
		{[]byte{8, 7}, []byte("\x010123456789abcdef\x02\x02"), "protobuf", "{x:int(7)}"},
	} {
		p, payload, err := r.Plan(t.Context(), cursor, c.data, c.header, 0)
		if err != nil || p.Format != c.format {
			t.Fatalf("%q with header %q: got %+v, %v", c.data, c.header, p, err)
		}
		plantest.Expect(t, p, payload, c.want)
		if n := testing.AllocsPerRun(10, func() { _, _, _ = r.Plan(t.Context(), cursor, c.data, c.header, 0) }); n > 0 {
			t.Errorf("%q: a known schema costs %v allocations", c.data, n)
		}
	}
}

func TestRejects(t *testing.T) {
	r, _ := start(t, serve)
	for _, c := range []struct {
		data, header []byte
		want         string
	}{
		{[]byte{0, 0, 0, 1}, nil, "not in Confluent's framing"},
		{[]byte("\x010123456789abcdef\x00"), nil, "not in Confluent's framing"},
		{frame(1, "\x00"), []byte("1"), "neither an id nor a GUID"},
		{frame(99, ""), nil, "schema 99: the schema registry does not have it"},
		{frame(1<<32-1, ""), nil, "schema -1: the schema registry does not have it"},
		{frame(4, "\x02\x08"), nil, "schema 4: message indexes"},
		{frame(5, ""), nil, "schema 5: parse the Avro schema"},
		{frame(6, ""), nil, `schema 6: its reference to version 1 of "gone"`},
		{frame(7, ""), nil, "schema 7: parse the Avro schema"},
	} {
		_, _, err := r.Plan(t.Context(), registry.NewCursor(""), c.data, c.header, 0)
		if err == nil || errors.Is(err, registry.ErrUnavailable) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%q: got %v, want %s", c.data, err, c.want)
		}
	}
}

func TestSchemasPastTheLimitsAreRejected(t *testing.T) {
	var subjects atomic.Int64
	for name, handler := range map[string]http.HandlerFunc{
		"bytes": func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 16<<20+1)) },
		"references": func(w http.ResponseWriter, _ *http.Request) {
			next := fmt.Sprint(subjects.Add(1))
			_ = json.NewEncoder(w).Encode(sr.Schema{Schema: `"int"`, References: refer(next, next)})
		},
	} {
		r, _ := start(t, handler)
		if err := ask(t, r, 1); !errors.Is(err, registry.ErrTooLarge) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOutagesAreWaitedOut(t *testing.T) {
	answer := func(status int, body string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { http.Error(w, body, status) }
	}
	for name, outage := range map[string]http.HandlerFunc{
		"500":            answer(500, `{"error_code":50001}`),
		"429":            answer(429, ""),
		"401":            answer(401, ""),
		"403":            answer(403, `{"error_code":40403}`),
		"a proxy's 404":  answer(404, "<html>"),
		"a wrong path":   answer(404, `{"error_code":404}`),
		"a login page":   answer(200, "<html>"),
		"another server": answer(200, "{}"),
		"a hang-up":      func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"references only": func(w http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(r.URL.Path, "/subjects/size") {
				w.WriteHeader(http.StatusServiceUnavailable)
			}
			serve(w, r)
		},
	} {
		var down atomic.Bool
		r, _ := start(t, func(w http.ResponseWriter, r *http.Request) {
			if down.Load() {
				outage(w, r)
			} else {
				serve(w, r)
			}
		})
		before := ask(t, r, 1)
		down.Store(true)
		known, during := ask(t, r, 1), ask(t, r, 2)
		down.Store(false)
		if err := errors.Join(before, known, ask(t, r, 2)); err != nil || !errors.Is(during, registry.ErrUnavailable) {
			t.Errorf("%s: got %v for a new schema, and otherwise %v", name, during, err)
		}
	}
}

func TestCallersShareARequestThatOutlivesEach(t *testing.T) {
	ctx, giveUp := context.WithCancel(t.Context())
	release := make(chan struct{})
	r, requests := start(t, func(w http.ResponseWriter, r *http.Request) {
		giveUp()
		<-release
		serve(w, r)
	})
	_, _, err := r.Plan(ctx, registry.NewCursor(""), frame(1, ""), nil, 0)
	if !errors.Is(err, registry.ErrUnavailable) || !errors.Is(err, context.Canceled) {
		t.Errorf("giving up gave %v", err)
	}
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			if err := ask(t, r, 1); err != nil {
				t.Error(err)
			}
		})
	}
	close(release)
	group.Wait()
	if requests.Load() != 1 {
		t.Errorf("%d requests", requests.Load())
	}
}

func TestAReferenceThatLagsIsWaitedFor(t *testing.T) {
	var r *Registry
	r, _ = start(t, func(w http.ResponseWriter, request *http.Request) {
		if strings.HasPrefix(request.URL.Path, "/subjects/size") && r.schemas.Now().Sub(epoch) < 10*time.Second {
			request.RequestURI = "/not/yet"
		}
		serve(w, request)
	})
	if err := ask(t, r, 2); err != nil {
		t.Error(err)
	}
}

func TestABackfillTriesAnotherNode(t *testing.T) {
	var (
		mu          sync.Mutex
		laggingPeer string // A balancer keeps a connection with one node.
	)
	r, _ := start(t, func(w http.ResponseWriter, request *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if laggingPeer == "" || laggingPeer == request.RemoteAddr {
			laggingPeer = request.RemoteAddr
			serve(w, request)
			return
		}
		_, _ = w.Write([]byte(`{"schema":"\"long\""}`))
	})
	old := epoch.Add(-time.Hour).UnixMilli()
	_, _, err := r.Plan(t.Context(), registry.NewCursor("t-value"), frame(100_001, "\x00"), nil, old)
	if err != nil || r.schemas.Now() != epoch {
		t.Errorf("got %v after %v", err, r.schemas.Now().Sub(epoch))
	}
}

// Only the registry's own code for a missing key says that there is none.
func TestARegistryWithoutDataKeysIsAnOutage(t *testing.T) {
	r, _ := start(t, serve)
	_, err := r.DataKey(t.Context(), encryption.KeyID{KeyName: "k", Subject: "t-value", Version: 1})
	if !errors.Is(err, registry.ErrUnavailable) {
		t.Errorf("got %v", err)
	}
}

func TestAuthAndTLS(t *testing.T) {
	server := httptest.NewUnstartedServer(http.StripPrefix("/api", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if header := r.Header.Get("Authorization"); header != "Bearer s3cret" && user+":"+password != "kari:s3cret/" {
			http.Error(w, header+password, http.StatusUnauthorized)
			return
		}
		r.RequestURI = r.URL.Path
		serve(w, r)
	})))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	trusting := &tls.Config{RootCAs: x509.NewCertPool()}
	trusting.RootCAs.AddCert(server.Certificate())
	as := func(user string) string { return "https://" + user + server.Listener.Addr().String() + "/api/" }

	for _, c := range []struct {
		options Options
		want    string
	}{
		{Options{URL: as(""), Username: "kari", Password: "s3cret/", TLS: trusting}, ""},
		{Options{URL: as("kari:s3cret%2F@"), TLS: trusting}, ""},
		{Options{URL: as("kari:old@"), Password: "s3cret/", TLS: trusting}, ""},
		{Options{URL: as(""), Token: "s3cret", TLS: trusting}, ""},
		{Options{URL: as("kari:s3cret2@"), TLS: trusting}, "401 Unauthorized: check the credentials"},
		{Options{URL: as(""), Token: "s3cret2", TLS: trusting}, "401"},
		{Options{URL: as(""), Token: "s3cret\n", TLS: trusting}, "Authorization"},
		{Options{URL: as("kari:s3cret%2F@")}, "certificate"},
	} {
		err := ask(t, connect(t, c.options), 1)
		if err == nil && c.want == "" {
			continue
		}
		if !errors.Is(err, registry.ErrUnavailable) || c.want == "" || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%+v: got %v, want %q", c.options, err, c.want)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for _, o := range []Options{
		{URL: ""}, {URL: "localhost:8081"}, {URL: "ftp://kari:s3cret@localhost"}, {URL: "http://kari:s3cret%@localhost"},
		{URL: "http://kari:1/s3cret@localhost"}, {URL: "http://localhost?token=s3cret"}, {URL: "http://kari@localhost", Token: "s3cret"},
	} {
		if _, err := New(o); err == nil || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%+v: got %v", o, err)
		}
	}
}
