package decode_test

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"
	"github.com/stretchr/testify/require"
	"github.com/twmb/avro"
	"github.com/twmb/avro/ocf"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/system/memory"
)

func compress(t *testing.T, codec, contents string) string {
	t.Helper()
	var (
		out bytes.Buffer
		w   io.WriteCloser
		err error
	)
	switch codec {
	case "gzip":
		w = gzip.NewWriter(&out)
	case "zlib":
		w = zlib.NewWriter(&out)
	default:
		w, err = zstd.NewWriter(&out)
		require.NoError(t, err)
	}
	_, err = io.WriteString(w, contents)
	require.NoError(t, errors.Join(err, w.Close()))
	return out.String()
}

func TestCompression(t *testing.T) {
	registry := newRegistry(t)
	for codec, another := range map[string]string{"gzip": "zlib", "zlib": "zstd", "zstd": "gzip"} {
		one := compress(t, codec, `{"n":1}`)
		play(t, []scenario{{
			name: codec, options: decode.Options{MaxRecordBytes: 500, Settings: serde.Settings{Compression: codec, Registry: registry}},
			records: lines{
				one, `{"n":2}`, compress(t, codec, framed(1, "\x06")), compress(t, codec, "{\"n\":4}\n{\"n\":5}"),
				"k => -",
				one[:len(one)-2], compress(t, codec, strings.Repeat(" ", 500)+"1"), compress(t, another, "1"),
				compress(t, codec, "{"),
			},
			live: lines{`{"n":1}`, `{"n":2}`, `{"id":3}`, `{"n":4}`, `{"n":5}`},
			rejected: lines{
				"damaged or cut short", "more than max_record_bytes", "set compression: " + another, "invalid JSON",
			},
		}})
	}
	play(t, []scenario{{
		name: "text that starts as zlib does", options: decode.Options{Settings: serde.Settings{Compression: "zlib", Format: "text"}},
		records: lines{"x^2 + 1", compress(t, "zlib", "y")}, live: lines{`{"value":"x^2 + 1"}`, `{"value":"y"}`},
	}})
}

func TestInflationIsMetered(t *testing.T) {
	for _, codec := range (lines{"gzip", "zstd"}) {
		m := newModel(t, decode.Options{Memory: memory.NewPool(4 << 20), Settings: serde.Settings{Compression: codec, Format: "text"}})
		m.feed(records(compress(t, codec, strings.Repeat("a", 300<<10)),
			compress(t, codec, strings.Repeat("a", 600<<10))))
		got := m.outcome()
		require.Len(t, got.live, 1)
		require.Len(t, got.reasons, 1)
		require.Contains(t, got.reasons[0], "memory_limit")
	}
}

func TestABombTakesLittleMemory(t *testing.T) {
	gigabyte := records(strings.Repeat(compress(t, "gzip", strings.Repeat("a", 4<<20)), 256))
	m := newModel(t, decode.Options{Settings: serde.Settings{Compression: "gzip"}})
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	m.feed(gigabyte)
	runtime.ReadMemStats(&after)
	scenario{rejected: lines{"more than max_record_bytes"}}.check(t, m)
	require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(16<<20))
}

func TestSingleValues(t *testing.T) {
	const id = "0123abcd-0000-4000-8000-00000000000f"
	for _, c := range []struct{ format, data, row, column, refusal string }{
		{"short", "\xff\xfe", "-2", "int", "has 3 bytes, and not 2"},
		{"int", "\t\t{}", "151616381", "int", "has 5 bytes, and not 4"},
		{"long", "\x00\x00\x00\x00\x01\x80\x80\x01", "25198593", "long", "has 9 bytes, and not 8"},
		{"float", "\x3f\xc0\x00\x00", "1.5", "float", "has 5 bytes, and not 4"},
		{"double", "\xc0\x04\x00\x00\x00\x00\x00\x00", "-2.5", "double", "has 9 bytes, and not 8"},
		{"uuid", strings.ToUpper(id), `"` + id + `"`, "string", "neither a UUID's 36 characters"},
		{"uuid", fromHex(strings.ReplaceAll(id, "-", "")), `"` + id + `"`, "string", "neither a UUID's 36 characters"},
		{"text", `{"a":1}`, `"{\"a\":1}"`, "string", "is not UTF-8"},
	} {
		play(t, []scenario{{
			name:    c.format,
			options: decode.Options{Compacted: true, Settings: serde.Settings{Format: c.format, KeyFormat: c.format, Registry: newRegistry(t)}},
			records: lines{c.data + " => " + c.data, c.data + " => " + c.data + "\xff", c.data + "\xff => -"},
			live:    lines{`{"key":` + c.row + `,"value":` + c.row + `}`}, keys: lines{`{"key":` + c.row + `}`},
			rejected: lines{c.refusal, "key_format is " + c.format + ", but the key "},
			columns:  "value:" + c.column + ",key:" + c.column,
		}})
	}
}

func writeTempFiles(t *testing.T, texts ...string) (paths []string) {
	t.Helper()
	for i, text := range texts {
		paths = append(paths, filepath.Join(t.TempDir(), string(rune('a'+i))+".avsc"))
		require.NoError(t, os.WriteFile(paths[i], []byte(text), 0o600))
	}
	return paths
}

func singleObjectOf(t *testing.T, schemaText string, v any) string {
	t.Helper()
	data, err := avro.MustParse(schemaText).AppendSingleObject(nil, v)
	require.NoError(t, err)
	return string(data)
}

func TestSchemaFiles(t *testing.T) {
	const (
		pump   = `{"type":"record","name":"P","fields":[{"name":"id","type":"int"},{"name":"bar","type":"double"}]}`
		size   = `{"type":"enum","name":"Size","namespace":"shop","symbols":["S","M"]}`
		line   = `{"type":"record","name":"shop.Line","fields":[{"name":"size","type":"Size"}]}`
		two    = "\x00\x00\x00\x00\x00\x00\x00\x40"
		bothID = `{"type":"record","name":"K","fields":[{"name":"id","type":"int"},{"name":"n","type":"int"}]}`
	)
	intID, longID := avroRecordOf("K", "id", `"int"`), avroRecordOf("K", "id", `"long"`)
	order := avroRecordOf("Order", "lines", `{"type":"array","items":["null","shop.Line"]}`)
	inlined := strings.Replace(order, `"shop.Line"`, strings.Replace(line, `"Size"`, size, 1), 1)
	files := func(texts ...string) decode.Options {
		return decode.Options{Settings: serde.Settings{SchemaFiles: writeTempFiles(t, texts...), Registry: newRegistry(t)}}
	}
	keyed := files(intID, longID)
	keyed.Compacted = true
	play(t, []scenario{{
		name: "bare values may start as frames do", options: files("\ufeff" + pump),
		records: lines{"\x00" + two, "\x00\x00\x00\x00\x01\x00\x00\x00\x00", "\xc3\x01" + two, "\x02",
			framed(1, "\x0e")},
		live: lines{
			`{"_record_type":"P","bar":2,"id":0}`,
			`{"_record_type":"P","bar":8.289046e-317,"id":0}`,
			`{"_record_type":"P","bar":2,"id":-98}`,
			`{"_record_type":"K","id":7}`,
		},
		rejected: lines{"not Avro of the schema in "},
	}, {
		name: "shared types, in any order", options: files(line, order, size),
		records: lines{
			"\x02\x02\x02\x00", singleObjectOf(t, size, "S"),
			singleObjectOf(t, inlined, map[string]any{"lines": []any{map[string]any{"size": "S"}}}),
		},
		live: lines{`{"lines":[{"size":"M"}]}`, `{"value":"S"}`, `{"lines":[{"size":"S"}]}`},
	}, {
		name: "Java's single object", options: files(pump, valveSchema),
		records: lines{fromHex("c3018e5de0827b996bd4" + valveHex), singleObjectOf(t, `"int"`, 1)},
		live:    lines{valveRow}, rejected: lines{"schema_files. Its fingerprint is 7275d51a3f395c8f"},
	}, {
		name: "versions", options: files(intID, longID, bothID), records: lines{"\x02", "\x04\x06"},
		live: lines{`{"id":1}`, `{"id":2,"n":3}`},
	}, {
		name: "versions that disagree", options: files(intID, avroRecordOf("K", "other", `"int"`)),
		records:  lines{"\x02"},
		rejected: lines{"read it differently"},
	}, {
		name: "bytes have their length", options: files(`"bytes"`), records: lines{"\x02a"},
		live: lines{`{"value":"YQ=="}`},
	}, {
		name: "keys", options: keyed,
		records: lines{
			singleObjectOf(t, intID, map[string]any{"id": 1}) + ` => {"n":1}`,
			singleObjectOf(t, longID, map[string]any{"id": 1}) + ` => {"n":2}`,
			singleObjectOf(t, `"int"`, 1) + ` => {"n":3}`,
		},
		live: lines{`{"id":1,"n":2}`}, rejected: lines{"the key: it is in Avro's single-object encoding"},
	}})
}

func containerOf(t *testing.T, schemaText string, codec ocf.Codec, values ...any) string {
	t.Helper()
	options := []ocf.WriterOpt{ocf.WithBlockCount(2), ocf.WithSyncMarker([16]byte([]byte("0123456789abcdef")))}
	if codec != nil {
		options = append(options, ocf.WithCodec(codec))
	}
	var out bytes.Buffer
	w, err := ocf.NewWriter(&out, avro.MustParse(schemaText), options...)
	require.NoError(t, err)
	for _, v := range values {
		require.NoError(t, w.Encode(v))
	}
	require.NoError(t, w.Close())
	return out.String()
}

// containerWith returns a file of one block, which is written as it is given.
func containerWith(schemaText, codec string, count int64, block string) string {
	sized := func(text string) string { return string(binary.AppendVarint(nil, int64(len(text)))) + text }
	const marker = "0123456789abcdef"
	return "Obj\x01\x04" + sized("avro.schema") + sized(schemaText) + sized("avro.codec") + sized(codec) + "\x00" +
		marker + string(binary.AppendVarint(nil, count)) + sized(block) + marker
}

func TestContainerFiles(t *testing.T) {
	record := avroRecordOf("R", "s", `"string"`)
	of := func(s string) any { return map[string]any{"s": s} }
	long := of(strings.Repeat("a", 300))
	for _, codec := range []ocf.Codec{
		nil, ocf.DeflateCodec(1), ocf.SnappyCodec(), ocf.NopCloser(ocf.MustZstdCodec(nil, nil)),
	} {
		three := containerOf(t, record, codec, of("a"), of("b"), of("c"))
		play(t, []scenario{{
			name: "codecs", options: decode.Options{MaxRecordBytes: 1000},
			records: lines{
				three, containerOf(t, record, codec), three[:len(three)-1], three[:len(three)-1] + "!",
				containerOf(t, record, codec, long, long, long, long),
			},
			live:     lines{`{"s":"a"}`, `{"s":"b"}`, `{"s":"c"}`},
			rejected: lines{"cut short", "sync marker", "max_record_bytes"},
		}})
	}
	// The ints 1 and 2.
	const bzip2Hex = "425a68393141592653594cbe7351000000400014002000210082b1772453850904cbe73510"
	play(t, []scenario{{
		name: "blocks",
		records: lines{
			containerWith(`"int"`, "bzip2", 2, fromHex(bzip2Hex)), containerWith(`"null"`, "null", 2, ""),
			containerWith(`"int"`, "null", 3, "\x02\x04"), containerWith(`"int"`, "null", 1, "\x02\x04"),
			containerWith(`"null"`, "null", 1, "\x02"), containerWith(`"int"`, "xz", 1, "\x02"),
			containerWith(`{"type":"secret"}`, "null", 1, "\x02"),
		},
		live: lines{`{"value":1}`, `{"value":2}`, `{}`, `{}`},
		rejected: lines{
			"as many values as it says", "as many values as it says", "bytes after the end", "its codec is not",
			"no valid Avro schema",
		},
	}, {
		name: "values that take no bytes", options: decode.Options{Memory: memory.NewPool(2 << 20)},
		records: lines{containerWith(`"null"`, "null", 1<<60, "")}, rejected: lines{"memory_limit"},
	}})
}

// tankOptions are for delimited messages of farm.Tank { int64 id = 1; int64 litres = 2; }.
func tankOptions(t *testing.T) decode.Options {
	t.Helper()
	set, err := base64.StdEncoding.DecodeString(
		"CkoKCnRhbmsucHJvdG8SBGZhcm0iLgoEVGFuaxIOCgJpZBgBIAEoA1ICaWQSFgoGbGl0cmVzG" +
			"AIgASgDUgZsaXRyZXNiBnByb3RvMw==")
	require.NoError(t, err)
	return decode.Options{Settings: serde.Settings{DescriptorFile: writeTempFiles(t, string(set))[0], Message: "farm.Tank", Delimited: true}}
}

func TestDelimitedMessages(t *testing.T) {
	play(t, []scenario{{
		name: "an empty message is a row, and an empty value none", options: tankOptions(t),
		records:  lines{"\x00\x02\x08\x01\x02\x10\x02", "", "\x02\x08\x03\x05\x08", "\x02\x08\x03\x01\x08", "\x80"},
		live:     lines{`{"id":0,"litres":0}`, `{"id":1,"litres":0}`, `{"id":0,"litres":2}`},
		rejected: lines{"reaches past the end", "Protobuf", "reaches past the end"},
	}})
}

func TestAReasonNamesTheRealCause(t *testing.T) {
	for _, c := range []struct {
		record column.Record
		want   string
	}{
		{headed(compress(t, "gzip", "{}")), "set compression: gzip"},
		{headed(glueFramed("i", "\x02")), "AWS Glue Schema Registry: set registry: glue"},
		{headed(singleObjectOf(t, `"int"`, 1)), "single-object encoding: name its schema in schema_files"},
		{headed("\xac\xed\x00\x05t\x00\x01a"), "Java's object serialization"},
		{headed("\x00{\x00\"\x00a\x00\"\x00:\x001\x00}"), "UTF-16"},
		{headed("\x81\xa2id\x01"), "MessagePack"},
		{headed("\x00\x00\x00\x07"), "format: int"},
		{headed("{\x00\x01\x07"), "format: int"},
		{headed("\x00\x00\x00\x00\x00\x00\x00\x07"), "format: long"},
		{headed("\x40\x04\x00\x00\x00\x00\x00\x00"), "format: double"},
		{headed("\x08\x01\x10\x02\x18\x03"), "descriptor_file"},
		{headed("\x22\x02\x08main"), "schema_files"},
		{headed("[\x02\x08main"), "schema_files"},
		{headed("0123abcd-0000-4000-8000-00000000000f"), "format: uuid"},
		{headed(strings.Repeat("\x00", 12)), "schema_files"},
		{headed(longFramed(1, "\x02")), "Apicurio Registry, with an id of 8 bytes: set --schema-registry"},
		{headed("\x02", "value.globalId", "\x01"), "headers of Apicurio Registry: set --schema-registry"},
	} {
		for _, o := range []decode.Options{{}, {Settings: serde.Settings{Registry: newRegistry(t)}}, {Settings: serde.Settings{Format: "json"}}, {Settings: serde.Settings{Format: "connect"}}} {
			m := newModel(t, o)
			m.feed([]column.Record{c.record})
			scenario{rejected: lines{c.want}}.check(t, m)
			require.NotRegexp(t, "invalid JSON|schema 0", m.outcome().reasons[0])
		}
	}
	undelimited := tankOptions(t)
	undelimited.Delimited = false
	play(t, []scenario{{
		name: "format stands in the way", options: decode.Options{Settings: serde.Settings{Format: "json", Registry: newRegistry(t)}},
		records:  lines{framed(1, "\x02"), containerOf(t, `"int"`, nil, 1), "{\"a\":\"caf\xe9\"}"},
		rejected: lines{"framed for a schema registry: remove format", "container file: remove format", "invalid JSON"},
	}, {
		name: "a large long", options: decode.Options{Settings: serde.Settings{Registry: newRegistry(t)}},
		records: lines{"\x00\x00\x01\x9b\x76\xda\xa8\x00"}, rejected: lines{"format: long"},
	}, {
		name: "delimited is not set", options: undelimited,
		records: lines{"\x04\x08\x02\x10\x07\x02\x08\x03"}, rejected: lines{"set delimited: true"},
	}})
	m := newModel(t, decode.Options{Settings: serde.Settings{Format: "avro"}})
	m.feed([]column.Record{headed("\x02", "value.globalId", "\x01")})
	scenario{rejected: lines{"headers of Apicurio Registry: set --schema-registry"}}.check(t, m)
}

func TestSettingsOfFramingsAreChecked(t *testing.T) {
	for want, o := range map[string]decode.Options{
		"key_format: ":                 {Settings: serde.Settings{KeyFormat: "json"}},
		"key_window: ":                 {Settings: serde.Settings{KeyWindow: "hopping"}},
		"compression: ":                {Settings: serde.Settings{Compression: "lz4"}},
		"registry: ":                   {Settings: serde.Settings{RegistryKind: "azure"}},
		"apicurio_id: ":                {Settings: serde.Settings{ApicurioID: "global"}},
		"delimited: ":                  {Settings: serde.Settings{Delimited: true}},
		"but format is json":           {Settings: serde.Settings{Format: "json", SchemaFiles: lines{"a.avsc"}}},
		"no such file":                 {Settings: serde.Settings{SchemaFiles: lines{filepath.Join(t.TempDir(), "a.avsc")}}},
		"a.avsc is not an Avro schema": {Settings: serde.Settings{SchemaFiles: writeTempFiles(t, "record A {}")}},
		"a.avsc: parse the Avro":       {Settings: serde.Settings{SchemaFiles: writeTempFiles(t, avroRecordOf("A", "b", `"B"`))}},
	} {
		_, err := decode.New(o)
		require.ErrorContains(t, err, want)
	}
}

func TestDamagedFramingsAreRowsOrRejects(t *testing.T) {
	o := newApicurio(t)
	o.Glue, o.Compression, o.Memory = glueAt(t, glueVersions).Glue, "zstd", memory.NewPool(2<<20)
	random := rand.New(rand.NewPCG(1, 2))
	// The ids are left whole, since each unknown one costs requests.
	for whole, idBytes := range map[string]int{
		containerOf(t, avroRecordOf("R", "s", `"string"`), ocf.SnappyCodec(), map[string]any{"s": "a"}): 4,
		longFramed(7, fromHex(valveJSONHex)): 9, longFramed(3, fromHex("060a0450756d700805")): 9,
		glueFramed("p", "\x02\x08\x05"): 18, compress(t, "zstd", `{"a":[1,2,3]}`): 4,
	} {
		m := newModel(t, o)
		const tries = 300
		for range tries {
			data := []byte(whole)
			data[idBytes+random.IntN(len(data)-idBytes)] = byte(random.Uint32())
			m.feed([]column.Record{{Value: data[:len(data)-random.IntN(2)]}})
		}
		require.Len(t, m.log, tries)
	}
}
