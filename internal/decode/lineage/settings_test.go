package lineage_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/table"
)

const maskedLate = "Its rows were stored in the clear until then, and have now been masked"

func TestMasksFollowARename(t *testing.T) {
	formats := map[string]struct {
		schemas lines
		value   func(id int, text string) []byte
	}{
		"avro": {
			lines{row("n:int", "a:string", "s:"+arrayOf(avroRecord("In", "c:string"))),
				row("n:int", "b<a:string", "t<s:"+arrayOf(avroRecord("In", "d<c:string")))},
			func(id int, text string) []byte { return avro(id, 1, text, 1, text, 0) },
		},
		"protobuf": {
			lines{"message M {int32 n = 1; string a = 2; repeated In s = 3;} message In {string c = 1;}",
				"message M {int32 n = 1; string b = 2; repeated In t = 3;} message In {string d = 1;}"},
			func(id int, text string) []byte { return protobuf(id, 1, 1, 2, text, 3, message(1, text)) },
		},
	}
	rows := map[string]lines{
		"hash": {"{b:<x>,n:1,t:[{d:<x>}]}", "{b:<y>,n:1,t:[{d:<y>}]}", "{b:<z>,n:1,t:[{d:<z>}]}"},
		"drop": {"{n:1,t:[{}]}", "{n:1,t:[{}]}", "{n:1,t:[{}]}"},
	}
	var scenarios []scenario
	for format, f := range formats {
		for action, live := range rows {
			for named, paths := range []lines{{"A", "s.c"}, {"b", "t.d"}} {
				for first := range 2 {
					s := scenario{
						name:    fmt.Sprintf("%s %s %s from version %d", format, action, paths, first+1),
						schemas: f.schemas,
						options: decode.Options{Mask: settings{paths[0]: action, paths[1]: action}}, live: live,
						records: values(f.value(1+first, "x"), f.value(2-first, "y"), f.value(1, "z")),
					}
					// Nothing in a first record tells its other name, unless it has that as an alias.
					if named != first && (format == "protobuf" || first == 0) {
						s.rewrites, s.warnings = true, lines{maskedLate}
					}
					scenarios = append(scenarios, s)
				}
			}
		}
	}
	play(t, append(scenarios, scenario{
		name: "in a value that is a list", schemas: lines{arrayOf(row("a:string")), arrayOf(row("b<a:string"))},
		options: decode.Options{Mask: settings{"b": "hash"}}, records: values(avro(1, 1, "x", 0), avro(2, 1, "y", 0)),
		live: lines{"{value:[{b:<x>}]}", "{value:[{b:<y>}]}"}, rewrites: true, warnings: lines{maskedLate},
	}, scenario{
		name: "in a key without a schema", schemas: lines{row("a:string"), row("b<a:string")},
		options: decode.Options{Mask: settings{"a": "hash"}},
		records: keyed([]byte(`{"a":"x"}`), avro(1, "x"), []byte(`{"b":"y"}`), avro(2, "y")),
		live:    lines{"{b:<x>}", "{b:<y>,b_2:<y>}"},
	}, scenario{
		name:    "but not to a struct whose field is named as a branch would be",
		schemas: lines{`{"properties":{"data":{"type":"object","properties":{"object":{"type":"string"}}}}}`},
		options: decode.Options{Mask: settings{"data.object": "drop"}},
		records: values(jsonOf(1, `{"data":{"object":"x","n":1}}`)), live: lines{"{data:{n:1}}"},
	}))
}

func TestALateMaskLeavesNoSnapshotInTheClear(t *testing.T) {
	r := newRig(t, lines{row("a:long"), row("b<a:long")}, decode.Options{Mask: settings{"b": "hash"}})
	r.feed(values(avro(1, 7)))
	exposed := r.table.Head()
	r.feed(values(avro(2, 7)))
	for range 2 {
		_, err := r.table.At(exposed.ID)
		require.ErrorIs(t, err, table.ErrNoSnapshot)
		require.ErrorIs(t, r.table.CheckChunk(t.Context(), exposed.Lists[table.Live].Parts[0].ID), table.ErrNoChunk)
		live, _ := r.live()
		require.Equal(t, lines{"{b:" + hash("7") + "}", "{b:" + hash("7") + "}"}, live)
		r.restart()
	}
}

func TestAMaskKeepsAFieldsNamesThroughARebuild(t *testing.T) {
	schemas := lines{
		"message M {In s = 1;} message In {string a = 1;}", "message M {In t = 1;} message In {string b = 1;}",
	}
	for _, legacyRules := range []bool{false, true} {
		r := newRig(t, schemas, decode.Options{Mask: settings{"s.a": "hash"}})
		r.legacyRules = legacyRules
		r.feed(values(protobuf(1, 1, message(1, "x"))))
		r.legacyRules = false
		r.feed(values(protobuf(1, 1, message(1, "x")), protobuf(2, 1, message(1, "x"))))
		for epoch := range uint64(2) {
			r.writer.Close()
			head := r.table.Head()
			require.NoError(t, r.table.Restart(head.Progress, epoch+1, head.Decoding.Mask))
			r.restart()
			r.feed(values(protobuf(2, 1, message(1, "y"))))
			live, _ := r.live()
			require.Equal(t, lines{"{t:{b:" + hash("y") + "}}"}, live)
		}
	}
}

func TestOtherSettingsFollowARename(t *testing.T) {
	schemas := lines{row("id:int", "a:long"), row("n<id:int", "b<a:long")}
	oldFirst := values(avro(1, 1, 5), avro(2, 1, 3), avro(1, 2, 1), avro(2, 2, 2))
	newFirst := values(avro(2, 1, 5), avro(1, 1, 3), avro(2, 2, 1), avro(1, 2, 2))
	var scenarios []scenario
	for _, c := range []struct {
		name, id, number string
		records          records
		isLate           bool
	}{
		{"old names", "id", "a", oldFirst, false},
		{"old names, the new schema first", "id", "a", newFirst, false},
		{"new names, the new schema first", "n", "b", newFirst, false},
		{"a new name, the old schema first", "id", "b", oldFirst, true},
	} {
		ordered := scenario{
			name: "order_by by " + c.name, schemas: schemas, records: c.records,
			options: decode.Options{Key: lines{c.id}, OrderBy: c.number}, live: lines{"{b:5,n:1}", "{b:2,n:2}"},
		}
		summed := scenario{
			name: "aggregate by " + c.name, schemas: schemas, records: c.records, live: lines{"{b:8,n:1}", "{b:3,n:2}"},
			options: decode.Options{Key: lines{c.id}, Aggregate: settings{c.number: "sum"}},
		}
		overridden := scenario{
			name: "columns by " + c.name, schemas: schemas, records: c.records[:2], rewrites: c.isLate,
			options: decode.Options{Columns: settings{c.number: "date"}},
			live:    lines{"{b:1970-01-06,n:1}", "{b:1970-01-04,n:1}"},
		}
		if c.isLate {
			ordered.warnings, summed.warnings = lines{"order_by names a field by its new"},
				lines{"aggregate names a field"}
		}
		scenarios = append(scenarios, ordered, summed, overridden)
	}
	texts := lines{row("id:int", "a:string"), row("id:int", "b<a:string"), row("id:int")}
	play(t, append(scenarios,
		scenario{name: "aggregate by a new name applies to the record that brings it, wherever that is in its batch",
			schemas: schemas, records: values(avro(1, 1, 5), avro(1, 2, 1), avro(2, 1, 3)),
			options: decode.Options{Key: lines{"id"}, Aggregate: settings{"b": "sum"}},
			live:    lines{"{b:1,n:2}", "{b:8,n:1}"}, warnings: lines{"aggregate names a field"}},
		scenario{name: "a stored value that a type override refuses", schemas: texts,
			options: decode.Options{Columns: settings{"b": "long"}}, records: values(avro(1, 1, "x"), avro(2, 2, "2")),
			live: lines{"{a:x,id:1}"}, refused: "a row that was stored under the old name cannot be converted"},
		scenario{name: "a type override and a mask on one field", schemas: texts,
			options: decode.Options{Columns: settings{"b": "long"}, Mask: settings{"a": "hash"}},
			records: values(avro(1, 1, "1"), avro(2, 2, "2")), live: lines{"{a:<1>,id:1}"},
			refused: "its type cannot be overridden"},
		scenario{name: "a partial update takes a value that is masked late", rewrites: true,
			schemas: lines{texts[0], row("id:int", "b<a:"+union("null", "string"))}, warnings: lines{maskedLate},
			options: decode.Options{Key: lines{"id"}, Aggregate: settings{"*": "last_non_null"},
				Mask: settings{"b": "hash"}},
			records: values(avro(1, 1, "x"), avro(1, 2, "y"), avro(2, 1, 0), avro(2, 2, 0)),
			live:    lines{"{b:<x>,id:1}", "{b:<y>,id:2}"}},
		scenario{name: "a type override stays with its field when the name is reused",
			schemas: lines{row("a:long"), row("b<a:long", "a:string")},
			options: decode.Options{Columns: settings{"a": "date"}},
			records: values(avro(1, 1), avro(2, 2, "x")), live: lines{"{b:1970-01-02}", "{a:x,b:1970-01-03}"}},
		scenario{name: "a mask covers both when the name is reused",
			schemas: lines{row("a:long"), row("b<a:long", "a:string")},
			options: decode.Options{Mask: settings{"a": "hash"}},
			records: values(avro(1, 1), avro(2, 2, "x")), live: lines{"{b:<1>}", "{a:<x>,b:<2>}"}},
	))
}

func TestAnIndexFollowsARename(t *testing.T) {
	for _, name := range (lines{"a", "b"}) {
		r := newRig(t, lines{row("a:long"), row("b<a:long")}, decode.Options{})
		r.storing.BloomColumns = lines{name}
		r.restart()
		r.feed(values(avro(1, 1)))
		r.feed(values(avro(2, 2)))
		for more := true; more; {
			var err error
			more, err = r.table.Maintain(t.Context(), false)
			require.NoError(t, err)
		}
		head := r.table.Head()
		require.Len(t, head.Lists[table.Live].Parts, 2)
		for _, p := range head.Lists[table.Live].Parts {
			require.Equal(t, []int{head.Schema.Fields[0].ID}, p.Indexed, name)
		}
	}
}

func TestSettingsMayChangeToTheNewName(t *testing.T) {
	options := func(id, at, n string) decode.Options {
		return decode.Options{Key: lines{id}, OrderBy: at, Columns: settings{n: "date"}}
	}
	r := newRig(t, lines{row("a:int", "b:int", "c:int"), row("x<a:int", "y<b:int", "z<c:int")}, options("a", "b", "c"))
	r.feed(values(avro(1, 1, 1, 1), avro(2, 1, 2, 2)))
	for want, o := range map[string]decode.Options{
		"": options("x", "y", "z"), "key: ": options("y", "y", "z"), "order_by: ": options("x", "z", "z"),
		"columns: ": options("x", "y", "y"),
	} {
		d, err := decode.New(o)
		require.NoError(t, err)
		if want == "" {
			require.NoError(t, d.Check(r.state()))
		} else {
			require.ErrorContains(t, d.Check(r.state()), want)
		}
	}
}

func TestATableWithLegacyRules(t *testing.T) {
	const twoColumns = "are one field that was renamed"
	aliased := lines{row("a:string"), row("b<a:string"), row("c<b:string")}
	numbered := lines{"message M {int32 n = 1; string a = 2;}", "message M {int32 n = 1; string b = 2;}"}
	mask := func(path, action string) decode.Options { return decode.Options{Mask: settings{path: action}} }
	address := avroRecord("Address", "street:string")
	play(t, []scenario{
		{name: "keeps two columns", schemas: aliased, released: 1, records: values(avro(1, "x"), avro(2, "y")),
			live: lines{"{a:x}", "{b:y}"}, warnings: lines{twoColumns}},
		{name: "keeps two keys", schemas: aliased, released: 1, options: compacted,
			records: keyed(avro(1, "x"), []byte("{}"), avro(2, "x"), []byte("{}")),
			live:    lines{"{a:x}", "{b:x}"}, keys: lines{`{"a":"x"}`, `{"b":"x"}`}, warnings: lines{twoColumns}},
		{name: "says nothing of an unchanged schema", released: 1,
			schemas: lines{row("a:"+union("int", "string"), "b<c:"+address)},
			records: values(avro(1, 0, 1, "x"), avro(1, 1, "y", "z")),
			live:    lines{"{a:{int:1},b:{street:x}}", "{a:{string:y},b:{street:z}}"}},
		{name: "masks along a chain", schemas: aliased, released: 1, options: mask("a", "hash"),
			records: values(avro(1, "x"), avro(2, "y"), avro(3, "z")), live: lines{"{a:<x>}", "{b:<y>}", "{c:<z>}"},
			warnings: lines{twoColumns, twoColumns}},
		{name: "masks the old column by the new name", schemas: aliased, released: 1, options: mask("b", "hash"),
			records: values(avro(1, "x"), avro(2, "y")), live: lines{"{a:<x>}", "{b:<y>}"}, rewrites: true,
			warnings: lines{twoColumns, maskedLate}},
		{name: "masks by a number that it has seen since", schemas: numbered, released: 1, options: mask("a", "hash"),
			records: values(protobuf(1, 2, "x"), protobuf(1, 2, "y"), protobuf(2, 2, "z")),
			live:    lines{"{a:<x>,n:0}", "{a:<y>,n:0}", "{b:<z>,n:0}"}, warnings: lines{twoColumns}},
		{name: "masks a field that may have a masked one's number", schemas: numbered, released: 1,
			options: mask("a", "hash"), records: values(protobuf(1, 2, "x"), protobuf(2, 2, "y")),
			live: lines{"{a:<x>,n:0}", "{b:<y>,n:0}"}, warnings: lines{`"b" may be a new name for "a"`}},
		{name: "drops one too", schemas: numbered, released: 1, options: mask("a", "drop"),
			records: values(protobuf(1, 2, "x"), protobuf(2, 2, "y")),
			live:    lines{"{n:0}", "{n:0}"}, warnings: lines{`"b" may be a new name for "a"`}},
		{name: "turns a grown union into text", schemas: lines{aliased[0], row("a:" + union("string", "long"))},
			released: 1, records: values(avro(1, "x"), avro(2, 0, "x")), live: lines{`{a:x}`, `{a:{\string\:\x\}}`},
			warnings: lines{`field "a" has had both a plain type and a union`}},
		{name: "masks within a grown union", released: 1, options: mask("a.street", "hash"),
			schemas:  lines{row("a:" + address), row("a:" + union(address, "long"))},
			records:  values(avro(1, "x"), avro(2, 0, "y")),
			live:     lines{"{a:{street:<x>}}", "{a:{Address:{street:<y>}}}"},
			warnings: lines{"both a plain type and a union"}},
		{name: "has no column of types", schemas: lines{aliased[0], avroRecord("S", "a:string")}, released: 1,
			records: values(avro(1, "x"), avro(1, "y"), avro(2, "z")), live: lines{"{a:x}", "{a:y}", "{a:z}"},
			warnings: lines{"several record types"}},
		{name: "needs none for a union", schemas: lines{union(aliased[0], avroRecord("S", "a:string"))}, released: 1,
			records: values(avro(1, 0, "x"), avro(1, 0, "y"), avro(1, 1, "z")),
			live:    lines{"{R:{a:x}}", "{R:{a:y}}", "{S:{a:z}}"}},
	})
}
