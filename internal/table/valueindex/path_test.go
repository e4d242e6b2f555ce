package valueindex

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/schema"
)

func field(name string, t schema.Type) schema.Field { return schema.Field{Source: name, Type: t} }

func describePath(s *schema.Schema, name string) string {
	p, err := Resolve(s, name)
	if err != nil {
		return err.Error()
	}
	parts := []string{s.Layout()[p.Column].Name}
	for _, step := range p.Steps {
		parts = append(parts, fmt.Sprintf([]string{".%s", "[]%s", "[%s]", "->%s"}[step.Kind], step.Name))
	}
	return strings.Join(parts, "") + " " + p.Type.String()
}

func TestNamesLeadToPaths(t *testing.T) {
	long, text := schema.Of(schema.Long), schema.Of(schema.String)
	buyer := schema.StructOf(field("email", text), field("age", long))
	s := schema.New().Widen(schema.StructOf(
		field("n", long), field("a.b", long), field("a", text), field("buyer", buyer), field("lines", schema.ListOf(buyer)),
		field("grid", schema.ListOf(schema.ListOf(long))), field("attrs", schema.MapOf(text, text)),
		field("people", schema.MapOf(text, buyer)), field("byNumber", schema.MapOf(long, text)),
		field("empty", schema.ListOf(schema.Type{})),
	))
	for name, want := range map[string]string{
		"n":                 "n long",
		"_kafka_offset":     "_kafka_offset long",
		"a.b":               "a.b long",
		"a.c.d":             "a->c->d string",
		"buyer.age":         "buyer.age long",
		"buyer.email.host":  "buyer.email->host string",
		"lines.age":         "lines[].age long",
		"grid":              "grid[][] long",
		"empty":             "empty[] string",
		"attrs.http.method": "attrs[http.method] string",
		"people.a.b.age":    "people[a.b].age long",
		"byNumber.7":        "byNumber[7] string",
		"byNumber.x":        ErrNoSuchPath.Error(),
		"N":                 ErrNoSuchPath.Error(),
		"n.x":               ErrNoSuchPath.Error(),
		"buyer.nope":        ErrNoSuchPath.Error(),
		"":                  ErrNoSuchPath.Error(),
		"buyer":             ErrNestedPath.Error(),
		"lines":             ErrNestedPath.Error(),
		"attrs":             ErrNestedPath.Error(),
		"people.ana":        ErrNestedPath.Error(),
	} {
		require.Equal(t, want, describePath(s, name), name)
	}
}

func TestARenamedFieldGoesByEachOfItsNames(t *testing.T) {
	before := schema.New().Widen(schema.StructOf(field("top", schema.StructOf(field("w", schema.Of(schema.Int))))))
	inner := schema.Node{Members: []schema.Member{{Source: "w", Name: "width"}}, LaterNames: map[string]string{"width": "w"}}
	after := before.Evolve(before.Type(), &schema.Lineage{Row: schema.Node{
		Members: []schema.Member{{Source: "top", Name: "lid", Inner: inner}}, LaterNames: map[string]string{"lid": "top"},
	}}, nil).Widen(schema.StructOf(field("top", schema.StructOf(field("w", schema.Of(schema.Long))))))

	was, err := Resolve(before, "top.w")
	require.NoError(t, err)
	for _, name := range []string{"top.w", "lid.w", "top.width", "lid.width"} {
		require.Equal(t, "lid.width long", describePath(after, name))
		is, _ := Resolve(after, name)
		require.Equal(t, was.Describe(before), is.Describe(after), "so the index need not be built again")
	}
}

// The texts are those that DuckDB 1.5 gives for document->>'$.a.b'.
func TestMembersOfJSONText(t *testing.T) {
	const absent, doubtful = "(absent)", "(doubtful)"
	members := map[string]string{
		`"x\u00e9\n"`: "xé\n", `""`: "", `true`: "true", `null`: absent, `7`: "7", `-12`: "-12", `1.5`: "1.5", `100.0`: "100.0",
		`0.000001`: "0.000001", `123456789012345678901234567890`: "123456789012345678901234567890", `1, "b": 2`: "1",
		`-0`: doubtful, `1.50`: doubtful, `1e2`: doubtful, `0.0000001`: doubtful, `0.1234567890123456789`: doubtful,
		`{}`: doubtful, `[1]`: doubtful, `NaN`: doubtful, `1,`: doubtful, `"\ud800"`: doubtful,
	}
	documents := map[string]string{
		` {"z": [{"a": 1}], "\u0061": {"b": 3}} `: "3", `{"a": 1}`: absent, `{"a": [{"b": 1}]}`: absent, `[]`: absent,
		`"a"`: absent, `{"a": {}, "a": {"b": 1}}`: absent, `{"A": {"b": 1}}`: absent,
		``: doubtful, `plain`: doubtful, `{"a": {"b": 1}} 2`: doubtful, `{"a": {"b": 1}`: doubtful, `{"a": {"b": 1}, 1: 2}`: doubtful,
	}
	for member, want := range members {
		documents[`{"a": {"b": `+member+`}}`] = want
	}
	var r memberReader
	for document, want := range documents {
		r.read([]byte(document), []Step{{Kind: JSONMember, Name: "a"}, {Kind: JSONMember, Name: "b"}})
		got := string(r.text)
		if r.isDoubtful {
			got = doubtful
		} else if !r.isFound {
			got = absent
		}
		require.Equal(t, want, got, document)
	}
}

func TestAPathThroughAUnionNeedsNoNameForItsFirstBranch(t *testing.T) {
	text := schema.Of(schema.String)
	union := schema.StructOf(field("Person", schema.StructOf(field("email", text))), field("long", schema.Of(schema.Long)))
	s := schema.New().Widen(schema.StructOf(field("buyer", union), field("born", union)))
	s = s.Evolve(s.Type(), &schema.Lineage{Row: schema.Node{Members: []schema.Member{
		{Source: "buyer", Inner: schema.Node{Union: true, Bare: "Person"}}, {Source: "born", Inner: schema.Node{Union: true}},
	}}}, nil)
	for name, want := range map[string]string{
		"buyer.email": "buyer.Person.email string", "buyer.Person.email": "buyer.Person.email string",
		"buyer.long": "buyer.long long", "buyer": ErrNestedPath.Error(),
		"born.Person.email": "born.Person.email string", "born.email": ErrNoSuchPath.Error(),
	} {
		require.Equal(t, want, describePath(s, name), name)
	}
}
