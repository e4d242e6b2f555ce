package lineage_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

// These tests are of the setting rename.

// texts makes a record of each text. A key ends at a |, and nothing after that is a tombstone. ' stands for ".
func texts(all ...string) (out records) {
	for _, text := range all {
		var r column.Record
		key, value, hasKey := strings.Cut(strings.ReplaceAll(text, "'", `"`), "|")
		switch {
		case !hasKey:
			r.Value = []byte(key)
		case value == "":
			r.Key = []byte(key)
		default:
			r.Key, r.Value = []byte(key), []byte(value)
		}
		out = append(out, r)
	}
	return out
}

func event(key, op, before, after string) string {
	return fmt.Sprintf("%s|{'op':'%s','before':%s,'after':%s,'source':{'connector':'mysql','db':'d','table':'t'}}",
		key, op, before, after)
}

// withSchema wraps a payload as Connect's JSON converter does. Its one field is a date.
func withSchema(name string) string {
	return fmt.Sprintf("{'schema':{'type':'struct','fields':[{'field':'%s','type':'int32',"+
		"'name':'org.apache.kafka.connect.data.Date'}]},'payload':{'%[1]s':1}}", name)
}

func after(records int, renames settings) map[int]settings { return map[int]settings{records: renames} }

var aToB = settings{"a": "b"}

func TestTheSettingRenamesAColumn(t *testing.T) {
	play(t, []scenario{
		{
			name: "without a record", records: texts("{'a':1,'z':2}"), renames: after(1, aToB),
			live: lines{"{b:1,z:2}"}, columns: "b:101 z:102",
		},
		{
			name: "either name fills it", records: texts("{'a':1}", "{'b':2}", "{'a':3}"), renames: after(1, aToB),
			live: lines{"{b:1}", "{b:2}", "{b:3}"}, columns: "b:101",
		},
		{
			name: "a new table", options: decode.Options{Rename: aToB}, records: texts("{'b':1}", "{'a':2}", "{'b':3}"),
			live: lines{"{b:1}", "{b:2}", "{b:3}"}, columns: "b:101",
		},
		{
			name: "both names in one record", options: decode.Options{Rename: aToB}, rejected: 1,
			records: texts("{'a':1,'b':null}", "{'a':null,'b':2}", "{'a':3,'b':3}", "{'a':4,'b':5}"),
			live:    lines{"{b:1}", "{b:2}", "{b:3}"},
		},
		{
			name: "the last of both", options: decode.Options{Rename: aToB, KeepLastRepeated: true},
			records: texts("{'a':4,'b':5}"), live: lines{"{b:5}"},
		},
		{
			name:    "nested fields, by either name of their parent",
			records: texts("{'s':{'x':1},'l':[{'x':2}],'g.h':3}", "{'t':{'y':4},'l':[{'y':5},{'x':6}],'gh':7}"),
			renames: after(1, settings{"s": "t", "t.x": "s.y", "l.x": "y", `g\.h`: "gh"}),
			live:    lines{"{gh:3,l:[{y:2}],t:{y:1}}", "{gh:7,l:[{y:5},{y:6}],t:{y:4}}"}, columns: "t:101 l:103 gh:106",
		},
		{
			name: "nested fields in a new table", options: decode.Options{Rename: settings{"l.s.x": "y"}},
			records: texts("{'l':[]}", "{'l':[{'s':null},{'s':{'x':1}}]}", "{'l':[{'s':{'y':2}}]}"),
			live:    lines{"{l:[]}", "{l:[{},{s:{y:1}}]}", "{l:[{s:{y:2}}]}"}, rewrites: true,
		},
		{
			name: "exploded rows", options: decode.Options{Explode: "l", Rename: settings{"l.x": "y"}},
			records: texts("{'l':[{'x':1},{'y':2}]}"), live: lines{"{y:1}", "{y:2}"},
		},
		{
			name: "a chain", records: texts("{'a':1}", "{'b':2}", "{'c':3}"), renames: after(1, settings{"a": "b", "b": "c"}),
			live: lines{"{c:1}", "{c:2}", "{c:3}"}, columns: "c:101",
		},
		{
			name: "only the letter case", records: texts("{'id':1}", "{'ID':2}"), renames: after(1, settings{"id": "ID"}),
			live: lines{"{ID:1}", "{ID:2}"}, columns: "ID:101",
		},
		{
			name: "a field with the name of a system column", records: texts("{'_op':1}"),
			renames: after(1, settings{"_op": "kind"}), live: lines{"{kind:1}"},
		},
		{
			name: "a clash", records: texts("{'a':1,'B':2}"), renames: after(1, aToB),
			live: lines{"{B:2,a:1}"}, refused: "ignore letter case",
		},
		{
			name: "a clash in a new table", options: decode.Options{Rename: aToB}, records: texts("{'B':1}", "{'a':2}"),
			live: lines{"{B:1}", "{b_2:2}"}, warnings: lines{"clashes"},
		},
		{
			name: "misspelled names", records: texts("{'Cust':1,'g.h':2}"),
			renames:  after(1, settings{"cust": "x", "g.h": "y", "_seq": "z"}),
			live:     lines{"{Cust:1,g.h:2}"},
			warnings: lines{"system column", "letter case counts", "in place of the dot"},
		},
	})
}

func TestAnEntryOfRenameChanges(t *testing.T) {
	play(t, []scenario{
		{
			name: "removed before its name is used", records: texts("{'a':1}", "{'a':2}", "{'a':3,'b':4}"),
			renames: map[int]settings{1: aToB, 2: nil}, live: lines{"{a:1}", "{a:2}", "{a:3,b:4}"}, columns: "a:101 b:102",
		},
		{
			name: "removed after that", options: compacted, renames: map[int]settings{1: aToB, 2: nil},
			records: texts("{'a':1}|{'v':1}", "{'b':2}|{'v':2}", "{'b':1}|{'v':3}", "{'a':2}|{'v':4}"),
			live:    lines{"{b:1,v:3}", "{b:2,v:4}"}, columns: "v:101 b:102",
		},
		{
			name: "another new name", records: texts("{'a':1}", "{'a':2}", "{'c':3,'b':4}"),
			renames: map[int]settings{1: aToB, 2: {"a": "c"}}, live: lines{"{c:1}", "{c:2}", "{b:4,c:3}"},
		},
		{
			name: "from the name that it gave", records: texts("{'a':1}", "{'a':2}", "{'b':3}", "{'c':4}"),
			renames: map[int]settings{1: aToB, 2: {"b": "c"}}, live: lines{"{c:1}", "{c:2}", "{c:3}", "{c:4}"},
			columns: "c:101",
		},
		{
			name: "its name goes to another column", records: texts("{'a':1,'z':2}", "{'a':3}"),
			renames: map[int]settings{1: aToB, 2: {"a": "c", "z": "b"}}, live: lines{"{b:2,c:1}", "{c:3}"},
		},
		{
			name: "two names for one column", records: texts("{'a':1}", "{'b':2}"),
			renames: map[int]settings{1: aToB, 2: {"a": "x", "b": "y"}}, live: lines{"{b:1}", "{b:2}"},
			refused: "names of one field",
		},
		{
			name: "its mask stays", options: decode.Options{Rename: aToB, Mask: settings{"b": "hash"}},
			records: texts("{'a':'x'}", "{'a':'y'}"), renames: after(1, nil), live: lines{"{a:<x>}", "{a:<y>}"},
		},
	})
}

func TestTheSettingRenamesKeys(t *testing.T) {
	const mongo = "{'id':'1'}|{'source':{'connector':'mongodb','db':'d','collection':'c'},"
	play(t, []scenario{
		{
			name: "the order of a key's fields changes", options: compacted, renames: after(2, settings{"a": "z"}),
			records: texts("{'a':1,'m':0}|{'v':1}", "{'a':2,'m':0}|{'v':2}", "{'m':0,'z':1}|{'v':3}", "{'m':0,'z':2}|"),
			live:    lines{"{m:0,v:3,z:1}"}, keys: lines{`{"a":1,"m":0}`},
		},
		{
			name: "a nested field of a key", options: compacted, renames: after(1, settings{"k.a": "b"}),
			records: texts("{'k':{'a':1}}|{'v':1}", "{'k':{'b':1}}|{'v':2}"), live: lines{"{k:{b:1},v:2}"},
		},
		{
			name: "a key whose text is not its column's", options: compacted, renames: after(1, aToB),
			records: texts(withSchema("a")+"|"+withSchema("a"), withSchema("b")+"|"+withSchema("b")),
			live:    lines{"{b:1970-01-02}"}, keys: lines{`{"a":1}`}, columns: "b:101",
		},
		{
			name: "change events", renames: after(2, settings{"a": "b", "t": "u"}),
			records: texts(
				event("{'a':1}", "c", "null", "{'a':1,'t':'x'}"), event("{'a':2}", "c", "null", "{'a':2,'t':'y'}"),
				event("{'b':1}", "u", "null", "{'b':1,'u':'__debezium_unavailable_value'}"),
				event("{'b':3}", "u", "{'b':2,'u':'y'}", "{'b':3,'u':'z'}"),
				event("{'b':4}", "c", "null", "{'b':4}"), event("{'payload':{'b':4}}", "d", "{'b':4}", "null")),
			live: lines{"{b:1,u:x}", "{b:3,u:z}"}, keys: lines{`{"a":1}`, `{"a":3}`},
		},
		{
			name: "a key that the event names", renames: after(2, aToB),
			records: texts(
				"{'database':'d','table':'t','type':'insert','ts':1,'primary_key_columns':['a'],'data':{'a':1,'v':1}}",
				"{'database':'d','table':'t','type':'insert','ts':1,'primary_key_columns':['a'],'data':{'a':2,'v':1}}",
				"{'database':'d','table':'t','type':'insert','ts':2,'primary_key_columns':['b'],'data':{'b':1,'v':2}}",
				"{'database':'d','table':'t','pk.b':2}|"),
			live: lines{"{b:1,v:2}"},
		},
		{
			name: "patches", renames: after(1, settings{"a": "b", "s": "t", "s.x": "y", "c": "d"}),
			records: texts(mongo+`'op':'c','after':'{\'_id\':1,\'a\':1,\'c\':1,\'s\':[{\'x\':1,\'z\':1}]}'}`,
				mongo+`'op':'u','after':null,'updateDescription':{'removedFields':['d'],`+
					`'updatedFields':'{\'b\':2,\'t.0.y\':3}'}}`),
			live: lines{"{_id:1,b:2,t:[{y:3,z:1}]}"},
		},
		{
			name: "key_format", records: texts("k|{'v':1}", "k|{'v':2}"), renames: after(1, settings{"key": "id"}),
			options: decode.Options{Compacted: true, Settings: serde.Settings{KeyFormat: "text"}},
			live:    lines{"{id:k,v:2}"},
		},
		{
			name: "a key's field that a mask drops", renames: after(1, aToB),
			options: decode.Options{Compacted: true, Mask: settings{"a": "drop"}},
			records: texts("{'a':1}|{'v':1}", "{'b':1}|{'v':2}"), live: lines{"{v:2}"},
		},
		{
			name: "doubled keys", options: compacted, renames: after(2, aToB), refused: "both been in the table's keys",
			records: texts("{'a':1}|{'v':1}", "{'b':1}|{'v':2}"), live: lines{"{a:1,v:1}", "{b:1,v:2}"},
		},
	})
}

func TestTheSettingJoinsColumns(t *testing.T) {
	play(t, []scenario{
		{
			name: "the old column keeps its id", renames: after(2, aToB), rewrites: true,
			records: texts("{'a':1,'m':2}", "{'b':3,'z':4}", "{'a':5,'n':6}", "{'b':7}"),
			live:    lines{"{b:1,m:2}", "{b:3,z:4}", "{b:5,n:6}", "{b:7}"}, columns: "b:101 m:102 z:104 n:105",
		},
		{
			name: "of two types", records: texts("{'a':1}", "{'b':'x'}"), renames: after(2, aToB), rewrites: true,
			live: lines{"{b:1}", "{b:x}"}, columns: "b:103",
		},
		{
			name: "of two types, if conflicts are rejected", options: decode.Options{RejectConflicts: true},
			records: texts("{'a':1}", "{'b':'x'}"), renames: after(2, aToB), live: lines{"{a:1}", "{b:x}"},
			refused: "on_type_conflict",
		},
		{
			name: "structs, and their fields", records: texts("{'a':{'x':1,'p':2}}", "{'b':{'y':3,'q':4}}"),
			renames: after(2, settings{"a": "b", "a.x": "y"}), rewrites: true,
			live: lines{"{b:{p:2,y:1}}", "{b:{q:4,y:3}}"},
		},
		{
			name: "within a list", records: texts("{'l':[{'a':1}]}", "{'l':[{'b':2,'z':3}]}"),
			renames: after(2, settings{"l.a": "b"}), rewrites: true, live: lines{"{l:[{b:1}]}", "{l:[{b:2,z:3}]}"},
		},
		{
			name: "the key's column stays", options: compacted, renames: after(2, aToB), rewrites: true,
			records: texts("k|{'a':1}", "{'b':2}|{'v':1}", "{'b':2}|{'v':2}"),
			live:    lines{"{b:1}", "{b:2,v:2}"}, keys: lines{"k", `{"b":2}`},
		},
		{
			name: "a row has both", records: texts("{'a':1,'b':2}"), renames: after(1, aToB),
			live: lines{"{a:1,b:2}"}, refused: "a stored row cannot be joined",
		},
		{
			name: "partial updates", options: decode.Options{Merge: decode.MergePartial}, renames: after(2, aToB),
			records: texts("k|{'a':1}", "k|{'b':2}", "k|{'v':3}"), live: lines{"{b:2,v:3}"}, rewrites: true,
		},
		{
			name: "order_by", options: decode.Options{Compacted: true, OrderBy: "a"}, renames: after(2, aToB),
			records: texts("j|{'a':1}", "k|{'b':5}", "k|{'b':4}"), live: lines{"{b:1}", "{b:5}"}, rewrites: true,
		},
	})
}

func TestOtherSettingsUseEitherNameOfRename(t *testing.T) {
	var scenarios []scenario
	for _, name := range []string{"a", "b"} {
		hashed, late := decode.Options{Mask: settings{name: "hash"}}, lines{"under a mask"}
		scenarios = append(scenarios, []scenario{
			{
				name: "key " + name, options: decode.Options{Rename: aToB, Key: lines{name}},
				records: texts("{'a':1,'v':1}", "{'b':1,'v':2}"), live: lines{"{b:1,v:2}"},
			},
			{
				name: "order_by " + name, options: decode.Options{Rename: aToB, Compacted: true, OrderBy: name},
				records: texts("k|{'a':2}", "k|{'b':1}", "k|{'b':4}", "k|{'a':3}"), live: lines{"{b:4}"},
			},
			{
				name: "aggregate " + name, options: decode.Options{Rename: aToB, Aggregate: settings{name: "sum"}},
				records: texts("k|{'a':2}", "k|{'b':1}"), live: lines{"{b:3}"},
			},
			{
				name: "columns " + name, options: decode.Options{Columns: settings{name: "date"}}, renames: after(2, aToB),
				records: texts("{'a':'2020-01-01'}", "{'b':'2020-01-02'}", "{'a':'x'}", "{'b':'x'}"), rejected: 2,
				live: lines{"{b:2020-01-01}", "{b:2020-01-02}"}, rewrites: true,
			},
			{
				name: "a mask in a new table " + name, options: decode.Options{Rename: aToB, Mask: hashed.Mask},
				records: texts("{'a':'x'}", "{'b':'y'}"), live: lines{"{b:<x>}", "{b:<y>}"},
			},
			{
				name: "a mask on joined columns " + name, options: hashed, renames: after(3, aToB), rewrites: true,
				records: texts("{'a':'x'}", "{'b':'y'}", "{'a':'z','b':'z'}", "{'a':'v'}", "{'b':'w'}"), warnings: late,
				live: lines{"{b:<x>}", "{b:<y>}", "{b:<z>}", "{b:<v>}", "{b:<w>}"},
			},
			{
				name: "a mask within joined columns " + name, options: decode.Options{Mask: settings{name + ".x": "hash"}},
				records: texts("{'a':{'x':'p'}}", "{'b':{'x':'q'}}"), renames: after(2, aToB), rewrites: true,
				live: lines{"{b:{x:<p>}}", "{b:{x:<q>}}"}, warnings: late,
			},
			{
				name: "a dropped field " + name, options: decode.Options{Mask: settings{name: "drop"}}, warnings: late,
				records: texts("{'a':1,'v':1}", "{'b':2,'v':2}", "{'a':3,'v':3}", "{'b':4,'v':4}"), rewrites: true,
				renames: after(2, aToB), live: lines{"{v:1}", "{v:2}", "{v:3}", "{v:4}"},
			},
		}...)
	}
	play(t, append(scenarios, []scenario{
		{
			name: "a hashed column is only renamed", options: decode.Options{Mask: settings{"a": "hash"}},
			records: texts("{'a':'x'}", "{'b':'y'}"), renames: after(1, aToB), live: lines{"{b:<x>}", "{b:<y>}"},
			columns: "b:101",
		},
		{
			name: "a clear column comes under a mask", options: decode.Options{Mask: settings{"b": "hash"}},
			records: texts("{'a':'x'}"), renames: after(1, aToB), live: lines{"{b:<x>}"}, rewrites: true,
			warnings: lines{"under a mask"},
		},
		{
			name: "nothing is hashed twice", options: decode.Options{Mask: settings{"a.x": "hash", "b": "hash"}},
			records: texts("{'a':{'x':'p'}}"), renames: after(1, aToB), live: lines{"{a:{x:<p>}}"},
			refused: "hashed twice",
		},
	}...))
}

func TestSettingsMayChangeToTheNewNameTogetherWithRename(t *testing.T) {
	r := newRig(t, nil, decode.Options{Key: lines{"a"}, Columns: settings{"a": "int"}})
	r.feed(texts("{'a':1,'v':1}"))
	r.decoding.Rename, r.decoding.Key, r.decoding.Columns = aToB, lines{"b"}, settings{"b": "int"}
	r.restart()
	r.feed(texts("{'b':'1','v':2}"))
	live, _ := r.live()
	require.Equal(t, lines{"{b:1,v:2}"}, live)
	require.Equal(t, "b:101 v:102", r.columns())
}

func TestTheSettingBesideTheRenamesOfSchemas(t *testing.T) {
	inner := func(field string) string { return avroRecord("In", field) }
	play(t, []scenario{
		{
			name: "Avro keys and values without aliases", options: compacted, renames: after(1, aToB),
			schemas: lines{avroRecord("K", "a:int"), avroRecord("V", "a:int", "v:int"),
				avroRecord("K", "b:int"), avroRecord("V", "b:int", "v:int")},
			records: keyed(avro(1, 1), avro(2, 1, 1), avro(3, 1), avro(4, 1, 2), avro(1, 2), avro(2, 2, 3)),
			live:    lines{"{b:1,v:2}", "{b:2,v:3}"}, columns: "b:101 v:102",
		},
		{
			name: "the old name comes with an alias", options: decode.Options{Rename: settings{"height": "h"}},
			schemas: lines{avroRecord("V", "ht:int"), avroRecord("V", "height<ht:int"), avroRecord("V", "h:int")},
			records: values(avro(1, 1), avro(2, 2), avro(3, 3), avro(1, 4)),
			live:    lines{"{h:1}", "{h:2}", "{h:3}", "{h:4}"}, columns: "h:101",
		},
		{
			name: "a schema has both", options: decode.Options{Rename: aToB},
			schemas: lines{avroRecord("V", "a:"+union("null", "int"), "b:"+union("null", "long"))},
			records: values(avro(1, 1, 7, 0), avro(1, 0, 1, 8)), live: lines{"{b:7}", "{b:8}"}, columns: "b:101",
		},
		{
			name: "an alias within a joined column", renames: after(2, aToB), rewrites: true,
			schemas: lines{avroRecord("V", "a:"+inner("x:int")), avroRecord("V", "b:"+inner("x:int")),
				avroRecord("V", "b:"+inner("y<x:int"))},
			records: values(avro(1, 1), avro(2, 2), avro(3, 3), avro(1, 4)),
			live:    lines{"{b:{y:1}}", "{b:{y:2}}", "{b:{y:3}}", "{b:{y:4}}"},
		},
		{
			name: "Protobuf gives the new name another number", renames: after(1, aToB),
			schemas: lines{"message M { int32 a = 1; }", "message M { int32 b = 2; }", "message M { int32 c = 2; }"},
			records: values(protobuf(1, 1, 1), protobuf(2, 2, 2), protobuf(3, 2, 3), protobuf(1, 1, 4)),
			live:    lines{"{b:1}", "{b:2}", "{b:3}", "{b:4}"}, columns: "b:101",
		},
		{
			name: "a schema after plain JSON", options: decode.Options{Rename: aToB}, schemas: lines{avroRecord("V", "a:long")},
			records: values([]byte(`{"a":1}`), avro(1, 2), []byte(`{"b":3}`)), live: lines{"{b:1}", "{b:2}", "{b:3}"},
		},
		{
			name: "a table with legacy rules", records: texts("{'a':1}", "{'a':2}"), released: 1, renames: after(2, aToB),
			live: lines{"{a:1}", "{a:2}"}, refused: "earlier version",
		},
	})
}

func TestRowsWithoutRecordsAreRenamed(t *testing.T) {
	r := newRig(t, nil, decode.Options{Rename: settings{"a": "b", "n": "m"}, Key: lines{"b"}})
	declared := schema.StructOf(
		schema.Field{Source: "a", Type: schema.Of(schema.Long)}, schema.Field{Source: "n", Type: schema.Of(schema.Long)})
	row := column.Value{{Kind: schema.Struct, Inner: 1}, {Name: []byte("a"), Kind: schema.Long, Int: 1}}
	origin := column.Record{Partition: column.ImportedPartition}
	rows := []decode.Row{{Origin: origin, Value: row, Type: &declared}}
	result, err := r.decoder.DecodeRows(t.Context(), r.state(), rows)
	require.NoError(t, err)
	require.NoError(t, r.writer.Append(t.Context(), result.Batch, result.State.Decoding))
	r.feed(texts("{'b':1,'m':2}"))
	live, _ := r.live()
	require.Equal(t, lines{"{b:1,m:2}"}, live)
	require.Equal(t, "b:101 m:102", r.columns())
}

func TestBadEntriesOfRename(t *testing.T) {
	for cause, options := range map[string]decode.Options{
		"swap names":               {Rename: settings{"a": "b", "b": "a"}},
		"the same as the old":      {Rename: settings{"a": "a"}},
		"a name is empty":          {Rename: settings{"a": " "}},
		"kept for a system column": {Rename: settings{"a": "_Kafka_Key"}},
		"only in letter case":      {Rename: settings{"a": "x", "b": "X"}},
		"cannot move":              {Rename: settings{"s.a": "t.a"}},
		"another entry gives":      {Rename: settings{"s": "t", "s.a": "b", "t.a": "c"}},
		"cannot be renamed":        {Rename: settings{"s.a": "b"}, Columns: settings{"s": "json"}},
		"is masked":                {Rename: aToB, OrderBy: "a", Mask: settings{"b": "hash"}, MaskKey: maskKey},
	} {
		_, err := decode.New(options)
		require.ErrorContains(t, err, "rename: ")
		require.ErrorContains(t, err, cause)
	}
}
