package lineage_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
)

var compacted = decode.Options{Compacted: true}

func row(fields ...string) string { return avroRecord("R", fields...) }

// envelope returns the schema of a Debezium event. Its values are before, after, the connector and the op.
func envelope(name string, fields ...string) string {
	return avroRecord(name+".Envelope", "before:"+union("null", avroRecord("Value", fields...)),
		"after:"+union("null", "Value"), "source:"+avroRecord("Source", "connector:string"), "op:string")
}

func TestAvroAliases(t *testing.T) {
	renamed := lines{row("a:int"), row("b<a:int"), row("c<b:int"), row("a<c:int")}
	swapped := lines{row("a:int", "b:string"), row("b<a:int", "a<b:string"), row("b<a:int", "a<b:string", "c:int"),
		row("b:int", "a:string", "c:int")}
	reused := lines{row("a:int"), row("b<a:int"), row("a:string", "b<a:int"), row("a:string", "b:int")}
	nested := func(field string) string {
		return row("s:"+union("null", avroRecord("In", field)), "l:"+arrayOf("In"), "m:"+mapOf("In"))
	}
	play(t, []scenario{
		{name: "an old schema after the new", schemas: renamed, records: values(avro(1, 1), avro(2, 2), avro(1, 3)),
			live: lines{"{b:1}", "{b:2}", "{b:3}"}},
		{name: "the new schema first", schemas: renamed, records: values(avro(2, 1), avro(1, 2)),
			live: lines{"{b:1}", "{b:2}"}},
		{name: "the old schema registered last", schemas: lines{renamed[1], renamed[0]},
			records: values(avro(1, 1), avro(2, 2), avro(1, 3)), live: lines{"{b:1}", "{b:2}", "{b:3}"}},
		{name: "a chain", schemas: renamed, records: values(avro(1, 1), avro(2, 2), avro(3, 3), avro(2, 4), avro(1, 5)),
			live: lines{"{c:1}", "{c:2}", "{c:3}", "{c:4}", "{c:5}"}},
		{name: "a chain backwards", schemas: renamed, records: values(avro(3, 1), avro(2, 2), avro(1, 3)),
			live: lines{"{c:1}", "{c:2}", "{c:3}"}},
		{name: "a chain whose middle comes last", schemas: renamed, records: values(avro(1, 1), avro(3, 2), avro(2, 3)),
			live: lines{"{b:1}", "{c:2}", "{b:3}"}, warnings: lines{`joins the fields "b" and "c"`}},
		{name: "a rename back", schemas: renamed,
			records: values(avro(1, 1), avro(2, 2), avro(3, 3), avro(4, 4), avro(2, 5), avro(3, 6)),
			live:    lines{"{a:1}", "{a:2}", "{a:3}", "{a:4}", "{a:5}", "{a:6}"}},
		{name: "a swap", schemas: swapped,
			records: values(avro(1, 1, "u"), avro(2, 2, "v"), avro(1, 3, "w"), avro(3, 4, "x", 0), avro(4, 5, "y", 0)),
			live:    lines{"{a:u,b:1}", "{a:v,b:2}", "{a:w,b:3}", "{a:x,b:4,c:0}", "{a:y,b:5,c:0}"}},
		{name: "a swap, the new schema first", schemas: swapped, records: values(avro(2, 1, "u"), avro(1, 2, "v")),
			live: lines{"{a:u,b:1}", "{a:v,b:2}"}},
		{name: "an old name for a new field", schemas: reused,
			records: values(avro(1, 1), avro(2, 2), avro(3, "x", 3), avro(1, 4), avro(4, "y", 5)),
			live:    lines{"{b:1}", "{b:2}", "{a:x,b:3}", "{b:4}", "{a:y,b:5}"}},
		{name: "an old name reused at once", schemas: reused, records: values(avro(1, 1), avro(3, "x", 2)),
			live: lines{"{b:1}", "{a:x,b:2}"}},
		{name: "an old name reused, the new schema first", schemas: reused,
			records: values(avro(3, "x", 1), avro(1, 2)),
			live:    lines{"{a:x,b:1}", "{b:2}"}},
		{name: "two aliases that are both columns", schemas: lines{row("a:int", "b:int"), row("c<a<b:int")},
			records: values(avro(1, 1, 2), avro(2, 3), avro(1, 4, 5)), live: lines{"{b:2,c:1}", "{c:3}", "{b:5,c:4}"},
			warnings: lines{`joins the fields "c" and "b"`}},
		{name: "a new name that clashes by case", schemas: lines{row("a:int", "B:int"), row("b<a:int", "B:int")},
			records: values(avro(1, 1, 2), avro(2, 3, 4)), live: lines{"{B:2,b_2:1}", "{B:4,b_2:3}"}},
		{name: "in a struct, a list and a map", schemas: lines{nested("a:int"), nested("b<a:long")},
			records: values(avro(1, 1, 1, 1, 2, 0, 1, "a", 3, 0), avro(2, 1, 4, 1, 5, 0, 1, "b", 6, 0),
				avro(1, 0, 1, 7, 0, 0)),
			live: lines{"{l:[{b:2}],m:{a:{b:3}},s:{b:1}}", "{l:[{b:5}],m:{b:{b:6}},s:{b:4}}", "{l:[{b:7}],m:{}}"}},
		{name: "a struct and its field at once",
			schemas: lines{row("s:" + avroRecord("In", "a:int")),
				row("t<s:" + avroRecord("Out<In", "b<a:int", "c:int"))},
			records: values(avro(1, 1), avro(2, 2, 3)), live: lines{"{t:{b:1}}", "{t:{b:2,c:3}}"}},
		{name: "in a value that is a list", schemas: lines{arrayOf(renamed[0]), arrayOf(renamed[1])},
			records: values(avro(1, 1, 1, 0), avro(2, 1, 2, 0)), live: lines{"{value:[{b:1}]}", "{value:[{b:2}]}"}},
		{name: "in a change event", options: decode.Options{Key: lines{"id"}},
			schemas: lines{envelope("t", "id:int", "a:string"), envelope("t", "n<id:int", "b<a:string")},
			records: values(avro(1, 0, 1, 1, "x", "mysql", "c"), avro(1, 0, 1, 2, "y", "mysql", "c"),
				avro(2, 1, 1, "x", 1, 1, "__debezium_unavailable_value", "mysql", "u"),
				avro(2, 1, 2, "y", 0, "mysql", "d")),
			live: lines{"{b:x,n:1}"}, keys: lines{`{"id":1}`}},
		{name: "in the key", options: compacted, schemas: lines{row("id:int"), row("n<id:int"), row("v:int")},
			records: keyed(avro(1, 1), avro(3, 1), avro(1, 2), avro(3, 2), avro(2, 1), avro(3, 3), avro(2, 2), nil),
			live:    lines{"{n:1,v:3}"}, keys: lines{`{"id":1}`}},
		{name: "in the key, the new schema first", options: compacted, schemas: lines{row("id:int"), row("n<id:int")},
			records: keyed(avro(2, 1), []byte(`{"v":1}`), avro(1, 1), []byte(`{"v":2}`)),
			live:    lines{"{n:1,v:2}"}, keys: lines{`{"n":1}`}},
		{name: "in the key, to a name that the value has", options: compacted,
			schemas: lines{row("id:int"), row("n<id:int"), row("n:int")},
			records: keyed(avro(1, 1), avro(3, 1), avro(2, 1), avro(3, 1)),
			live:    lines{"{n:1,n_2:1}"}, keys: lines{`{"id":1}`}},
		{name: "in the value, but not in the key", options: compacted,
			schemas: lines{avroRecord("K", "id:int"), row("id:int"), row("n<id:int")},
			records: keyed(avro(1, 1), avro(2, 1), avro(1, 1), avro(3, 1), avro(1, 2), avro(2, 2)),
			live:    lines{"{n:1}", "{n:2}"}, keys: lines{`{"id":1}`, `{"id":2}`}},
		{name: "in an exploded list", options: decode.Options{Explode: "l", Mask: settings{"l.a": "hash"}},
			schemas: lines{row("x:int", "l:"+arrayOf(avroRecord("In", "a:string"))),
				row("y<x:int", "l:"+arrayOf(avroRecord("In", "b<a:string")))},
			records: values(avro(1, 1, 1, "u", 0), avro(2, 2, 2, "v", "w", 0)),
			live:    lines{"{b:<u>,y:1}", "{b:<v>,y:2}", "{b:<w>,y:2}"}},
	})
}

func TestProtobufNumbers(t *testing.T) {
	renamed := lines{"message M {string a = 1;}", "message M {string b = 1;}", "message M {string a = 1; int32 n = 2;}"}
	nested := func(field string) string {
		return "message M {In s = 1; repeated In l = 2; map<string, In> m = 3;} message In {" + field + "}"
	}
	play(t, []scenario{
		{name: "an old schema after the new", schemas: renamed,
			records: values(protobuf(1, 1, "x"), protobuf(2, 1, "y"), protobuf(1, 1, "z")),
			live:    lines{"{b:x}", "{b:y}", "{b:z}"}},
		{name: "the new schema first", schemas: renamed, records: values(protobuf(2, 1, "x"), protobuf(1, 1, "y")),
			live: lines{"{b:x}", "{b:y}"}},
		{name: "a rename back", schemas: renamed,
			records: values(protobuf(1, 1, "w"), protobuf(2, 1, "x"), protobuf(3, 1, "y"), protobuf(2, 1, "z")),
			live:    lines{"{a:w}", "{a:x}", "{a:y,n:0}", "{a:z}"}},
		{name: "a swap", schemas: lines{"message M {int32 a = 1; int32 b = 2;}",
			"message M {int32 b = 1; int32 a = 2;}"},
			records: values(protobuf(1, 1, 1, 2, 2), protobuf(2, 1, 3, 2, 4), protobuf(1, 1, 5, 2, 6)),
			live:    lines{"{a:2,b:1}", "{a:4,b:3}", "{a:6,b:5}"}},
		{name: "an old name for a new field", schemas: lines{renamed[0], "message M {string b = 1; string a = 2;}"},
			records: values(protobuf(1, 1, "x"), protobuf(2, 1, "y", 2, "new"), protobuf(1, 1, "z")),
			live:    lines{"{b:x}", "{a:new,b:y}", "{b:z}"}},
		{name: "the name of a removed field",
			schemas: lines{"message M {int32 a = 1; int32 b = 2;}", "message M {int32 b = 1; int32 c = 3;}"},
			records: values(protobuf(1, 1, 1, 2, 2), protobuf(2, 1, 3, 3, 4)), live: lines{"{b:1,b_2:2}", "{b:3,c:4}"}},
		{name: "a wider type", schemas: lines{"message M {int32 a = 1;}", "message M {int64 b = 1;}"},
			records: values(protobuf(1, 1, 1), protobuf(2, 1, 2)), live: lines{"{b:1}", "{b:2}"}},
		{name: "a number with another type", schemas: lines{renamed[0], "message M {int32 b = 1;}"},
			records: values(protobuf(1, 1, "x"), protobuf(2, 1, 2)), live: lines{"{a:x}", "{b:2}"}},
		{name: "a number that was removed first",
			schemas: lines{renamed[2], renamed[0], "message M {string a = 1; int32 m = 2;}"},
			records: values(protobuf(1, 1, "x", 2, 1), protobuf(2, 1, "y"), protobuf(3, 1, "z", 2, 3)),
			live:    lines{"{a:x,n:1}", "{a:y}", "{a:z,m:3}"}},
		{name: "a number in another message", schemas: lines{renamed[0], "message N {string b = 1;}"},
			records: values(protobuf(1, 1, "x"), protobuf(2, 1, "y")), rewrites: true,
			live: lines{"{_record_type:p.M,a:x}", "{_record_type:p.N,b:y}"}},
		{name: "a field and its message at once",
			schemas: lines{"message M {In a = 1;} message In {int32 n = 1;}",
				"message M {Out b = 1;} message Out {int32 n = 1;}"},
			records: values(protobuf(1, 1, message(1, 1)), protobuf(2, 1, message(1, 2))),
			live:    lines{"{b:{n:1}}", "{b:{n:2}}"}},
		{name: "in a message, a list and a map", schemas: lines{nested("int32 a = 1;"), nested("int32 b = 1;")},
			records: values(protobuf(1, 1, message(1, 1), 2, message(1, 2), 3, message(1, "a", 2, message(1, 3))),
				protobuf(2, 1, message(1, 4), 2, message(1, 5), 3, message(1, "a", 2, message(1, 6)))),
			live: lines{"{l:[{b:2}],m:{a:{b:3}},s:{b:1}}", "{l:[{b:5}],m:{a:{b:6}},s:{b:4}}"}},
		{name: "in the key and the value", options: compacted,
			schemas: lines{"message K {string a = 1;}", renamed[2], "message K {string b = 1;}",
				"message M {string b = 1; int32 n = 2;}"},
			records: keyed(protobuf(1, 1, "x"), protobuf(2, 1, "x", 2, 1), protobuf(3, 1, "x"),
				protobuf(4, 1, "x", 2, 2),
				protobuf(1, 1, "y"), protobuf(2, 1, "y", 2, 3)),
			live: lines{"{b:x,n:2}", "{b:y,n:3}"}, keys: lines{`{"a":"x"}`, `{"a":"y"}`}},
	})
}

// Each schema renames some fields of the one before, often to a name that another has or had.
func TestRandomRenamesKeepEachFieldInOneColumn(t *testing.T) {
	const fields, versions = 3, 6
	for seed := range uint64(100) {
		random, isAvro := rand.New(rand.NewPCG(seed, 1)), seed%2 == 0
		pool := lines{"a", "b", "c", "d", "e"}
		var s scenario
		for version := 1; version <= versions; version++ {
			was := slices.Clone(pool)
			i, j := random.IntN(fields), random.IntN(len(pool))
			pool[i], pool[j] = pool[j], pool[i]
			if isAvro && j < fields && version > 2 {
				pool = was // Swapping back would give the same schema as keeping the aliases does.
			}
			var declared lines
			text := "message M {"
			for f, name := range pool[:fields] {
				text += fmt.Sprintf("int32 %s = %d;", name, f+1)
				if version > 1 && was[f] != name {
					name += "<" + was[f]
				}
				declared = append(declared, name+":int")
			}
			text += "}"
			if isAvro {
				text = row(declared...)
			}
			s.schemas = append(s.schemas, text)
			for _, id := range []int{version, 1 + random.IntN(version)} {
				value := protobuf(id, 1, 0, 2, 1, 3, 2)
				if isAvro {
					value = avro(id, 0, 1, 2)
				}
				s.records = append(s.records, values(value)...)
			}
		}
		r := newRig(t, s.schemas, decode.Options{})
		r.feed(s.records)
		cells := lines{pool[0] + ":0", pool[1] + ":1", pool[2] + ":2"}
		slices.Sort(cells)
		live, _ := r.live()
		want := slices.Repeat(lines{"{" + cells[0] + "," + cells[1] + "," + cells[2] + "}"}, len(s.records))
		require.Equal(t, want, live, "seed %d: %s", seed, s.schemas)

		before := r.state()
		r.feed(s.records)
		require.Equal(t, before, r.state(), "seed %d: a schema taught something twice", seed)
	}
}

func TestRenamingCostsNoAllocations(t *testing.T) {
	schemas := lines{row("a:int", "s:string"), row("b<a:int", "s:"+union("string", "long")), avroRecord("S", "n:int")}
	r := newRig(t, schemas, compacted)
	mixed := keyed(avro(1, 1, "x"), avro(1, 1, "x"), avro(2, 1, 0, "x"), avro(2, 1, 0, "x"), avro(1, 2, "x"),
		avro(3, 1))
	r.feed(mixed)
	batch := slices.Repeat(mixed, 1000)
	allocations := testing.AllocsPerRun(1, func() {
		result, err := r.decoder.Decode(t.Context(), r.state(), batch, nil)
		require.NoError(t, err)
		require.Equal(t, len(batch), result.Batch.Rows[0].Len)
	})
	require.Less(t, allocations, float64(len(batch)/4))
}
