package decode_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// envelopeSample is an event that stores the row {"id":1,"secret":"hush"}, perhaps with more columns.
type envelopeSample struct{ name, title, line string }

var envelopeSamples = []envelopeSample{
	{"maxwell", "Maxwell", maxwell(maxwellKey(1), "insert", `"xid":7,"data":{"id":1,"secret":"hush"}`)},
	{"canal", "Canal", canal("UPDATE", `"secret":"text"`, `[{"id":"1","secret":"hush"}]`, `[{"secret":"hush!"}]`)},
	{"goldengate", "GoldenGate", goldenGate("1", "U", `"primary_keys":["id"],"before":{"id":1},"after":{"id":1,"secret":"hush"}`)},
	{"dms", "AWS DMS", dms("1", "primary-key", "update", `{"id":1,"secret":"hush"}`, `"before":{"id":1},`)},
	{"mongodb", "MongoDB", insertDocument("1", `,"id":1,"secret":"hush"`)},
	{"dynamodb", "DynamoDB", `{"Records":[` + putItem(1, `,"id":{"N":"1"},"secret":{"S":"hush"}`) + `]}`},
	{"cockroachdb", "CockroachDB", `[1] => {"after":{"id":1,"secret":"hush"},"updated":"1767225600000000000.0000000000"}`},
	{"ticdc", "TiCDC", `{"id":1} => {"id":1,"secret":"hush","_tidb_op":"c"}`},
	{"cloudevents", "Debezium CloudEvents", cloudEvent(1, "c", `{"after":{"id":1,"secret":"hush"}}`)},
	{"scylla", "ScyllaDB", cells("scylla", `{"id":1}`, "u", `"after":{"id":1,"secret":{"value":"hush"}}`)},
	{"cassandra", "Cassandra", cells("cassandra", `{"id":1}`, "u",
		`"after":{"id":{"value":1,"deletion_ts":null,"set":true},"secret":{"value":"hush","deletion_ts":1,"set":true}}`)},
	{"yugabytedb", "YugabyteDB", cells("yugabytedb", `{"id":{"value":1,"set":true}}`, "c",
		`"after":{"id":{"value":1,"set":true},"secret":{"value":"hush","set":true}}`)},
	{"debezium", "Debezium", inPayload(row("c", 1, `"secret":"hush"`))},
}

// fed returns a table of the options that has had the lines.
func fed(t *testing.T, o decode.Options, input ...string) *model {
	t.Helper()
	m := newModel(t, o)
	m.feed(records(input...))
	return m
}

func (m *model) envelopeWarning() string { return strings.Join(m.decoder.Warnings(m.state), "\n") }

func TestEveryEnvelopeIsDetectedOrNamed(t *testing.T) {
	for _, s := range envelopeSamples {
		detected, named := fed(t, decode.Options{}, s.line), fed(t, decode.Options{Envelope: s.name}, s.line, `k => {"id":2}`)
		for _, m := range []*model{detected, named} {
			decoding, live := m.state.Decoding, m.outcome().live
			if len(live) != 1 || !strings.Contains(live[0], `"id":1,`) || !strings.Contains(live[0], `"secret":"hush"`) {
				t.Errorf("%s: the rows are %s", s.name, live)
			}
			if decoding.Mode != schema.Keyed || !strings.HasSuffix(decoding.Why, "holds "+s.title+" events") ||
				decoding.Envelope != strings.TrimPrefix(s.name, "debezium") || m.envelopeWarning() != "" {
				t.Errorf("%s: the decode settings are %+v, with the warning %q", s.name, decoding, m.envelopeWarning())
			}
		}
		if reasons := named.outcome().reasons; len(reasons) != 1 || !strings.Contains(reasons[0], "envelope is "+s.name) {
			t.Errorf("%s: a plain record gave the rejects %q", s.name, reasons)
		}
		if !named.decoder.Keyed(schema.DecodeSettings{}) {
			t.Errorf("%s: the table is not keyed from the start", s.name)
		}
		if err := named.decoder.Check(detected.state); err != nil {
			t.Errorf("%s: naming what was detected: %v", s.name, err)
		}
		if off := fed(t, decode.Options{Envelope: "none"}, s.line, row("c", 1, `"n":1`)); off.state.Decoding.HoldsEvents() ||
			off.state.Decoding.Mode != schema.Append || len(off.live) != 2 {
			t.Errorf("%s: under none, the decode settings are %+v", s.name, off.state.Decoding)
		}
	}
}

func TestAnotherEnvelopeIsNamedInTheReject(t *testing.T) {
	scenario{rejected: lines{"envelope is canal, but the value is one of the Maxwell events: set envelope: maxwell"}}.
		check(t, fed(t, decode.Options{Envelope: "canal"}, maxwellRow("insert", 1, `"n":1`)))
}

func TestLookAlikesStayPlain(t *testing.T) {
	for _, value := range []string{
		`{"data":{"id":1},"type":"delete"}`,
		`{"data":{"id":1},"database":"d","table":"t","ts":1,"type":"export"}`,
		`{"data":{"id":1},"database":"d","table":"t","ts":1,"type":"delete","user":"ann"}`,
		`{"data":"x","database":"d","table":"t","ts":1,"type":"insert"}`,
		`{"database":"d","table":"t","ts":1,"type":"insert"}`,
		`{"data":[{"id":1}],"database":"d","table":"t","type":"DELETE"}`,
		`{"isDdl":true,"sql":"drop table t","type":"QUERY"}`,
		`{"after":{"n":1},"op_type":"D","table":"t"}`,
		`{"op_type":"D","pos":3,"table":"t"}`,
		`{"data":{"id":1},"metadata":{"operation":"delete","table-name":"t"}}`,
		`{"metadata":"x"}`,
		`{"_id":1,"fullDocument":{"n":1},"operationType":"delete"}`,
		`{"dynamodb":{"table":"t"},"eventName":"REMOVE"}`,
		`{"Records":[{"eventName":"ObjectCreated:Put","s3":{"key":"k"}}]}`,
		`{"after":{"n":1},"before":{"n":0}}`,
		`{"after":{"n":1},"updated":"2026-01-01"}`,
		`{"resolved":"2026-01-01"}`,
		`{"resolved":true}`,
		`{"length":1,"payload":[{"after":{"n":1}}]}`,
		`{"payload":{"op":"d","source":"web"}}`,
		`{"data":{"after":{"n":1}},"specversion":"1.0","type":"com.example.changed"}`,
		`{"data":{"n":1},"specversion":"1.0","type":"io.debezium.OrderPlaced"}`,
		`{"ddl":"drop table t","source":{"name":"migrations"}}`,
		`{"buildTs":1,"type":"DELETE"}`,
		`{"database":"d","table":"t","ts":1,"type":"heartbeat"}`,
		`{"data":[1,2],"database":"d","table":"t","ts":1,"type":"insert"}`,
		`{"dynamodb":{"Keys":{"a":1,"b":2}},"eventName":"INSERT"}`,
		// The outbox router leaves the user's own data in a CloudEvent.
		`{"data":{"n":1},"iodebeziumop":"c","specversion":"1.0","type":"OrderPlaced"}`,
		`{"data":{"after":{"n":1},"id":1},"iodebeziumop":"c","specversion":"1.0","type":"OrderMoved"}`,
		`{"data":"text","iodebeziumop":"c","specversion":"1.0","type":"OrderPlaced"}`,
		`{"data":[1],"specversion":"1.0","type":"io.debezium.connector.mysql.DataChangeEvent"}`,
	} {
		m := fed(t, decode.Options{}, value)
		scenario{live: lines{value}, mode: schema.Append}.check(t, m)
		if m.state.Decoding.HoldsEvents() || m.envelopeWarning() != "" {
			t.Errorf("%s: the decode settings are %+v", value, m.state.Decoding)
		}
	}
	scenario{live: lines{`{}`}, keys: lines{`{"payload":{"id":1}}`}}.
		check(t, fed(t, compacted, `{"payload":{"id":1}} => {"payload":null}`))
}

func TestAnEnvelopeTooPlainToDetectGivesAWarning(t *testing.T) {
	for name, line := range map[string]string{
		"cockroachdb": `[1] => {"after":{"id":1}}`,
		"debezium":    `{"before":null,"after":{"id":1},"op":"c"}`,
	} {
		m := fed(t, decode.Options{}, line)
		if m.state.Decoding.HoldsEvents() || !strings.Contains(m.envelopeWarning(), "set envelope: "+name) {
			t.Errorf("%s: the decode settings are %+v, with the warning %q", name, m.state.Decoding, m.envelopeWarning())
		}
	}
}

// withLegacyRules returns a table that was built under legacy rules from a record that left no columns.
func withLegacyRules(t *testing.T) *model {
	t.Helper()
	m := newModel(t, decode.Options{})
	m.state.Decoding = schema.DecodeSettings{Format: "json", Mode: schema.Append}
	return m
}

func TestALegacyTableKeepsItsShapeWithAWarning(t *testing.T) {
	for _, s := range envelopeSamples {
		m := withLegacyRules(t)
		m.feed(records(s.line))
		if live := m.outcome().live; len(live) != 1 || m.state.Decoding.Envelope != "" ||
			s.name != "ticdc" && strings.Contains(m.outcome().columns+",", ",secret:string,") {
			t.Errorf("%s: the rows are %s, under %+v", s.name, live, m.state.Decoding)
		}
		want := "set envelope: " + s.name + " and run `frazil rebuild`"
		if !strings.Contains(m.envelopeWarning(), want) {
			t.Errorf("%s: a new record gives the warning %q", s.name, m.envelopeWarning())
		}
		m.state.Decoding.Envelopes = schema.Envelopes{}
		if s.name != "cockroachdb" && !strings.Contains(m.envelopeWarning(), want) {
			t.Errorf("%s: the columns give the warning %q", s.name, m.envelopeWarning())
		}
		if err := newModel(t, decode.Options{Envelope: s.name}).decoder.Check(m.state); err == nil {
			t.Errorf("%s: naming the envelope needs no rebuild", s.name)
		}
		off := newModel(t, decode.Options{Envelope: "none"})
		off.state = m.state
		if err := off.decoder.Check(m.state); (err != nil) != m.state.Decoding.Debezium || off.envelopeWarning() != "" {
			t.Errorf("%s: under none, %v and the warning %q", s.name, err, off.envelopeWarning())
		}
	}
	m := withLegacyRules(t)
	m.feed(records(row("c", 1, `"n":1`), row("C", 1, `"n":1`)))
	scenario{live: lines{`{"id":1,"n":1}`}, rejected: lines{`field "op"`}}.check(t, m)
	if m.envelopeWarning() != "" {
		t.Errorf("Debezium's own events give the warning %q", m.envelopeWarning())
	}
	if err := newModel(t, decode.Options{Envelope: "debezium"}).decoder.Check(m.state); err != nil {
		t.Errorf("naming the envelope that the table has read: %v", err)
	}

	m = withLegacyRules(t)
	m.feed(records(`{"id":"1"} => {"op":"c","after":"{\"_id\":1,\"heat\":{\"value\":20}}","source":{"connector":"mongodb"}}`))
	if len(m.live) != 1 || m.envelopeWarning() != "" {
		t.Errorf("a document that looks like cells gives %+v, and the warning %q", m.outcome(), m.envelopeWarning())
	}
}

func TestALookForEnvelopesAllocatesNothing(t *testing.T) {
	const count = 1000
	m, batch := withLegacyRules(t), records(slices.Repeat(lines{`{"metadata":{"n":1},"payload":"p"}`}, count)...)
	m.feed(batch[:1])
	if got := testing.AllocsPerRun(1, func() { m.decodeAll(batch, nil) }); got >= count {
		t.Errorf("%v allocations for %d records", got, count)
	}
}

func TestChangingTheEnvelopeNeedsARebuild(t *testing.T) {
	insert := maxwellRow("insert", 1, `"n":1`)
	for _, c := range []struct{ was, line, is, want string }{
		{"", `{"n":1}`, "none", ""},
		{"", `{"n":1}`, "maxwell", "envelope: it is maxwell, but the table was built from plain records"},
		{"", insert, "canal", "envelope: it is canal, but the table was built from Maxwell events"},
		{"", insert, "none", "envelope: it is none, but the table was built from Maxwell events"},
		{"none", insert, "", "envelope: it is not set, but was none when the table was built"},
		{"maxwell", insert, "Maxwell-JSON", ""},
	} {
		state := fed(t, decode.Options{Envelope: c.was}, c.line).state
		err := newModel(t, decode.Options{Envelope: c.is}).decoder.Check(state)
		if got := strings.TrimSuffix(fmt.Sprint(err), "<nil>"); got != c.want {
			t.Errorf("from %q to %q: got %q, want %q", c.was, c.is, got, c.want)
		}
	}
}

func TestValuesOfTheSettingEnvelope(t *testing.T) {
	for _, setting := range []string{"aws_dms", "AWS-DMS", "ogg-json", "golden gate", "mongo", "crdb", "flink", "ScyllaDB", "auto"} {
		newModel(t, decode.Options{Envelope: setting})
	}
	_, err := decode.New(decode.Options{Envelope: "fivetran"})
	if err == nil || !strings.HasPrefix(err.Error(), `envelope: "fivetran" is not one of debezium, `) {
		t.Errorf("got %v", err)
	}
}

func TestMasksReachEveryEnvelope(t *testing.T) {
	for _, s := range envelopeSamples {
		m := fed(t, masking(map[string]string{"secret": "hash", "id": "hash"}), s.line, s.line)
		got := m.outcome()
		if all := fmt.Sprint(got); len(got.live) != 1 || strings.Contains(all, "hush") || strings.Contains(all, `"id":1`) {
			t.Errorf("%s: %+v", s.name, got)
		}
	}
}

func TestOnlyKeysThatEventsNameStopHealing(t *testing.T) {
	for _, s := range envelopeSamples {
		namesKey := slices.Contains(lines{"maxwell", "canal", "goldengate", "mongodb", "dynamodb"}, s.name)
		if m := fed(t, compacted, s.line); m.state.Decoding.UsesRecordKeys() == namesKey {
			t.Errorf("%s: the decode settings are %+v", s.name, m.state.Decoding)
		}
	}
}

func TestTheRowsOfAnEnvelopeAreMetered(t *testing.T) {
	const rows = 4000
	message := strings.Replace(canal("INSERT", `"n":"int"`, "["+strings.Repeat("{},", rows)+"{}]", "null"), `["id"]`, "null", 1)
	if m := fed(t, decode.Options{Memory: memory.NewPool(64 << 20)}, message); len(m.live) != rows+1 {
		t.Errorf("%d rows within a large limit", len(m.live))
	}
	scenario{rejected: lines{"memory_limit"}}.check(t, fed(t, decode.Options{Memory: memory.NewPool(4 << 20)}, message))
}

// wideCanalUpdate returns an update of so many columns, whose types and old values are in the opposite order.
func wideCanalUpdate(columns int) string {
	var types, row, old []string
	for i := range columns {
		types = append(types, fmt.Sprintf(`"c%d":"int"`, columns-1-i))
		row = append(row, fmt.Sprintf(`"c%d":"1"`, i))
		old = append(old, fmt.Sprintf(`"c%d":"2"`, columns-1-i))
	}
	return canal("UPDATE", strings.Join(types, ","), `[{"id":"1",`+strings.Join(row, ",")+`}]`, `[{`+strings.Join(old, ",")+`}]`)
}

func TestAWideRowFindsItsTypesInAnyOrder(t *testing.T) {
	const columns = 500
	if got := fed(t, decode.Options{}, wideCanalUpdate(columns)).outcome(); strings.Count(got.columns, ":int") != 1+columns {
		t.Errorf("the columns are %s, and the rejects %q", got.columns, got.reasons)
	}
}

// TestDamagedEnvelopes replaces parts of valid events by values of other kinds. Whatever comes of that must not
// depend on how the records are split, or on what the reader's buffers held before.
func TestDamagedEnvelopes(t *testing.T) {
	random := rand.New(rand.NewPCG(16, 0))
	others := []string{"null", "1", `""`, `"u"`, `"delete"`, "true", "{}", "[]", "[null]", "[[]]", `{"a":{}}`, `"{}"`, `"["`}
	damage := func(text []byte) []byte {
		v, err := json.Append(nil, text, &plan.Scratch{})
		if err != nil {
			return text
		}
		const hole = "a hole"
		at := random.IntN(len(v))
		end := at + len(v.At(at))
		for i := range at {
			if i+int(v[i].Inner) >= at {
				v[i].Inner -= v[at].Inner
			}
		}
		v = slices.Replace(v, at, end, column.Node{Kind: schema.String, Name: v[at].Name, Bytes: []byte(hole)})
		return []byte(strings.Replace(string(json.Write(nil, v)), `"`+hole+`"`, others[random.IntN(len(others))], 1))
	}
	for _, s := range envelopeSamples {
		for _, o := range []decode.Options{{}, {Envelope: s.name}, {Envelope: s.name, Key: lines{"id"}}} {
			for range 40 {
				input := records(s.line, s.line, s.line)
				input[1].Value = damage(input[1].Value)
				input[2].Key, input[2].Value = damage(input[2].Key), nil
				together, apart := newModel(t, o), newModel(t, o)
				together.feed(input)
				for one := range slices.Chunk(input, 1) {
					apart.feed(one)
				}
				if a, b := together.outcome(), apart.outcome(); !reflect.DeepEqual(a, b) {
					t.Fatalf("%s: %s gives %+v together, and %+v apart", s.name, input[1].Value, a, b)
				}
			}
		}
	}
}

func BenchmarkEnvelopes(b *testing.B) {
	run := func(name, line string, count int) {
		b.Run(name, func(b *testing.B) {
			m, batch := newModel(b, decode.Options{MaxColumns: 1 << 20}), records(slices.Repeat(lines{line}, count)...)
			m.feed(batch[:1])
			b.ReportAllocs()
			for b.Loop() {
				m.decodeAll(batch, m.previous)
			}
			b.ReportMetric(float64(b.N*count)/b.Elapsed().Seconds(), "records/s")
		})
	}
	for _, s := range envelopeSamples {
		run(s.name, s.line, 1024)
	}
	run("canal-1000-columns", wideCanalUpdate(1000), 1)
	run("canal-10000-columns", wideCanalUpdate(10000), 1)
}
