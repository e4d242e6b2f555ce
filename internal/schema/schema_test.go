package schema_test

import (
	"encoding/json"
	"reflect"
	"slices"
	"testing"

	"github.com/frazil-io/frazil/internal/schema"
)

var (
	null     = schema.Of(schema.Null)
	integer  = schema.Of(schema.Int)
	long     = schema.Of(schema.Long)
	wideLong = schema.Type{Kind: schema.Long, Wide: true}
	float    = schema.Of(schema.Float)
	double   = schema.Of(schema.Double)
	date     = schema.Of(schema.Date)
	stamp    = schema.Of(schema.Timestamp)
	text     = schema.Of(schema.String)
)

func field(source string, t schema.Type) schema.Field { return schema.Field{Source: source, Type: t} }

// one returns a struct of one field.
func one(source string, t schema.Type) schema.Type { return schema.StructOf(field(source, t)) }

func TestWiden(t *testing.T) {
	for _, c := range []struct {
		have, seen schema.Type
		want       string
		// reads says whether the old files stay, and conflict whether the type changes.
		reads, conflict bool
	}{
		{long, null, "long", true, false},
		{integer, long, "long", true, false},
		{float, double, "double", true, false},
		{schema.DecimalOf(5, 2), schema.DecimalOf(9, 2), "decimal(9,2)", true, false},
		{schema.DecimalOf(5, 2), schema.DecimalOf(4, 4), "decimal(7,4)", false, true},
		{schema.DecimalOf(38, 0), schema.DecimalOf(2, 1), "string", false, true},
		{long, schema.DecimalOf(3, 2), "decimal(21,2)", false, true},
		{integer, float, "double", false, true},
		{long, double, "double", false, true},
		{wideLong, double, "string", false, true},
		{double, schema.DecimalOf(3, 2), "string", false, true},
		{date, stamp, "timestamp", false, true},
		{stamp, schema.Of(schema.Timestamptz), "string", false, true},
		{text, one("a", long), "string", true, false},
		{schema.ListOf(long), long, "string", false, true},
		{schema.ListOf(null), schema.ListOf(text), "list<string>", true, false},
		{schema.ListOf(null), schema.ListOf(long), "list<long>", false, false},
		{schema.StructOf(), one("a", long), "struct<a:long>", false, false},
		{one("a", integer), schema.StructOf(field("n", null), field("b", date), field("a", long)), "struct<a:long,b:date>", true, false},
		{one("a", long), schema.MapOf(text, double), "map<string,double>", false, true},
		{schema.MapOf(integer, text), schema.MapOf(long, text), "map<long,string>", false, false},
	} {
		got := schema.Widen(c.have, c.seen)
		reads, conflict := got.Reads(c.have), len(schema.FindConflicts(c.have, got)) > 0
		if got.String() != c.want || reads != c.reads || conflict != c.conflict {
			t.Errorf("%s and %s: got %s, reads %t, conflict %t; want %s, %t, %t",
				c.have, c.seen, got, reads, conflict, c.want, c.reads, c.conflict)
		}
		if !schema.Widen(got, c.seen).Equal(got) || !schema.Widen(got, c.have).Equal(got) {
			t.Errorf("%s does not hold both %s and %s", got, c.have, c.seen)
		}
	}
}

func TestEveryConflictIsFoundWithItsPath(t *testing.T) {
	have := schema.StructOf(field("a", long), field("same", long), field("o", schema.ListOf(one("b", date))))
	seen := schema.StructOf(field("a", text), field("o", schema.ListOf(one("b", text))))
	var paths []string
	for _, c := range schema.FindConflicts(have, schema.Widen(have, seen)) {
		paths = append(paths, c.Path)
	}
	if want := []string{"a", "o.b"}; !reflect.DeepEqual(paths, want) {
		t.Errorf("conflicts at %q, want %q", paths, want)
	}
}

// walk lists something of each field, depth first.
func walk[T any](fields []schema.Field, of func(schema.Field) T) (out []T) {
	for _, f := range fields {
		out = append(append(out, of(f)), walk(f.Type.Fields, of)...)
	}
	return out
}

func TestFieldIDsChangeOnlyWithARewrite(t *testing.T) {
	s := schema.New()
	for _, step := range []struct {
		seen  schema.Type
		id    int
		ids   []int
		reads bool
	}{
		{schema.StructOf(field("a", one("x", integer)), field("b", long)), 1, []int{101, 102, 103}, true},
		{one("b", wideLong), 1, []int{101, 102, 103}, true},
		{one("a", schema.StructOf(field("y", text), field("x", long))), 2, []int{101, 102, 104, 103}, true},
		{one("a", one("x", text)), 3, []int{105, 106, 107, 103}, false},
	} {
		before := walk(s.Fields, func(f schema.Field) schema.Field { return f })
		next := s.Widen(step.seen)
		ids := walk(next.Fields, func(f schema.Field) int { return f.ID })
		if next.ID != step.id || !slices.Equal(ids, step.ids) || next.Reads(s) != step.reads {
			t.Errorf("after %s: schema %d, ids %v, reads %t; want %+v", step.seen, next.ID, ids, next.Reads(s), step)
		}
		if !reflect.DeepEqual(before, walk(s.Fields, func(f schema.Field) schema.Field { return f })) {
			t.Errorf("%s changed the schema before it", step.seen)
		}
		if s = next; s.Widen(step.seen) != s {
			t.Errorf("%s makes a new schema twice", step.seen)
		}
	}
	if id := s.Cleared().Widen(one("a", long)).Fields[0].ID; id != 108 {
		t.Errorf("a table that starts over gives out the id %d, want a new one", id)
	}
}

func TestNames(t *testing.T) {
	s := schema.New()
	for _, seen := range []schema.Type{
		schema.StructOf(field("id", long), field("ID", long), field("ID_2", long)),
		schema.StructOf(field("_seq", long), field("_FILE", long), field("", long), field("größe", long)),
		schema.StructOf(field("a.b", long), field("l.element", long)),
		schema.StructOf(field("a", schema.StructOf(field("b", long), field("_seq", long))), field("l", schema.ListOf(long))),
		one("Id", long),
	} {
		s = s.Widen(seen)
	}
	want := []string{"id", "ID_3", "ID_2", "_seq_2", "_FILE_2", "_2", "größe", "a.b", "l.element", "a", "b_2", "_seq", "l_2", "element", "Id_4"}
	if got := walk(s.Fields, func(f schema.Field) string { return f.Name }); !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestASchemaSurvivesStorage(t *testing.T) {
	s := schema.New().Widen(schema.StructOf(
		schema.Field{Source: "id", Key: true, Pin: "long", Type: wideLong},
		field("m", schema.MapOf(text, schema.ListOf(schema.DecimalOf(9, 2))))))
	stored, err := json.Marshal(s)
	if err != nil {
		t.Fatal(err)
	}
	var read schema.Schema
	if err := json.Unmarshal(stored, &read); err != nil || !reflect.DeepEqual(&read, s) || read.Fields[0].Pin != "long" {
		t.Errorf("%s reads back as %+v, %v", stored, read, err)
	}
}

func TestLayoutEndsWithTheSystemColumns(t *testing.T) {
	s := schema.New().Widen(one("a", long))
	layout := s.Arrow()
	for id, name := range map[int]string{schema.SeqID: "_seq", schema.KeyID: "_kafka_key", schema.HeadersID: "_kafka_headers"} {
		if got := layout.Field(s.Place(id)).Name; got != name {
			t.Errorf("system column %d is %s, want %s", id, got, name)
		}
	}
	if id, _ := layout.Field(0).Metadata.GetValue("PARQUET:field_id"); id != "101" {
		t.Errorf("the first column carries the id %q", id)
	}
}
