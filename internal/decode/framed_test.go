package decode_test

import (
	"encoding/hex"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/apicurio"
	"github.com/frazil-io/frazil/internal/decode/apicurio/apicuriotest"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/confluent/confluenttest"
	"github.com/frazil-io/frazil/internal/decode/glue"
	"github.com/frazil-io/frazil/internal/decode/glue/gluetest"
	"github.com/frazil-io/frazil/internal/decode/registry"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

// What this file gives in hexadecimal was written by Apicurio's serializers 2.6.5, or by Glue's 1.1.23.
const (
	valveSchema = `{"type":"record","name":"Valve","fields":[{"name":"note","type":["null","string"]},` +
		`{"name":"id","type":"int"},{"name":"raw","type":"bytes"}]}`
	valveHex     = "02046869040401ff"
	valveJSONHex = "7b226e6f7465223a7b22737472696e67223a226869227d2c226964223a322c22726177223a225c7530303031c3bf227d"
	valveRow     = `{"id":2,"note":"hi","raw":"Af8="}`
	farmProto    = `syntax = "proto3"; package farm; message Tank { int64 id = 1; } message Pump { int32 bar = 1; }`
)

func fromHex(digits string) string {
	data, err := hex.DecodeString(digits)
	if err != nil {
		panic(err)
	}
	return string(data)
}

func avroRecordOf(name, field, kind string) string {
	return `{"type":"record","name":"` + name + `","fields":[{"name":"` + field + `","type":` + kind + `}]}`
}

// apicurioEntries have each number as a global id of one schema, and as a content id of another.
var apicurioEntries = []apicuriotest.Entry{
	{GlobalID: 1, ContentID: 2, Text: avroRecordOf("K", "id", `"int"`)},
	{GlobalID: 2, ContentID: 1, Text: avroRecordOf("K", "other", `"int"`)},
	{GlobalID: 3, ContentID: 7, Text: farmProto},
	{GlobalID: 7, ContentID: 3, Text: valveSchema},
	{GlobalID: 10, Text: avroRecordOf("K", "id", `"long"`)},
	{GlobalID: 11, Text: avroRecordOf("A", "b", `"B"`), References: map[string]string{"B": "b"}},
	{Artifact: "b", Text: avroRecordOf("B", "c", `"C"`), References: map[string]string{"C": "c"}},
	{Artifact: "c", Text: `{"type":"enum","name":"C","symbols":["X","Y"]}`},
	{GlobalID: 12, Text: `{"properties":{"day":{"$ref":"day.json"}}}`,
		References: map[string]string{"day.json": "day"}},
	{Artifact: "day", Text: `{"type":"string","format":"date"}`},
	{
		GlobalID: 13, Text: `syntax = "proto3"; import "farm.proto"; message M { farm.Tank tank = 1; }`,
		References: map[string]string{"farm.proto": "farm"},
	},
	{Artifact: "farm", Text: farmProto},
	{GlobalID: 14, Text: `"bytes"`},
	{GlobalID: 15, Text: avroRecordOf("A", "b", `"Gone"`), References: map[string]string{"Gone": "gone"}},
}

// registriesAt returns options whose registry is the handler, under the path.
func registriesAt(t *testing.T, handler http.Handler, path string) (o decode.Options) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	reach := registry.Options{URL: server.URL + path, MaxLag: time.Millisecond}
	var err error
	o.Registry, err = confluent.New(reach)
	require.NoError(t, err)
	o.Apicurio, err = apicurio.New(reach, o.Registry)
	require.NoError(t, err)
	return o
}

func newApicurio(t *testing.T) decode.Options {
	return registriesAt(t, &apicuriotest.Registry{Version: "v3", Entries: apicurioEntries}, "")
}

func longFramed(id byte, payload string) string { return "\x00\x00\x00\x00" + framed(id, payload) }

// headed returns the record of a line, with Apicurio's headers. A name that ends in Id has one byte of an id.
func headed(line string, namesAndValues ...string) column.Record {
	rec := records(line)[0]
	for i := 0; i < len(namesAndValues); i += 2 {
		name, value := namesAndValues[i], namesAndValues[i+1]
		if strings.HasSuffix(name, "Id") && len(value) == 1 {
			value = "\x00\x00\x00\x00\x00\x00\x00" + value
		}
		rec.Headers = append(rec.Headers, column.Header{Key: "apicurio." + name, Value: []byte(value)})
	}
	return rec
}

func TestApicurioIsFoundFromEachFormOfItsURL(t *testing.T) {
	for _, version := range []string{"v2", "v3"} {
		for _, path := range []string{"", "/", "/apis/registry", "/apis/registry/" + version, "/apis/ccompat/v7"} {
			compatible := &confluenttest.Registry{}
			for _, e := range apicurioEntries {
				compatible.Add(confluenttest.Entry{ID: e.ContentID, Schema: sr.Schema{Schema: e.Text}})
			}
			compatible.Add(confluenttest.Entry{ID: 20, Schema: sr.Schema{Schema: `"int"`}})
			routes := http.NewServeMux()
			routes.Handle("/", &apicuriotest.Registry{Version: version, Entries: apicurioEntries})
			routes.Handle("/apis/ccompat/v7/", http.StripPrefix("/apis/ccompat/v7", compatible))
			m := newModel(t, registriesAt(t, http.StripPrefix("/behind", routes), "/behind"+path))
			m.feed(append(
				records(longFramed(20, "\x02"), framed(1, "\x02"), longFramed(1, "\x04"), longFramed(11, "\x02")),
				headed("\x06", "value.globalId", "\x01"), headed("\x08", "value.contentId", "\x01")))
			scenario{
				live: lines{
					`{"_record_type":"K","other":1}`,
					`{"_record_type":"K","id":2}`,
					`{"_record_type":"A","b":{"c":"Y"}}`,
					`{"_record_type":"K","id":3}`,
					`{"_record_type":"K","other":4}`,
				},
				rejected: lines{"globalId 20: the schema registry does not have it; if the id is of Apicurio"},
			}.check(t, m)
			require.False(t, t.Failed(), "%s at %q", version, path)
		}
	}
}

func TestAServerMayAnswerOtherPathsWithAny404(t *testing.T) {
	const (
		apicurios  = `{"error_code":404,"name":"ArtifactNotFoundException"}`
		confluents = `{"error_code":40403,"message":"Schema not found"}`
		general    = `{"error_code":404,"message":"not found"}`
		withImport = `syntax = "proto3"; import "google/protobuf/empty.proto"; message M { int32 id = 1; }`
	)
	key := avroRecordOf("K", "id", `"int"`)
	for _, served := range []map[string]string{
		{"/apis/registry/v2/ids/globalIds/1": key, "/apis/registry/v2/ids/contentIds/2": withImport},
		{"/apis/registry/v3/ids/globalIds/1": key, "/apis/registry/v3/ids/contentIds/2": withImport},
		{"/apis/registry/v2/ids/globalIds/1": key, "/apis/registry/v3/ids/contentIds/2": withImport},
	} {
		for _, otherwise := range (lines{apicurios, confluents, general, "", "<html>"}) {
			m := newModel(t, registriesAt(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if text, found := served[r.URL.Path]; found {
					_, _ = io.WriteString(w, text)
				} else {
					http.Error(w, otherwise, http.StatusNotFound)
				}
			}), ""))
			m.feed([]column.Record{headed(longFramed(1, "\x02")), headed("\x08\x02", "value.contentId", "\x02")})
			scenario{live: lines{`{"_record_type":"K","id":1}`, `{"_record_type":"M","id":2}`}}.check(t, m)

			// Only a 404 from the registry itself rejects a record. Any other 404 may be a proxy's.
			_, err := m.decoder.Decode(t.Context(), m.state, records(longFramed(3, "\x02")), nil)
			require.Equal(t, !strings.HasPrefix(otherwise, "{"), errors.Is(err, registry.ErrUnavailable), otherwise)
		}
	}
}

func TestApicurioPayloads(t *testing.T) {
	valve, pump := fromHex(valveHex), fromHex("060a0450756d700805")
	for name, c := range map[string]struct {
		record       column.Record
		row, refusal string
	}{
		"Avro with headers":  {headed(valve, "value.globalId", "\x07", "value.encoding", "BINARY"), valveRow, ""},
		"Avro after 8 bytes": {headed(fromHex("000000000000000007" + valveHex)), valveRow, ""},
		"JSON-encoded": {headed(fromHex(valveJSONHex), "value.globalId", "\x07", "value.encoding", "JSON"),
			valveRow, ""},
		"JSON-encoded after id": {headed(longFramed(7, fromHex(valveJSONHex))), valveRow, ""},
		"JSON of another schema": {headed(`{"id":2}`, "value.globalId", "\x07", "value.encoding", "JSON"), "",
			`field "note"`},
		"bytes have a length": {headed(longFramed(14, "\x02a")), `{"value":"YQ=="}`, ""},
		"a message by header": {headed("\x08\x05", "value.globalId", "\x03", "protobuf.type", "Pump"), `{"bar":5}`,
			""},
		"a type reference":    {headed(longFramed(3, pump)), `{"bar":5}`, ""},
		"that with headers":   {headed(pump, "value.globalId", "\x03", "protobuf.type", "Pump"), `{"bar":5}`, ""},
		"that and indexes":    {headed(framed(7, "\x06\x0a\x04Pump\x02\x02\x08\x05")), `{"bar":5}`, ""},
		"indexes alone":       {headed(framed(7, "\x00\x08\x05")), `{"id":5}`, ""},
		"one of two, unnamed": {headed(longFramed(3, "\x08\x05")), "", "names no message"},
		"an import":           {headed(longFramed(13, "\x0a\x02\x08\x05")), `{"tank":{"id":5}}`, ""},
		"a missing reference": {headed(longFramed(15, "\x00")), "", `its reference to version 1 of "gone"`},
		"the last header": {headed("\x02", "value.globalId", "\x01", "value.globalId", "\x02"), `{"other":1}`,
			""},
		"copied headers":     {headed(`{"n":1}`, "value.globalId", "\x07"), `{"n":1}`, ""},
		"those, and a frame": {headed(framed(2, "\x02"), "value.globalId", "\x07"), `{"id":1}`, ""},
		"an id in digits":    {headed(valve, "value.globalId", "17"), "", "not 8 bytes"},
		"no id":              {headed(valve, "value.artifactId", "valves"), "", "apicurio.registry.use-id"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newModel(t, newApicurio(t))
			m.feed([]column.Record{c.record})
			want := scenario{live: lines{c.row}}
			if c.refusal != "" {
				want = scenario{rejected: lines{c.refusal}}
			}
			want.check(t, m)
		})
	}
	byGlobalID, byContentID := newApicurio(t), newApicurio(t)
	byGlobalID.ApicurioID, byContentID.ApicurioID = "globalId", "contentId"
	play(t, []scenario{{
		name: "JSON Schema", options: newApicurio(t), records: lines{longFramed(12, `{"day":"2026-01-31"}`)},
		live: lines{`{"day":"2026-01-31"}`}, columns: "day:date",
	}, {
		name: "global ids of 4 bytes", options: byGlobalID, records: lines{fromHex("0000000007" + valveHex)},
		live: lines{valveRow},
	}, {
		name: "content ids of 8 bytes", options: byContentID, records: lines{longFramed(3, valve)},
		live: lines{valveRow},
	}})
}

func TestApicuriosFramingsOverConfluentsAPI(t *testing.T) {
	confluents := &confluenttest.Registry{}
	confluents.Add(
		confluenttest.Entry{ID: 1, Schema: sr.Schema{Schema: avroRecordOf("K", "id", `"int"`)}},
		confluenttest.Entry{ID: 7, Schema: sr.Schema{Type: sr.TypeProtobuf, Schema: farmProto}})
	play(t, []scenario{{
		name: "a registry that is not Apicurio", options: registriesAt(t, confluents, ""),
		records: lines{longFramed(1, "\x02"), longFramed(2, "\x02"), fromHex("0000000007060a0450756d700805")},
		live: lines{
			`{"_record_type":"K","id":1}`,
			`{"_record_type":"farm.Pump","bar":5}`,
		}, rejected: lines{"does not have it"},
	}})

	// That API of Apicurio's counts content ids.
	m := newModel(t, registriesAt(t, http.StripPrefix("/apis/ccompat/v7", confluents), "/apis/ccompat/v7"))
	m.feed([]column.Record{headed("\x02", "value.contentId", "\x01")})
	scenario{live: lines{`{"id":1}`}}.check(t, m)
	_, err := m.decoder.Decode(t.Context(), m.state, records(longFramed(1, "\x02")), nil)
	require.ErrorIs(t, err, registry.ErrUnavailable)
	require.ErrorContains(t, err, "no API of Apicurio's")
}

func TestApicurioKeys(t *testing.T) {
	o := newApicurio(t)
	o.Compacted = true
	m := newModel(t, o)
	m.feed(append(
		records(longFramed(1, "\x02")+" => 1", longFramed(1, "\x04")+" => 2", longFramed(10, "\x02")+" => 3"),
		headed("\x04 => -", "key.contentId", "\x02"), headed(longFramed(20, "\x02")+" => 4"),
		headed("\x08\x05 => 5", "key.globalId", "\x03", "protobuf.type.key", "Tank")))
	scenario{
		live: lines{`{"id":1,"value":3}`, `{"id":5,"value":5}`}, deleted: lines{`{"id":2}`},
		rejected: lines{"the key: globalId 20"},
	}.check(t, m)
}

func TestKeysThatOnlyLookLikeApicuriosStayBytes(t *testing.T) {
	var requests atomic.Int64
	standIn := &apicuriotest.Registry{Version: "v3", Entries: apicurioEntries}
	o := registriesAt(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		standIn.ServeHTTP(w, r)
	}), "")
	o.Compacted = true
	m := newModel(t, o)
	m.feed(records(longFramed(99, "\x02") + " => 1"))
	requests.Store(0)
	m.feed(records(longFramed(98, "\x02")+" => 2", longFramed(1, "\x02")+" => 3", longFramed(10, "\x02")+" => 4"))
	scenario{live: lines{`{"value":1}`, `{"value":2}`, `{"value":3}`, `{"value":4}`}}.check(t, m)
	require.Zero(t, requests.Load())
}

func TestALegacyTableKeepsWhatItReadWithoutApicurio(t *testing.T) {
	m := newModel(t, newApicurio(t))
	m.state.Decoding = schema.DecodeSettings{Mode: schema.Keyed, Format: "json"}
	m.feed([]column.Record{headed("\x02"+` => {"day":"2026-01-31"}`, "key.globalId", "\x01", "value.globalId", "\x0c")})
	scenario{live: lines{`{"day":"2026-01-31"}`}, keys: lines{`\x02`}, columns: "day:string"}.check(t, m)
	require.Contains(t, strings.Join(m.decoder.Warnings(m.state), ""), "compared as bytes")
}

const (
	glueTankID = "11111111-2222-4333-8444-555555555555"
	// glueProto is as Glue's serializer registers it, with the entry of a map written out.
	glueProto = `syntax = "proto3"; package farm; message Tank { int64 id = 1; } message Pump { int32 bar = 1;
		repeated .farm.Pump.TagsEntry tags = 2;
		message TagsEntry { option map_entry = true; string key = 1; string value = 2; } }`
)

// glueID returns a UUID whose last byte is the letter.
func glueID(letter string) string {
	return "00000000-0000-4000-8000-0000000000" + hex.EncodeToString([]byte(letter))
}

func glueFramed(letter, payload string) string {
	return "\x03\x00" + fromHex(strings.ReplaceAll(glueID(letter), "-", "")) + payload
}

var glueVersions = gluetest.Registry{
	glueTankID:  {DataFormat: "PROTOBUF", SchemaDefinition: glueProto},
	glueID("p"): {DataFormat: "PROTOBUF", SchemaDefinition: glueProto},
	glueID("i"): {DataFormat: "AVRO", SchemaDefinition: avroRecordOf("K", "id", `"int"`)},
	glueID("l"): {DataFormat: "AVRO", SchemaDefinition: avroRecordOf("K", "id", `"long"`)},
	glueID("j"): {DataFormat: "JSON", SchemaDefinition: `{"properties":{"day":{"type":"string","format":"date"}}}`},
}

func glueAt(t *testing.T, handler http.Handler) decode.Options {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return decode.Options{
		Settings: serde.Settings{RegistryKind: serde.RegistryGlue, Glue: glue.New(glue.Options{
			MaxLag: time.Millisecond,
			Prepare: func(request *http.Request, _ []byte) (err error) {
				request.URL, err = url.Parse(server.URL)
				return err
			},
		})},
	}
}

func TestGlue(t *testing.T) {
	values, keyed := glueAt(t, glueVersions), glueAt(t, glueVersions)
	keyed.Compacted, keyed.MaxRecordBytes = true, 1000
	zipped := func(letter, payload string) string {
		return "\x03\x05" + glueFramed(letter, compress(t, "zlib", payload))[2:]
	}
	play(t, []scenario{{
		name: "Protobuf's index counts messages by name", options: values,
		records: lines{
			fromHex("030011111111222243338444555555555555020805"),
			fromHex("030511111111222243338444555555555555789c63e2600500001e0010"),
			glueFramed("p", "\x00\x08\x07\x12\x06\x0a\x01a\x12\x01b"), glueFramed("p", "\x03"),
		},
		live: lines{
			`{"_record_type":"farm.Tank","id":5}`,
			`{"_record_type":"farm.Tank","id":5}`,
			`{"_record_type":"farm.Pump","bar":7,"tags":{"a":"b"}}`,
		}, rejected: lines{"a message index"},
	}, {
		name: "JSON", options: values, records: lines{zipped("j", `{"day":"2026-01-31"}`)},
		live: lines{`{"day":"2026-01-31"}`}, columns: "day:date",
	}, {
		name: "a key is one whatever its schema and compression", options: keyed,
		records: lines{
			glueFramed("i", "\x02") + " => 1", zipped("l", "\x02") + " => 2", glueFramed("i", "\x04") + " => 3",
			zipped("i", "\x04") + " => -", glueFramed("x", "\x02") + " => 4",
		},
		live: lines{`{"id":1,"value":2}`}, rejected: lines{"the key: Glue's schema version " + glueID("x")},
	}, {
		name: "bad payloads", options: keyed,
		records:  lines{"k => " + zipped("i", strings.Repeat("a", 1001)), "k => " + zipped("i", "\x02")[:24]},
		rejected: lines{"more than max_record_bytes", "zlib data is damaged"},
	}})
}

func TestTurningGlueOnOrOffGivesNoKeyASecondRow(t *testing.T) {
	with := glueAt(t, glueVersions)
	with.Compacted = true
	switchOver := func(first, then decode.Options) *model {
		m := newModel(t, first)
		m.feed(records(glueFramed("i", "\x02") + " => 1"))
		m.decoder = newModel(t, then).decoder
		m.feed(records(glueFramed("i", "\x02") + " => 2"))
		return m
	}
	m := switchOver(compacted, with)
	scenario{live: lines{`{"value":2}`}}.check(t, m)
	require.Contains(t, strings.Join(m.decoder.Warnings(m.state), ""), "the keys are framed for the AWS Glue")
	scenario{live: lines{`{"id":1,"value":1}`}, rejected: lines{"set registry: glue"}}.check(t,
		switchOver(with, compacted))
}

func TestOutagesOfApicurioAndGlueRejectNothing(t *testing.T) {
	for _, outage := range []struct {
		status int
		body   string
	}{
		{500, ""}, {429, ""}, {401, "s3cret"}, {403, `{"name":"ForbiddenException"}`}, {404, "<html>"}, {200, "<html>"},
		{400, `{"__type":"com.amazonaws.glue#AccessDeniedException","Message":"s3cret"}`},
		{400, `{"__type":"ThrottlingException"}`},
	} {
		var down atomic.Bool
		flaky := func(standIn http.Handler) http.HandlerFunc {
			return func(w http.ResponseWriter, r *http.Request) {
				if down.Load() {
					http.Error(w, outage.body, outage.status)
				} else {
					standIn.ServeHTTP(w, r)
				}
			}
		}
		o := registriesAt(t, flaky(&apicuriotest.Registry{Version: "v2", Entries: apicurioEntries}), "")
		o.Glue = glueAt(t, flaky(glueVersions)).Glue
		m := newModel(t, o)
		// The first is asked for before the API is known, and the others after that.
		for _, line := range (lines{
			longFramed(1, "\x02"), longFramed(10, "\x02") + " => {}", framed(2, "\x02"),
			glueFramed("i", "\x02"), glueFramed("l", "\x02") + " => {}",
		}) {
			down.Store(true)
			_, err := m.decoder.Decode(t.Context(), m.state, records(line), nil)
			if !errors.Is(err, registry.ErrUnavailable) || strings.Contains(err.Error(), "s3cret") {
				t.Errorf("%v, %q: got %v", outage, line, err)
			}
			down.Store(false)
			m.feed(records(line))
		}
		require.Equal(t, lines{`{"id":1}`, `{"id":1}`, `{"id":1}`, `{"id":1}`, `{"id":1}`}, m.outcome().live)
	}
}
