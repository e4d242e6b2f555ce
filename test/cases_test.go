package test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"math/big"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/apicurio/apicuriotest"
	"github.com/frazil-io/frazil/internal/decode/confluent/confluenttest"
	"github.com/frazil-io/frazil/internal/decode/glue/gluetest"
	"github.com/frazil-io/frazil/internal/demo/reader"
	"github.com/frazil-io/frazil/internal/status"
)

// topicCase is a file of testdata/cases, whose README describes it.
type topicCase struct {
	name  string
	Topic struct {
		Partitions int32
		Compacted  bool
	}
	Settings    map[string]any
	Schemas     map[string]sr.Schema
	Files       map[string]string
	FilesBase64 map[string][]byte `json:"files_base64"`
	Records     []struct {
		Partition       int32
		Key, Value      json.RawMessage
		KeyText         *string `json:"key_text"`
		ValueText       *string `json:"value_text"`
		KeyBase64       []byte  `json:"key_base64"`
		ValueBase64     []byte  `json:"value_base64"`
		Headers         map[string]string
		HeadersBase64   map[string][]byte `json:"headers_base64"`
		TimestampMillis *int64            `json:"timestamp_ms"`
	}
	Expect struct {
		Rows, Deleted []reader.Row
		Types         map[string]string
		Rejected      int
	}
}

func TestCases(t *testing.T) {
	t.Parallel()
	const atOnce, oneByOne = "_at_once", "_one_by_one"
	b, cases := newBroker(t), readCases(t)
	settings := map[string]any{}
	for _, c := range cases {
		var configs map[string]string
		if c.Topic.Compacted {
			configs = compacted
		}
		b.topic(c.name+atOnce, c.Topic.Partitions, configs)
		b.topic(c.name+oneByOne, c.Topic.Partitions, configs)
		b.produce(c.records(c.name + atOnce)...)
		c.writeFiles(t)
		settings[c.name+atOnce], settings[c.name+oneByOne] = c.Settings, c.Settings
	}
	config, err := json.Marshal(map[string]any{"tables": settings})
	require.NoError(t, err)
	shared := stoppedGateway(t, b, string(config), "--schema-registry", serveSchemas(t, cases))
	shared.env = fixedAWSSettings
	shared.start()

	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			g := *shared
			g.t = t
			c.check(&g, c.name+atOnce)
			for _, r := range c.records(c.name + oneByOne) {
				require.NoError(t, b.producer.ProduceSync(t.Context(), r).FirstErr())
				g.load("live." + r.Topic)
			}
			c.check(&g, c.name+oneByOne)
			g.expectVerified(c.name + oneByOne)
		})
	}
}

// fixedAWSSettings keep a gateway from the machine's own credentials and endpoints.
var fixedAWSSettings = []string{
	"AWS_ACCESS_KEY_ID=AKIDTEST", "AWS_SECRET_ACCESS_KEY=secret", "AWS_REGION=eu-west-1", "AWS_PROFILE=",
	"AWS_EC2_METADATA_DISABLED=true", "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS=true",
}

// expectVerified does what `frazil verify` does, without the cost of a process.
func (g *gateway) expectVerified(name string) {
	g.t.Helper()
	code, body := g.post("/api/v1/tables/"+name+"/verify", "")
	require.Equal(g.t, http.StatusOK, code, body)
	var verdict status.Verdict
	require.NoError(g.t, json.Unmarshal([]byte(body), &verdict))
	require.Zero(g.t, verdict.Differences, body)
	require.NotZero(g.t, verdict.Records, body)
}

func readCases(t *testing.T) (cases []topicCase) {
	t.Helper()
	paths, err := filepath.Glob("testdata/cases/*.json")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		c := topicCase{name: strings.TrimSuffix(filepath.Base(path), ".json")}
		decoder := json.NewDecoder(bytes.NewReader(text))
		decoder.UseNumber()
		require.NoError(t, decoder.Decode(&c), path)
		cases = append(cases, c)
	}
	return cases
}

// serveSchemas returns the URL of a server that has the schemas of all the cases. It answers for a UUID
// as Glue does, for the cases that are named after Apicurio as that does, and otherwise as Confluent does.
func serveSchemas(t *testing.T, cases []topicCase) string {
	t.Helper()
	confluent, apicurio, glue := &confluenttest.Registry{}, &apicuriotest.Registry{Version: "v2"}, gluetest.Registry{}
	owners := map[string]string{}
	for _, c := range cases {
		for id, schema := range c.Schemas {
			require.NotContains(t, owners, id, "%s reuses a schema id", c.name)
			owners[id] = c.name
			switch number, err := strconv.Atoi(id); {
			case err != nil:
				glue[id] = gluetest.Version{DataFormat: schema.Type.String(), SchemaDefinition: schema.Schema}
			case strings.HasPrefix(c.name, "apicurio"):
				apicurio.Entries = append(apicurio.Entries, apicuriotest.Entry{GlobalID: number, Text: schema.Schema})
			default:
				confluent.Add(confluenttest.Entry{Subject: c.name + "-" + id, ID: number, Schema: schema})
			}
		}
	}
	routes := http.NewServeMux()
	routes.Handle("/", confluent)
	routes.Handle("/apis/", apicurio)
	routes.Handle("POST /{$}", glue)
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL
}

// writeFiles stores the case's files, and puts their paths in its settings.
func (c *topicCase) writeFiles(t *testing.T) {
	t.Helper()
	dir, files := t.TempDir(), map[string][]byte{}
	maps.Copy(files, c.FilesBase64)
	for name, text := range c.Files {
		files[name] = []byte(text)
	}
	settings, err := json.Marshal(c.Settings)
	require.NoError(t, err)
	for name, contents := range files {
		path := filepath.Join(dir, name)
		require.NoError(t, os.WriteFile(path, contents, 0o600))
		settings = bytes.ReplaceAll(settings, []byte(strconv.Quote(name)), []byte(strconv.Quote(path)))
	}
	require.NoError(t, json.Unmarshal(settings, &c.Settings))
}

func (c *topicCase) records(topic string) (records []*kgo.Record) {
	bytesOf := func(value json.RawMessage, text *string, raw []byte) []byte {
		switch {
		case raw != nil:
			return raw
		case text != nil:
			return []byte(*text)
		case string(value) == "null":
			return nil
		default:
			return value
		}
	}
	for _, r := range c.Records {
		out := &kgo.Record{
			Topic: topic, Partition: r.Partition,
			Key: bytesOf(r.Key, r.KeyText, r.KeyBase64), Value: bytesOf(r.Value, r.ValueText, r.ValueBase64),
		}
		for name, text := range r.Headers {
			out.Headers = append(out.Headers, kgo.RecordHeader{Key: name, Value: []byte(text)})
		}
		for name, value := range r.HeadersBase64 {
			out.Headers = append(out.Headers, kgo.RecordHeader{Key: name, Value: value})
		}
		if r.TimestampMillis != nil {
			out.Timestamp = time.UnixMilli(*r.TimestampMillis)
		}
		records = append(records, out)
	}
	return records
}

func (c *topicCase) check(g *gateway, name string) {
	g.t.Helper()
	require.Len(g.t, g.rows("rejected."+name), c.Expect.Rejected, name)
	expectRows(g, "live."+name, c.Expect.Rows)
	if c.Expect.Deleted != nil {
		expectRows(g, "deleted."+name, c.Expect.Deleted)
	}
	columns := g.load("live." + name).Schema()
	for field, want := range c.Expect.Types {
		f, _ := columns.FindFieldByName(field)
		require.Equal(g.t, want, strings.ReplaceAll(fmt.Sprint(f.Type), " ", ""), "the type of %s in %s", field, name)
	}
}

func expectRows(g *gateway, name string, want []reader.Row) {
	g.t.Helper()
	rows, columns := g.rows(name), g.load(name).Schema().AsStruct()
	require.Len(g.t, rows, len(want), name)
	for _, w := range want {
		at := slices.IndexFunc(rows, func(row reader.Row) bool { return matches(&columns, row, w) })
		require.GreaterOrEqual(g.t, at, 0, "%s lacks %v among %v", name, w, rows)
		rows = slices.Delete(rows, at, at+1)
	}
}

// matches reports whether got, a value of type t, is the one that a case writes as want.
func matches(t iceberg.Type, got, want any) bool {
	if got == nil || want == nil {
		return got == nil && want == nil
	}
	switch t := t.(type) {
	case *iceberg.StructType:
		fields, ok := want.(reader.Row)
		for name, value := range fields {
			f := fieldFor(t, name)
			ok = ok && matches(f.Type, got.(reader.Row)[f.Name], value)
		}
		return ok
	case *iceberg.ListType:
		elements, ok := want.([]any)
		return ok && slices.EqualFunc(got.([]any), elements, func(got, want any) bool { return matches(t.Element, got, want) })
	case *iceberg.MapType:
		entry := &iceberg.StructType{FieldList: []iceberg.NestedField{t.KeyField(), t.ValueField()}}
		return matches(&iceberg.ListType{Element: entry}, got, want)
	case iceberg.DecimalType, iceberg.Int32Type, iceberg.Int64Type, iceberg.Float32Type, iceberg.Float64Type:
		if x, err := strconv.ParseFloat(fmt.Sprint(want), 64); err == nil && (math.IsNaN(x) || math.IsInf(x, 0)) {
			y, err := strconv.ParseFloat(fmt.Sprint(got), 64)
			return err == nil && fmt.Sprint(x) == fmt.Sprint(y)
		}
		a, aOK := new(big.Rat).SetString(fmt.Sprint(got))
		b, bOK := new(big.Rat).SetString(fmt.Sprint(want))
		return aOK && bOK && a.Cmp(b) == 0
	case iceberg.TimestampType, iceberg.TimestampTzType:
		a, _, aOK := column.ParseTime(fmt.Sprint(got))
		b, _, bOK := column.ParseTime(fmt.Sprint(want))
		return aOK && bOK && a.Equal(b)
	default:
		return got == want
	}
}

// fieldFor returns the column of a record's field, which a clash may have given a suffix.
func fieldFor(t *iceberg.StructType, name string) iceberg.NestedField {
	for _, candidate := range []string{name, name + "_2"} {
		if at := slices.IndexFunc(t.FieldList, func(f iceberg.NestedField) bool { return f.Name == candidate }); at >= 0 {
			return t.FieldList[at]
		}
	}
	return iceberg.NestedField{Name: name}
}
