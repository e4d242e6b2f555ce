package decode_test

import (
	"encoding/binary"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/apicurio/apicuriotest"
	"github.com/frazil-io/frazil/internal/decode/canonical"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

func bigEndian(n int64) string { return string(binary.BigEndian.AppendUint64(nil, uint64(n))) }

// distinctRows returns how many rows a table has after a record for each key.
func distinctRows(t *testing.T, o decode.Options, keys ...string) int {
	t.Helper()
	o.Compacted = true
	m := newModel(t, o)
	for _, key := range keys {
		m.feed(records(key + " => 1"))
	}
	require.Empty(t, m.outcome().reasons)
	return len(m.live)
}

func TestBinaryKeysThatReadAsSomethingElseStayApart(t *testing.T) {
	var padded lines
	for _, a := range " \t\n\r" {
		for _, b := range " \t\n\r" {
			for _, layout := range (lines{"%c%c{}", "%c{%c}", "%c{}%c", "{%c%c}", "{%c}%c", "{}%c%c", "%c%c    {}"}) {
				padded = append(padded, fmt.Sprintf(layout, a, b))
			}
		}
	}
	const uuid = "\xf0123456789abcdef"
	for name, keys := range map[string]lines{
		"{} with white space":   append(padded, "{}", "\ufeff{}   "),
		"longs that are JSON":   {bigEndian(7), `{"a":1} `, ` {"a":1}`, `{"a": 1}`},
		"UUIDs that are JSON":   {uuid, `{"a":1,"b":2345}`, `{"b":2345,"a":1}`},
		"longs that are frames": {bigEndian(7), framed(1, "\x80\x80\x01"), framed(2, "\x80\x80\x01")},
		"UUIDs that are frames": {uuid, framed(3, "\x140123456789"), "0123456789"},
	} {
		require.Equal(t, len(keys), distinctRows(t, decode.Options{Settings: serde.Settings{Registry: newRegistry(t)}}, keys...), name)
	}
	for _, variants := range []lines{{`{"a": 1}`, `{"a":1}`, "{\"a\":1}\n"}, {"{}", "{ }"}} {
		require.Equal(t, 1, distinctRows(t, decode.Options{}, variants...), "%q", variants)
	}
	require.Equal(t, 2, distinctRows(t, decode.Options{Settings: serde.Settings{KeyFormat: "double"}}, bigEndian(0), bigEndian(-1<<63)),
		"0 and -0")
}

func TestEveryByteOfALongKeyDecidesWhetherItIsText(t *testing.T) {
	const text = "0123456789abcdefghi"
	for at := range len(text) {
		for c := range 256 {
			key := []byte(text)
			key[at] = byte(c)
			isText := c >= ' ' && c < 0x80 || c == '\t' || c == '\n' || c == '\r'
			got := canonical.AppendKey(nil, column.Value{{Kind: schema.Binary, Bytes: key}})
			require.Equal(t, isText, string(got) == string(key), "%q", key)
		}
	}
}

func TestKeysThatMayHaveBeenTakenForOneGiveAWarning(t *testing.T) {
	m := newModel(t, compacted)
	m.state.Decoding = schema.DecodeSettings{Mode: schema.Keyed, Format: "json"}
	m.feed(records("\x00\x00\x00\x01 => 1"))
	require.Empty(t, m.decoder.Warnings(m.state))
	m.feed(records("\t\t{} => 2", "\t{}\t => 3"))
	scenario{live: lines{`{"value":1}`, `{"value":3}`}, keys: lines{`\x00000001`, "{}", "{}"}}.check(t, m)
	require.Contains(t, strings.Join(m.decoder.Warnings(m.state), ""), "spell {} with white space")

	m = newModel(t, decode.Options{Compacted: true, Settings: serde.Settings{Registry: newRegistry(t)}})
	m.feed(records(framed(1, "\x80\x80\x01")+" => 1", bigEndian(7)+" => 2"))
	require.Contains(t, strings.Join(m.decoder.Warnings(m.state), ""), "set key_format")
}

func TestAStoredEmptyObjectIsFoundUnderItsHash(t *testing.T) {
	m := newModel(t, decode.Options{Compacted: true, Mask: map[string]string{"a": "drop"}, MaskKey: "0123456789abcdef"})
	hasRow := func(key []byte) bool { return m.find(new(string(key))) >= 0 }
	m.feed(records("{} => 1"))
	require.Empty(t, m.decoder.KeyWarnings(m.state, hasRow))
	m.state.Decoding.Rules = 0
	require.Len(t, m.decoder.KeyWarnings(m.state, hasRow), 1)
	m.feed(records("{} => -"))
	require.Empty(t, m.decoder.KeyWarnings(m.state, hasRow))
}

func TestALegacyTableKeepsKeysWhoseSchemaItRefused(t *testing.T) {
	o := decode.Options{Compacted: true, Settings: serde.Settings{Registry: newRegistry(t)}}
	keys := records(framed(11, "\x02\x05")+" => 1", framed(12, "\x02\x05")+" => 2")
	m := newModel(t, o)
	m.state.Decoding = schema.DecodeSettings{Mode: schema.Keyed, Format: "json"}
	m.feed(keys)
	require.Equal(t, lines{`\x000000000b0205`, `{"id":0.05}`}, m.outcome().keys)
	require.Contains(t, strings.Join(m.decoder.Warnings(m.state), ""), "compared as bytes")

	m = newModel(t, o)
	m.feed(keys[:1])
	require.Equal(t, lines{`{"id":{"$binary":"BQ=="}}`}, m.outcome().keys)
}

func TestWindowedKeys(t *testing.T) {
	const (
		start = `"window_start":"1970-01-01T00:00:01.000000Z"`
		end   = `"window_end":"1970-01-01T00:00:02.500000Z"`
	)
	window, session := bigEndian(1000), bigEndian(2500)+bigEndian(1000)
	options := func(format, kind string) decode.Options {
		return decode.Options{Compacted: true, Settings: serde.Settings{KeyFormat: format, KeyWindow: kind, Registry: newRegistry(t)}}
	}
	play(t, []scenario{{
		name: "text", options: options("", "time"),
		records: lines{
			"a" + window + " => {}", "a" + bigEndian(2000) + " => {}", "a" + bigEndian(2000) + " => -",
			"\x00\x01" + window + " => {}", "short => {}", "a key with no window => {}",
		},
		live:     lines{`{"key":"a",` + start + `}`, `{"key":"\\x0001",` + start + `}`},
		deleted:  lines{`{"key":"a","window_start":"1970-01-01T00:00:02.000000Z"}`},
		rejected: lines{"too short", "does not end with the times"}, columns: "key:string,window_start:timestamptz",
	}, {
		name: "a session has its end first", options: options("long", "session"),
		records: lines{
			bigEndian(7) + session + " => {}", bigEndian(7) + bigEndian(1000) + bigEndian(2500) + " => {}",
			"abc" + session + " => {}",
		},
		live:     lines{`{"key":7,` + end + "," + start + `}`},
		rejected: lines{"does not end with the times", "the key has 3 bytes, and not 8"},
		columns:  "key:long,window_start:timestamptz,window_end:timestamptz",
	}, {
		name: "a structured key keeps its fields", options: options("", "time"),
		records: lines{
			`{"id": 7}` + window + " => 1", framed(1, "\x0e") + window + " => 2",
			`{"window_start":1}` + window + " => 3",
		},
		live:     lines{`{"id":7,"value":2,` + start + `}`},
		keys:     lines{`{"id":7,` + start + `}`, `{"id":7,` + start + `}`},
		rejected: lines{"name of the window's column"},
	}, {
		name: "a framed number", options: options("", "time"),
		records: lines{framed(4, "\x0e") + window + " => 1", framed(5, "\x0e") + window + " => 2"},
		live:    lines{`{"key":7,"value":2,` + start + `}`},
	}})
}

func TestAMaskedTableHashesTheColumnKey(t *testing.T) {
	hashes := map[string]bool{}
	for _, masks := range []map[string]string{{"email": "hash"}, {"email": "hash", "key": "hash"}} {
		m := newModel(t, decode.Options{Compacted: true, Mask: masks, MaskKey: "0123456789abcdef", Settings: serde.Settings{KeyWindow: "time"}})
		key := "ana@example.com" + bigEndian(1000)
		m.feed(records(key+` => {"email":"ana@example.com"}`, key+" => -", key[:15]+" => {}"))
		require.NotContains(t, fmt.Sprint(m.outcome()), "ana@")
		upsert, tombstone := m.row(m.log[0]), m.row(m.log[1])
		for _, cell := range [][]byte{
			upsert.Field("email")[0].Bytes, upsert.Field("key")[0].Bytes, tombstone.Field("key")[0].Bytes,
		} {
			hashes[string(cell)] = true
		}
		require.Empty(t, m.live)
	}
	require.Len(t, hashes, 1)
}

func TestAStoredTableRefusesOtherSettingsForItsKeys(t *testing.T) {
	m := newModel(t, decode.Options{Compacted: true, Settings: serde.Settings{KeyFormat: "long"}})
	require.NoError(t, newModel(t, compacted).decoder.Check(m.state))
	m.feed(records(bigEndian(1) + " => 1"))
	for want, o := range map[string]decode.Options{
		"key_format: it is not set, but was long": {},
		"key_format: it is double, but was long":  {Settings: serde.Settings{KeyFormat: "double"}},
		"key_window: it is time, but was not set": {Settings: serde.Settings{KeyFormat: "long", KeyWindow: "time"}},
		"apicurio_id: it is contentId":            {Settings: serde.Settings{KeyFormat: "long", ApicurioID: "contentId"}},
	} {
		require.ErrorContains(t, newModel(t, o).decoder.Check(m.state), want)
	}
	released := decode.State{Schema: schema.New(), Decoding: schema.DecodeSettings{Mode: schema.Keyed, Format: "json"}}
	require.ErrorContains(t, m.decoder.Check(released), "key_format: it is long, but was not set")
}

func TestARenamedKeyFieldKeepsItsWindow(t *testing.T) {
	renamed := strings.Replace(avroRecordOf("K", "number", `"int"`), `"type":"int"`, `"type":"int","aliases":["id"]`, 1)
	o := registriesAt(t, &apicuriotest.Registry{Version: "v3", Entries: []apicuriotest.Entry{
		{GlobalID: 1, Text: avroRecordOf("K", "id", `"int"`)}, {GlobalID: 2, Text: renamed},
	}}, "")
	o.KeyWindow = "time"
	require.Equal(t, 2, distinctRows(t, o,
		longFramed(1, "\x02")+bigEndian(1000), longFramed(2, "\x02")+bigEndian(1000),
		longFramed(2, "\x02")+bigEndian(2000)))
}
