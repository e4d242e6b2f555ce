package decode_test

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// valueOf returns the value in a line that records reads.
func valueOf(line string) string { return string(records(line)[0].Value) }

func TestExplode(t *testing.T) {
	items := decode.Options{Explode: "items"}
	events := valueOf(row("c", 1, `"n":1`)) + "," + valueOf(row("c", 2, `"n":2`)) + "," +
		valueOf(event(null, "d", `{"id":1,"n":1}`, "null"))
	play(t, []scenario{{
		name:    "the whole value",
		options: decode.Options{Explode: "."},
		records: lines{`[{"a":1},{"a":2.5}]`, `[]`, `null`, `{"a":3}`, "[4,null]\n[{\"a\":5}]"},
		live:    lines{`{"a":1}`, `{"a":2.5}`, `{"a":3}`, `{"value":4}`, `{}`, `{"a":5}`},
	}, {
		name:    "the other fields are beside each element's",
		options: decode.Options{Explode: "order.items"},
		records: lines{
			`{"at":1,"order":{"items":[{"sku":"a"},{"sku":"b"}],"no":7}}`, `{"order":{"items":[{"sku":"c"}]}}`,
			`{"order.items":[{"sku":"d"}],"orders":1}`,
		},
		live: lines{
			`{"at":1,"order":{"no":7},"sku":"a"}`, `{"at":1,"order":{"no":7},"sku":"b"}`, `{"sku":"c"}`,
			`{"orders":1,"sku":"d"}`,
		},
	}, {
		name: "a name in both is the element's", options: items,
		records: lines{
			`{"id":1,"items":[{"sku":"a"},{"id":10}]}`, `{"id":2,"items":[{"id":20,"_parent_id":3}]}`,
			`{"_parent_id":3,"id":2,"items":[{"id":20}]}`, `{"_parent_id":4,"items":[{"id":40}]}`,
		},
		live:     lines{`{"_parent_id":1,"sku":"a"}`, `{"_parent_id":1,"id":10}`, `{"_parent_id":4,"id":40}`},
		rejected: lines{`field "_parent_id": explode needs this name`, `explode needs this name`},
	}, {
		name: "elements that are not objects", options: items,
		records: lines{`{"value":true,"items":[1,null]}`, `{"items":2}`},
		live:    lines{`{"_parent_value":true,"value":1}`, `{"_parent_value":true}`, `{"value":2}`},
	}, {
		name: "no list, or an empty one", options: items,
		records: lines{
			`{"n":1,"items":[]}`, `{"n":2,"items":null}`, `{"n":3}`, `{"n":4,"items":{"a":1}}`, `7`, `[{"items":[1]}]`,
		},
		live:     lines{`{"n":3}`, `{"a":1,"n":4}`, `{"value":7}`},
		rejected: lines{"leads through a list"},
	}, {
		name:    "a schema gives the types",
		options: decode.Options{Explode: "l"},
		records: lines{strings.Replace(wrapperOfN, "%s", `{"n":1,"l":[0.5,1]}`, 1)},
		live:    lines{`{"n":1,"note":"none","value":0.5}`, `{"n":1,"note":"none","value":1}`},
		columns: "value:float,n:int,note:string",
	}, {
		name:    "key takes columns of both, and a tombstone deletes by the record's key",
		options: decode.Options{Explode: "items", Key: lines{"order", "line"}},
		records: lines{
			`{"order":1,"items":[{"line":1,"n":1},{"line":2,"n":1}]}`, `{"order":1,"items":[{"line":2,"n":2},{"n":2}]}`,
			`{"order":1,"items":[{"line":2,"n":3}]}`, `{"order":1,"line":1} => -`, `{"order":1} => -`,
		},
		live:     lines{`{"line":2,"n":3,"order":1}`},
		rejected: lines{`row 2 of the record: field "line"`, "a delete cannot be placed"},
	}, {
		name:    "elements that are change events",
		options: decode.Options{Explode: "items", Key: lines{"id"}},
		records: lines{`{"batch":1,"items":[` + events + `]}`},
		live:    lines{`{"id":2,"n":2}`},
	}, {
		name:    "and are so under a named envelope",
		options: decode.Options{Explode: "items", Key: lines{"id"}, Envelope: "debezium"},
		records: lines{`{"batch":1,"items":[` + events + `]}`},
		live:    lines{`{"id":2,"n":2}`},
	}, {
		name:    "a batch that is read as events anyway",
		options: decode.Options{Explode: "Records"},
		records: lines{`{"Records":[{"eventID":"1","eventName":"INSERT","eventSource":"aws:dynamodb","dynamodb":` +
			`{"Keys":{"id":{"S":"a"}},"NewImage":{"id":{"S":"a"}},"SequenceNumber":"1"}}]}`},
		live: lines{`{"id":"a"}`},
	}, {
		name: "a flattened delete is not passed over", options: items,
		records:  lines{`{"id":1} => {"id":1,"items":null,"__deleted":"true"}`},
		rejected: lines{"leads into a change event"},
	}, {
		name:     "a list within a change event",
		options:  decode.Options{Explode: "after.items"},
		records:  lines{row("c", 1, `"items":[{"a":1}]`)},
		rejected: lines{"leads into a change event"},
	}, {
		name: "type overrides name fields as the record or the row does",
		options: decode.Options{Explode: "items", Columns: map[string]string{
			"items.at": "date", "at": "timestamp(millis)", "n": "int",
		}},
		records: lines{`{"at":1,"items":[{"at":1,"n":"2"}]}`},
		live:    lines{`{"_parent_at":"1970-01-01T00:00:00.001000","at":"1970-01-02","n":2}`},
	}})
}

func TestNotationsOfExplode(t *testing.T) {
	for variants, record := range map[string]string{
		". $ $[*] .[] [] $.[*]":                             `[{"n":1}]`,
		"a.b $.a.b .a.b a.b[] a.b[*] $.a.b[*] .a.b[] a.b[]": `{"a":{"b":[{"n":1}]}}`,
	} {
		for written := range strings.FieldsSeq(variants) {
			m := newModel(t, decode.Options{Explode: " " + written})
			m.feed(records(record))
			scenario{live: lines{`{"n":1}`}}.check(t, m)
		}
	}
	for want, o := range map[string]decode.Options{
		`explode: "a[].b" is not`: {Explode: "a[].b"},
		`explode: "$..a" is not`:  {Explode: "$..a"},
		`explode: "a[0]" is not`:  {Explode: "a[0]"},
		`columns: "a": its elem`:  {Explode: "a", Columns: map[string]string{"a": "list<int>"}},
		`mask: it covers "a.b"`:   {Explode: "a.b", Mask: map[string]string{"a": "hash"}, MaskKey: maskKey},
		`columns: "n" is masked, `: {
			Explode: "a", Mask: map[string]string{"n": "hash"}, MaskKey: maskKey,
			Columns: map[string]string{"a.n": "int"},
		},
	} {
		if _, err := decode.New(o); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want an error that starts with %s", err, want)
		}
	}
}

func TestExplodeWarnsOfAnAbsentList(t *testing.T) {
	m := newModel(t, decode.Options{Explode: "itmes"})
	m.feed(records(`{"items":[1]}`))
	got := m.decoder.Warnings(m.state)
	if len(got) != 1 || !strings.Contains(got[0], "check its spelling") {
		t.Errorf("the warnings are %q", got)
	}
}

func TestMasksCoverExplodedRows(t *testing.T) {
	m := newModel(t, decode.Options{Explode: "o.Items", MaskKey: maskKey, Mask: map[string]string{
		"email": "hash", "o.items.card": "drop", "o.items.who.name": "hash", "who.born": "drop", "o.note": "hash",
	}})
	m.feed(records(`{"email":"secret","who":{"born":"secret"},"o":{"note":"secret","Items":[` +
		`{"email":"secret","card":"secret","o":1,"who":{"name":"secret","born":"secret"},` +
		`"sku":"open"},[{"card":"secret"}]]}}`))
	got := m.outcome()
	all := strings.Join(got.live, "\n")
	if len(got.live) != 2 || strings.Contains(all, "secret") || !strings.Contains(all, `"sku":"open"`) ||
		!strings.Contains(all, `"_parent_email":"`) {
		t.Errorf("the rows are %s, and the rejects %q", all, got.reasons)
	}
}

func TestExplodeMetersWhatItRepeats(t *testing.T) {
	record := func(elements int) string {
		return `{"text":"` + strings.Repeat("x", 100<<10) + `","l":[` + strings.Repeat("1,", elements-1) + `1]}`
	}
	m := newModel(t, decode.Options{Explode: "l", Memory: memory.NewPool(32 << 20)})
	m.feed(records(record(10), record(100_000)))
	got := m.outcome()
	if len(got.live) != 10 || len(got.reasons) != 1 || !strings.Contains(got.reasons[0], "memory_limit") {
		t.Errorf("%d rows, and the rejects %q", len(got.live), got.reasons)
	}
}

func TestAChangedShapeNeedsARebuild(t *testing.T) {
	type columns = map[string]string
	record := `{"l":[{"s":"1"}],"p":` + strconv.Quote(`{"a":1}`) + `}`
	for _, c := range []struct {
		built, now decode.Options
		want       string
	}{
		{decode.Options{Explode: "l"}, decode.Options{Explode: "$.l[*]", KeepLastRepeated: true}, ""},
		{decode.Options{Explode: "l"}, decode.Options{}, "explode: it is not set, but was l"},
		{decode.Options{}, decode.Options{Explode: "l"}, "explode: it is l, but was not set"},
		{decode.Options{}, decode.Options{Columns: columns{".": "json"}}, `columns: it has {".": json} for`},
		{
			decode.Options{Explode: "l", Columns: columns{"l": "json"}}, decode.Options{Explode: "l"},
			"columns: it has nothing for",
		},
		{
			decode.Options{}, decode.Options{Columns: columns{"p": "json"}},
			"it is stored as string, and its type is now set to json",
		},
		{decode.Options{Columns: columns{"p": "json"}}, decode.Options{}, "its type was set to json"},
	} {
		m := newModel(t, c.built)
		m.feed(records(record))
		err := newModel(t, c.now).decoder.Check(m.state)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.now, err, c.want)
		}
	}
}

func TestARecordsFieldNeverTakesTheColumnOfAnElements(t *testing.T) {
	withID, without := `{"id":1,"items":[{"id":70}]}`, `{"id":70,"items":[{"q":2}]}`
	m := newModel(t, decode.Options{Explode: "items"})
	m.feed(records(withID, without))
	require.Equal(t, lines{`{"_parent_id":1,"id":70}`, `{"_parent_id":70,"q":2}`}, m.outcome().live)
	require.Empty(t, m.decoder.Warnings(m.state))

	m = newModel(t, decode.Options{Explode: "items"})
	m.feed(records(without, withID))
	require.Contains(t, strings.Join(m.decoder.Warnings(m.state), ""), "may hold the record's value")
}
