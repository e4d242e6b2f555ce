package decode_test

import (
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/schema"
)

// batchLengths feeds the records, and returns how many each call of Decode consumed.
func (m *model) batchLengths(records []column.Record, previous decode.Previous) (lengths []int) {
	m.t.Helper()
	for len(records) > 0 {
		result, err := m.decoder.Decode(m.t.Context(), m.state, records, previous)
		if err != nil {
			m.t.Fatal(err)
		}
		n := m.apply(result)
		lengths = append(lengths, n)
		records = records[n:]
		if n == 0 {
			break
		}
	}
	return lengths
}

func TestWhereBatchesEnd(t *testing.T) {
	stale := row("u", 1, `"s":`+toast)
	for name, c := range map[string]struct {
		records []string
		want    []int
	}{
		"not at new fields":              {lines{`{"a":{"b":1}}`, `bad`, `{"a":{"c":1},"d":[]}`}, []int{3}},
		"before a rewrite":               {lines{`{"a":1}`, `{"a":2}`, `{"a":0.5}`, `{"b":1}`, `{"a":"x"}`}, []int{2, 2, 1}},
		"before it even after a reject":  {lines{`{"a":1}`, `{"a":0.5}`, `bad`, `{"a":"x"}`}, []int{1, 2, 1}},
		"after a truncate":               {lines{row("c", 1, `"n":1`), event(null, "t", "null", "null"), row("c", 1, `"n":1`)}, []int{2, 1}},
		"before a previous row is asked": {lines{row("c", 1, `"s":"a"`), stale}, []int{1, 0}},
	} {
		if got := newModel(t, decode.Options{}).batchLengths(records(c.records...), nil); !slices.Equal(got, c.want) {
			t.Errorf("%s: batches of %v, want %v", name, got, c.want)
		}
	}
}

func TestPreviousRowsAreReadOnce(t *testing.T) {
	m := newModel(t, decode.Options{})
	m.feed(records(row("c", 1, `"s":"a","t":"b","u":"c"`), row("c", 2, `"s":"d","t":"e"`)))
	got := m.batchLengths(records(
		row("u", 2, `"s":"new","t":"e"`), row("u", 1, `"s":`+toast), row("u", 2, `"s":`+toast+`,"t":`+toast), row("u", 1, `"s":`+toast),
	), m.previous)
	if want := [][]string{{"s", "t"}}; !slices.Equal(got, []int{4}) || !reflect.DeepEqual(m.lookups, want) {
		t.Errorf("batches of %v and lookups of %q, want one of each, for %q", got, m.lookups, want)
	}
	scenario{live: lines{`{"id":2,"s":"new","t":"e"}`, `{"id":1,"s":"a"}`}}.check(t, m)

	broken := errors.New("disk")
	_, err := m.decoder.Decode(t.Context(), m.state, records(row("u", 1, `"s":`+toast)),
		func([][]byte, []string) ([]column.Value, error) { return nil, broken })
	if !errors.Is(err, broken) {
		t.Errorf("got %v, want the error of previous", err)
	}
}

func TestTheTableSaysWhichPartitionWon(t *testing.T) {
	m := newModel(t, decode.Options{})
	moved := records(row("c", 1, `"s":"a"`), row("u", 1, `"s":`+toast))
	moved[1].Partition = 1
	if got := m.batchLengths(moved, m.previous); !slices.Equal(got, []int{1, 1}) {
		t.Errorf("batches of %v, want a new one for the second partition", got)
	}
}

func TestCarriedValuesBoundABatch(t *testing.T) {
	m := newModel(t, decode.Options{})
	m.feed(records(row("c", 1, `"s":"`+strings.Repeat("x", 12<<20)+`"`)))
	result, err := m.decoder.Decode(t.Context(), m.state, records(slices.Repeat(lines{row("u", 1, `"s":`+toast)}, 1000)...), m.previous)
	if n := len(result.Batch.Ops); err != nil || n == 0 || n > 10 {
		t.Errorf("a batch of %d rows of 12 MiB, %v", n, err)
	}
}

func TestPauseOnError(t *testing.T) {
	m := newModel(t, decode.Options{PauseOnError: true})
	batch := records(`{"a":1}`, `{"b":`, `{"a":2}`)
	batch[1].Partition, batch[1].Offset = 3, 41
	result, err := m.decoder.Decode(t.Context(), m.state, batch, nil)
	if err != nil || len(result.Batch.Ops) != 1 {
		t.Fatalf("a batch of %d, %v; want the good record alone", len(result.Batch.Ops), err)
	}
	_, err = m.decoder.Decode(t.Context(), result.State, batch[1:], nil)
	if e, ok := errors.AsType[*decode.RejectError](err); !ok || !strings.HasPrefix(e.Error(), "partition 3, offset 41: invalid JSON") {
		t.Errorf("got %v, want the bad record's place and reason", err)
	}
}

func TestARejectKeepsItsBytesAndChangesNoState(t *testing.T) {
	m := newModel(t, compacted)
	before := m.state
	m.feed(records(`{"a":1}`, "{\"id\":1} => \xff"))
	if m.state != before {
		t.Errorf("the state became %+v", m.state)
	}
	first, second := m.row(m.log[0]), m.row(m.log[1])
	if first.Field("key") != nil || string(second.Field("key")[0].Bytes) != `{"id":1}` || string(second.Field("value")[0].Bytes) != "\xff" {
		t.Errorf("the rejects are %s and %s", first.AppendJSON(nil), second.AppendJSON(nil))
	}
}

func TestKeyColumnsAreMarked(t *testing.T) {
	m := newModel(t, decode.Options{})
	m.feed(records(`{"id":1,"n":1}`, `{"id":1} => {"id":1}`))
	if fields := m.state.Schema.Fields; !fields[0].Key || fields[1].Key {
		t.Errorf("the columns are %+v, want id alone marked", fields)
	}
}

func TestNewNamesTheWrongSetting(t *testing.T) {
	for want, o := range map[string]decode.Options{
		"mode: ":             {Mode: "upsert"},
		"key: an append":     {Mode: schema.Append, Key: lines{"id"}},
		"key: a column is":   {Key: lines{"a", "b", "a"}},
		"order_by: ":         {Mode: schema.Append, OrderBy: "at"},
		"format: ":           {Settings: serde.Settings{Format: "xml"}},
		"message: ":          {Settings: serde.Settings{Message: "shop.Order"}},
		"descriptor_file: ":  {Settings: serde.Settings{DescriptorFile: t.TempDir() + "/missing", Message: "shop.Order"}},
		`columns: "a": "in"`: {Columns: map[string]string{"a": "in"}},
		"max_depth: ":        {MaxDepth: -1},
	} {
		if _, err := decode.New(o); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("got %v, want an error that starts with %s", err, want)
		}
	}
}

func TestCheckNamesTheChangedSetting(t *testing.T) {
	type columns = map[string]string
	overrides := columns{"l.at": "timestamp(millis)"}
	m := newModel(t, decode.Options{Compacted: true, Columns: overrides})
	m.feed(records(`{"id":1} => {"n":1,"l":[{"at":0}]}`))
	for _, c := range []struct {
		options decode.Options
		want    string
	}{
		{decode.Options{Columns: columns{"l.at": "Timestamp( millis )", "n": "long", "later": "date"}, Mode: schema.Keyed}, ""},
		{decode.Options{Columns: overrides, Mode: schema.Append}, "mode: it is append, but the table was built as keyed"},
		{decode.Options{Columns: overrides, Key: lines{"n"}}, `key: it is ["n"], but was not set`},
		{decode.Options{Columns: overrides, OrderBy: "n"}, "order_by: it is n, but was not set"},
		{decode.Options{}, `columns: field "l.at": its type was set to timestamp(millis) when the table was built, and is not set now`},
		{decode.Options{Columns: columns{"l.at": "timestamp(micros)"}}, "and is now set to timestamp(micros)"},
		{decode.Options{Columns: columns{"l.at": "timestamp(millis)", "n": "string"}}, `field "n": it is stored as long`},
	} {
		err := newModel(t, c.options).decoder.Check(m.state)
		if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%+v: got %v, want %q", c.options, err, c.want)
		}
	}
}
