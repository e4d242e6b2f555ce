package test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bufbuild/protocompile"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"
	"github.com/twmb/franz-go/pkg/sr/srfake"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/frazil-io/frazil/internal/demo/reader"
	"github.com/frazil-io/frazil/internal/status"
)

// registry is a stand-in that asks for a password, and can be taken down.
type registry struct {
	t    *testing.T
	fake *srfake.Registry
	url  string
	down atomic.Bool
	ids  int
}

func newRegistry(t *testing.T) *registry {
	t.Helper()
	r := &registry{t: t, fake: srfake.NewRegistry()}
	handler := r.fake.Handler()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		switch _, password, _ := request.BasicAuth(); {
		case r.down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case password != "s3cret":
			w.WriteHeader(http.StatusUnauthorized)
		default:
			handler.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(server.Close)
	r.url = strings.Replace(server.URL, "://", "://kari:s3cret@", 1)
	return r
}

// serializer registers a schema, and returns a function that frames JSON as a value of it.
func (r *registry) serializer(format sr.SchemaType, text string) func(string) string {
	r.ids++
	id := r.ids
	r.fake.SeedSchema(fmt.Sprint("subject", id), 1, id, sr.Schema{Type: format, Schema: text})
	return func(value string) string {
		payload, indexes := []byte(value), []int(nil)
		switch format {
		case sr.TypeAvro:
			payload = encodeAvro(r.t, text, value)
		case sr.TypeProtobuf:
			payload, indexes = encodeProtobuf(r.t, text, value), []int{0}
		default:
		}
		framing, err := new(sr.ConfluentHeader).AppendEncode(nil, id, indexes)
		require.NoError(r.t, err)
		return string(framing) + string(payload)
	}
}

func encodeAvro(t *testing.T, text, value string) []byte {
	t.Helper()
	var decoded any
	schema := avro.MustParse(text)
	require.NoError(t, schema.DecodeJSON([]byte(value), &decoded))
	data, err := schema.Encode(decoded)
	require.NoError(t, err)
	return data
}

func compileProtobuf(t *testing.T, text string) protoreflect.FileDescriptor {
	t.Helper()
	resolver := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(map[string]string{"main.proto": text})}
	files, err := (&protocompile.Compiler{Resolver: protocompile.WithStandardImports(resolver)}).Compile(t.Context(), "main.proto")
	require.NoError(t, err)
	return files[0]
}

func encodeProtobuf(t *testing.T, text, value string) []byte {
	t.Helper()
	message := dynamicpb.NewMessage(compileProtobuf(t, text).Messages().Get(0))
	require.NoError(t, protojson.Unmarshal([]byte(value), message))
	data, err := proto.Marshal(message)
	require.NoError(t, err)
	return data
}

// requireColumns compares the named columns of the rows, in any order, with a JSON array for each.
func requireColumns(t *testing.T, rows []reader.Row, columns string, want ...string) {
	t.Helper()
	var got []string
	for _, row := range rows {
		var cells []any
		for column := range strings.FieldsSeq(columns) {
			cells = append(cells, row[column])
		}
		text, err := json.Marshal(cells)
		require.NoError(t, err)
		got = append(got, string(text))
	}
	require.ElementsMatch(t, want, got)
}

// debeziumFormats have the schemas that Confluent's converters make of one table. The second
// version of each widens the id and adds a column.
var debeziumFormats = []struct {
	format      sr.SchemaType
	key, value  string
	versions    [2][2]any // the id's type, and any more fields
	digits, day string    // the unscaled 25, and 2026-01-31
}{
	{
		format: sr.TypeAvro,
		key:    `{"type":"record","name":"Key","fields":[{"name":"id","type":%q}]}`,
		value: `{"type":"record","name":"Envelope","namespace":"shop.public.items","fields":[
			{"name":"before","default":null,"type":["null",{"type":"record","name":"Value","fields":[
				{"name":"id","type":%q},
				{"name":"body","type":["null","string"],"default":null},
				{"name":"price","default":null,"type":["null",{"type":"record","name":"VariableScaleDecimal","namespace":"io.debezium.data",
					"fields":[{"name":"scale","type":"int"},{"name":"value","type":"bytes"}],"connect.name":"io.debezium.data.VariableScaleDecimal"}]}%s]}]},
			{"name":"after","type":["null","Value"],"default":null},
			{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"connector","type":"string"}]}},
			{"name":"op","type":"string"}]}`,
		versions: [2][2]any{{"int", ""}, {"long", `,{"name":"at","default":null,"type":["null",{"type":"long","connect.name":"org.apache.kafka.connect.data.Timestamp"}]}`}},
		digits:   `"\u0019"`, day: "1769817600000",
	},
	{
		format: sr.TypeProtobuf,
		key:    `syntax = "proto3"; message Key { %s id = 1; }`,
		value: `syntax = "proto3"; package shop.public.items; import "google/protobuf/timestamp.proto";
			message Envelope {
				Value before = 1; Value after = 2; Source source = 3; string op = 4;
				message Value {
					%s id = 1; optional string body = 2; VariableScaleDecimal price = 3; %s
					message VariableScaleDecimal { int32 scale = 1; bytes value = 2; }
				}
				message Source { string connector = 1; }
			}`,
		versions: [2][2]any{{"int32", ""}, {"int64", "google.protobuf.Timestamp at = 4;"}},
		digits:   `"GQ=="`, day: `"2026-01-31T00:00:00Z"`,
	},
	{
		format: sr.TypeJSON,
		key:    `{"type":"object","properties":{"id":{"type":"integer","connect.type":%q}}}`,
		value: `{"type":"object","properties":{
			"before":{"oneOf":[{"type":"null"},{"type":"object","properties":{
				"id":{"type":"integer","connect.type":%q},
				"body":{"oneOf":[{"type":"null"},{"type":"string"}]},
				"price":{"type":"object","title":"io.debezium.data.VariableScaleDecimal",
					"properties":{"scale":{"type":"integer","connect.type":"int32"},"value":{"type":"string","connect.type":"bytes"}}}%s}}]},
			"after":{"$ref":"#/properties/before"},
			"source":{"type":"object","properties":{"connector":{"type":"string"}}},
			"op":{"type":"string"}}}`,
		versions: [2][2]any{{"int32", ""}, {"int64", `,"at":{"type":"integer","title":"org.apache.kafka.connect.data.Timestamp"}`}},
		digits:   `"GQ=="`, day: "1769817600000",
	},
}

func TestDebeziumInEachFormat(t *testing.T) {
	b, r := newBroker(t), newRegistry(t)
	g := newGateway(t, b, "", "--schema-registry", r.url)
	for _, f := range debeziumFormats {
		topic := strings.ToLower(f.format.String())
		b.topic(topic, 1, nil)
		events := func(version int) func(op string, id int, more string) *kgo.Record {
			key := r.serializer(f.format, fmt.Sprintf(f.key, f.versions[version][0]))
			value := r.serializer(f.format, fmt.Sprintf(f.value, f.versions[version][:]...))
			return func(op string, id int, more string) *kgo.Record {
				side := "after"
				if op == "d" {
					side = "before"
				}
				return record(topic, key(fmt.Sprintf(`{"id":%d}`, id)),
					value(fmt.Sprintf(`{%q:{"id":%d%s},"source":{"connector":"postgresql"},"op":%q}`, side, id, more, op)))
			}
		}

		event := events(0)
		b.produce(event("r", 1, `,"body":"long"`), event("c", 2, `,"price":{"scale":1,"value":`+f.digits+`}`), event("c", 3, ""))
		requireColumns(t, g.rows("live."+topic), "id body price", `[1,"long",null]`, `[2,null,"2.5"]`, `[3,null,null]`)

		event = events(1)
		b.produce(
			event("u", 1, `,"body":"__debezium_unavailable_value","price":{"scale":3,"value":`+f.digits+`},"at":`+f.day),
			event("d", 3, ""), event("c", 1<<40, ""),
		)
		requireColumns(t, g.rows("live."+topic), "id body price at",
			`[1,"long","0.025","2026-01-31T00:00:00Z"]`, `[2,null,"2.5",null]`, `[1099511627776,null,null,null]`)
		requireColumns(t, g.rows("deleted."+topic), "id", "[3]")
		require.Empty(t, g.rows("rejected."+topic))
	}
}

func TestRegistryOutageIsWaitedOut(t *testing.T) {
	b, r := newBroker(t), newRegistry(t)
	b.topic("events", 1, nil)
	g := newGateway(t, b, "", "--schema-registry", r.url)
	known := r.serializer(sr.TypeAvro, `{"type":"record","name":"E","fields":[{"name":"n","type":"int"}]}`)
	newer := r.serializer(sr.TypeAvro, `{"type":"record","name":"E","fields":[{"name":"n","type":"long"}]}`)
	b.produce(record("events", "", known(`{"n":1}`)))
	require.Len(t, g.rows("live.events"), 1)

	r.down.Store(true)
	b.produce(record("events", "", known(`{"n":2}`)))
	require.Len(t, g.rows("live.events"), 2, "a known schema needs no registry")
	unknown := record("events", "", "\x00\x00\x00\x00\x63\x02")
	unknown.Timestamp = time.Now().Add(-time.Hour) // The registry would be given time to learn of a young record's id.
	b.produce(record("events", "", newer(`{"n":3}`)), unknown, record("events", "", known(`{"n":4}`)))
	require.Contains(t, g.await("events", status.Registry).Message, "503")

	r.down.Store(false)
	g.await("events", "")
	require.ElementsMatch(t, []string{"1", "2", "3", "4"}, values(g.rows("live.events"), "n"))
	reasons := values(g.rows("rejected.events"), "reason")
	require.Len(t, reasons, 1)
	require.Contains(t, reasons[0], "schema 99")
	require.NotContains(t, g.log(), "s3cret")
}

func TestProtobufWithoutAPrefix(t *testing.T) {
	const text = `syntax = "proto3"; package shop; message Order { uint64 id = 1; repeated string tags = 2; }`
	order := string(encodeProtobuf(t, text, `{"id":"18446744073709551615","tags":["a"]}`))
	b, r := newBroker(t), newRegistry(t)
	b.topic("by_file", 1, nil)
	b.topic("by_header", 1, nil)
	byHeader := record("by_header", "", order)
	byHeader.Headers = []kgo.RecordHeader{{Key: "__value_schema_id", Value: []byte(r.serializer(sr.TypeProtobuf, text)("{}"))}}
	b.produce(byHeader, record("by_file", "", order))

	g := stoppedGateway(t, b, "", "--schema-registry", r.url)
	file := protodesc.ToFileDescriptorProto(compileProtobuf(t, text))
	set, err := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{file}})
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(g.path("shop.binpb"), set, 0o600))
	g.configure(fmt.Sprintf("tables:\n  by_file: {descriptor_file: %q, message: shop.Order}\n", g.path("shop.binpb")))
	g.start()
	for _, table := range []string{"live.by_file", "live.by_header"} {
		requireColumns(t, g.rows(table), "id tags", `["18446744073709551615",["a"]]`)
	}
}
