package decode_test

import (
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"testing"
	"time"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/registry"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

// avroSchemas are those of the registry, by id.
var avroSchemas = map[string]string{
	"1": `{"type":"record","name":"K","fields":[{"name":"id","type":"int"}]}`,
	"2": `{"type":"record","name":"K","fields":[{"name":"id","type":"long"}]}`,
	"3": `"string"`,
	"4": `"int"`,
	"5": `"long"`,
	"6": `{"type":"record","name":"K","fields":[{"name":"id","type":"bytes"}]}`,
	"7": `{"type":"record","name":"Envelope","fields":[
		{"name":"before","type":["null",{"type":"record","name":"Value","fields":[
			{"name":"id","type":"int"},{"name":"day","type":["null",{"type":"int","logicalType":"date"}]}]}]},
		{"name":"after","type":["null","Value"]},
		{"name":"source","type":{"type":"record","name":"Source","fields":[{"name":"connector","type":"string"}]}},
		{"name":"op","type":"string"}]}`,
	"10": orderSchema,
	"11": `{"type":"record","name":"K","fields":[{"name":"id","type":{"type":"bytes","logicalType":"decimal"}}]}`,
	"12": `{"type":"record","name":"K","fields":[{"name":"id","default":7,"type":{"type":"bytes","logicalType":"decimal",
		"precision":1,"scale":2,"connect.name":"org.apache.kafka.connect.data.Decimal","connect.parameters":{"scale":"2"}}}]}`,
}

// failingID is the id at which the registry has an outage.
const failingID = "9"

func newRegistry(t testing.TB) *confluent.Registry {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		body := map[string]any{"error_code": 40403, "message": "Schema not found"}
		switch id := path.Base(r.URL.Path); {
		case id == failingID:
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		case avroSchemas[id] == "":
			w.WriteHeader(http.StatusNotFound)
		default:
			body = map[string]any{"schema": avroSchemas[id]}
		}
		if err := json.NewEncoder(w).Encode(body); err != nil {
			t.Error(err)
		}
	}))
	t.Cleanup(server.Close)
	registry, err := confluent.New(confluent.Options{URL: server.URL, MaxLag: time.Millisecond})
	if err != nil {
		t.Fatal(err)
	}
	return registry
}

func framed(id byte, payload string) string { return string([]byte{0, 0, 0, 0, id}) + payload }

func TestCanonicalKeys(t *testing.T) {
	const (
		date    = `{"type":"int32","name":"io.debezium.time.Date","field":"k"}`
		decimal = `{"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","field":"k","parameters":{"scale":`
	)
	wrap := func(field, payload string) string {
		return `{"schema":{"type":"struct","fields":[` + field + `]},"payload":{"k":` + payload + `}}`
	}
	// Each line is one key: its canonical form, and then the ways in which records write it.
	keys := [][]string{
		{``, ``},
		{`7`, `7`, `{"schema":{"type":"int32","optional":false},"payload":7}`, framed(3, "\x027")},
		{`07`, `07`},
		{`"7"`, `"7"`, `{"schema":{"type":"string","optional":false},"payload":"7"}`},
		{`[1, 2]`, `[1, 2]`},
		{`{"$value":7}`, framed(4, "\x0e"), framed(5, "\x0e")},
		{`{"\u0024value":7}`, `{"$value":7}`},
		{`{"id":7}`, `{"id":7}`, ` { "\u0069d" : 7.0 } `, `{"id":0.7e1}`, framed(1, "\x0e"), framed(2, "\x0e")},
		{`{"$value":"{\"id\":7}"}`, framed(3, "\x10"+`{"id":7}`)},
		{`{"id":"7"}`, `{"id":"7"}`},
		{`{"id":7,"x":null}`, `{"x":null,"id":7}`},
		{`{"id":7,"id":7}`, `{"id":7,"id":7}`},
		{`{"id":0.1}`, `{"id":0.10}`},
		{`{"id":0.10000000000000000001}`, `{"id":0.10000000000000000001}`},
		{`{"id":"YWI="}`, `{"id":"YWI="}`},
		{`{"id":{"$binary":"YWI="}}`, framed(6, "\x04ab")},
		{`{"id":{"\u0024binary":"YWI="}}`, `{"id":{"$binary":"YWI="}}`},
		{`{"k":20484}`, `{"k":20484}`, wrap(date, "20484")},
		{`{"k":0.5}`, wrap(decimal+`"1"}}`, `"BQ=="`), wrap(decimal+`"2"}}`, `"Mg=="`)},
		{`\xff`, "\xff"},
		{`\x5c786666`, `\xff`},
		{`\x0000002a`, "\x00\x00\x00\x2a"},
		{`\x000000000000002a`, "\x00\x00\x00\x00\x00\x00\x00\x2a"},
		{`\x0009000009000000`, "\x00\x09\x00\x00\x09\x00\x00\x00"},
		{`\x00000000080e`, framed(8, "\x0e")},
		{`\x00000000010e00`, framed(1, "\x0e\x00")},
	}
	m := newModel(t, decode.Options{Compacted: true, Settings: serde.Settings{Registry: newRegistry(t)}})
	var want []string
	for _, key := range keys {
		for _, written := range key[1:] {
			m.feed([]column.Record{{Key: append([]byte{}, written...), Value: []byte(`{}`)}})
			want = append(want, key[0])
		}
	}
	got := m.outcome()
	if !slices.Equal(got.keys, want) {
		t.Errorf("got  %q\nwant %q\nrejects: %q", got.keys, want, got.reasons)
	}
	if len(got.live) != len(keys) {
		t.Errorf("%d rows for %d keys", len(got.live), len(keys))
	}
}

func TestKeysAndModes(t *testing.T) {
	registry := newRegistry(t)
	play(t, []scenario{{
		name: "a key's fields are columns, and the value's win", options: compacted,
		records: lines{`{"id":"1","site":"a"} => {"id":1,"n":5}`, `{"id":"2","site":"b"} => {"id":2}`, `{"id":"2","site":"b"} => -`, `{"id":"x","site":"c"} => -`},
		live:    lines{`{"id":1,"n":5,"site":"a"}`},
		deleted: lines{`{"id":2,"site":"b"}`, `{"site":"c"}`},
		columns: "id:long,n:long,site:string",
	}, {
		name: "a null of the value wins too", options: compacted,
		records: lines{`{"id":1} => {"id":null}`, `{"id":2} => {"id":null}`},
		live:    lines{`{}`, `{}`},
		columns: "id:long",
	}, {
		name:    "tombstones and rejects decide nothing",
		records: lines{`{"id":1} => -`, `-`, `k => oops`, event(`{"id":1}`, "c", "null", `{"id":1}`)},
		live:    lines{`{"id":1}`}, rejected: lines{"invalid JSON"}, deleted: lines{`{"id":1}`, `{}`}, mode: schema.Keyed,
	}, {
		name:    "an append table keeps every row, with its key",
		records: lines{`{"id":1} => {"n":1}`, `{"id":1} => {"n":2}`, `{"id":1} => -`, `{"n":3}`},
		live:    lines{`{"id":1,"n":1}`, `{"id":1,"n":2}`, `{"n":3}`},
		keys:    lines{`{"id":1}`, `{"id":1}`, `{"id":1}`, null}, mode: schema.Append,
	}, {
		name:    "mode beats compaction",
		options: decode.Options{Compacted: true, Mode: schema.Append},
		records: lines{`k => 1`, `k => 2`},
		live:    lines{`{"value":1}`, `{"value":2}`},
	}, {
		name:    "columns serve as the key",
		options: decode.Options{Key: lines{"site", "id"}, Columns: map[string]string{"id": "long"}},
		records: lines{
			`{"id":1,"site":"a","n":1}`, `other => {"id":"1","site":"a","n":2}`, `{"site":"b","shard":3} => {"id":1}`,
			`{"id":2,"site":"a"}`, `{"site":"a","id":2} => -`, `{"id":3,"site":null}`, `text => -`,
		},
		live:     lines{`{"id":1,"n":2,"site":"a"}`, `{"id":1,"shard":3,"site":"b"}`},
		keys:     lines{`{"id":1,"site":"a"}`, `{"id":1,"site":"a"}`, `{"id":1,"site":"b"}`, `{"id":2,"site":"a"}`, `{"id":2,"site":"a"}`},
		rejected: lines{`field "site": key names it`, "a delete cannot be placed"}, mode: schema.Keyed,
	}, {
		name:     "order_by must have an order, as it is stored",
		options:  decode.Options{Compacted: true, OrderBy: "at"},
		records:  lines{`a => {"at":"2024-01-31T08:15:30Z"}`, `b => {"at":7}`, `c => {"at":null}`, `a => {"at":"soon"}`, `a => {"at":[1]}`, `a => {"at":0.5}`},
		live:     lines{`{"at":"2024-01-31T08:15:30Z"}`, `{"at":"7"}`, `{}`},
		rejected: lines{`field "at": order_by`, "no order", "no order"},
	}, {
		name:    "integer keys are not frames",
		options: decode.Options{Compacted: true, Settings: serde.Settings{Registry: registry}},
		records: lines{"\x00\x00\x00\x00\x00\x00\x00\x01 => 1", framed(1, "\x80\x80\x01") + " => 2", framed(9, "abc") + " => 3"},
		live:    lines{`{"value":1}`, `{"value":2}`, `{"value":3}`},
		keys:    lines{`\x0000000000000001`, `\x0000000001808001`, `\x0000000009616263`},
	}, {
		name:    "Debezium in Avro",
		options: decode.Options{Settings: serde.Settings{Registry: registry}},
		records: lines{
			framed(1, "\x02") + " => " + framed(7, "\x00\x02\x02\x00\x04pg\x02c"),
			framed(1, "\x04") + " => " + framed(7, "\x00\x02\x04\x00\x04pg\x02c"),
			framed(2, "\x04") + " => " + framed(7, "\x00\x00\x04pg\x02d"),
			framed(1, "\x02") + " => " + framed(8, "\x00"),
		},
		live: lines{`{"id":1}`}, deleted: lines{`{"id":2}`}, rejected: lines{"8"}, columns: "id:int,day:date", mode: schema.Keyed,
	}, {
		name:    "format may demand a schema's type",
		options: decode.Options{Settings: serde.Settings{Registry: registry, Format: "protobuf"}},
		records: lines{framed(4, "\x02"), `{}`}, rejected: lines{"the value's schema is avro", "no schema id"},
	}})
}

func TestSchemaIDsInHeaders(t *testing.T) {
	m := newModel(t, decode.Options{Compacted: true, Settings: serde.Settings{Registry: newRegistry(t)}})
	m.feed([]column.Record{{Key: []byte{0x0e}, Value: []byte("\x04hi"), Headers: []column.Header{
		{Key: confluent.KeyHeader, Value: []byte(framed(1, ""))}, {Key: confluent.ValueHeader, Value: []byte(framed(3, ""))},
	}}})
	scenario{live: lines{`{"id":7,"value":"hi"}`}, keys: lines{`{"id":7}`}}.check(t, m)
}

func TestARegistryOutageIsNoReject(t *testing.T) {
	m := newModel(t, decode.Options{Settings: serde.Settings{Registry: newRegistry(t)}})
	for _, line := range []string{framed(9, "\x02"), framed(9, "\x02") + " => {}"} {
		if _, err := m.decoder.Decode(t.Context(), m.state, records(`{}`, line), nil); !errors.Is(err, registry.ErrUnavailable) {
			t.Errorf("%q: got %v, want the outage", line, err)
		}
	}
}

func TestAKeyHasOneIdentityWhenItsSchemaIsUnknown(t *testing.T) {
	play(t, []scenario{{
		name: "among framed keys it is a reject", options: decode.Options{Compacted: true, Settings: serde.Settings{Registry: newRegistry(t)}},
		records: lines{
			framed(1, "\x0e") + ` => {"n":1}`, framed(8, "\x0e") + ` => {"n":2}`, framed(8, "\x0e") + ` => -`,
		},
		live: lines{`{"id":7,"n":1}`}, rejected: lines{"the key: schema 8", "the key: schema 8"},
	}, {
		name:    "also if the first key's schema was unknown",
		options: decode.Options{Compacted: true, Settings: serde.Settings{Registry: newRegistry(t)}},
		records: lines{framed(8, "\x02") + ` => 1`, framed(4, "\x0e") + ` => 2`, framed(8, "\x0e") + ` => 3`},
		live:    lines{`{"value":1}`, `{"value":2}`}, rejected: lines{"the key: schema 8"},
	}, {
		name:    "among binary keys it is one more, even if one of them happened to decode",
		options: decode.Options{Compacted: true, Settings: serde.Settings{Registry: newRegistry(t)}},
		records: lines{framed(4, "\x80") + ` => 1`, framed(4, "\x0e") + ` => 2`, framed(8, "\x0e") + ` => 3`},
		live:    lines{`{"value":1}`, `{"value":2}`, `{"value":3}`},
	}})
}

func TestATableOfAnEarlierReleaseLearnsThatItsKeysAreFramed(t *testing.T) {
	m := newModel(t, decode.Options{Compacted: true, Settings: serde.Settings{Registry: newRegistry(t)}})
	m.state.Decoding = schema.DecodeSettings{Mode: schema.Keyed, Format: "json"}
	m.feed(records(framed(1, "\x0e")+` => {"n":1}`, framed(8, "\x0e")+` => {"n":2}`))
	scenario{live: lines{`{"id":7,"n":1}`}, rejected: lines{"the key: schema 8"}}.check(t, m)
}
