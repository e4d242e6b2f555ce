package decode_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/decode"
)

const repeatedAdvice = "appears twice in one object, with different values: set on_repeated_field: last"

func TestRepeatedFields(t *testing.T) {
	twoOps := strings.Replace(row("c", 1, `"n":2`), `"op":"c"`, `"op":"d","op":"c"`, 1)
	play(t, []scenario{{
		name: "values that agree are one field",
		records: lines{
			`{"a":1,"b":"x","a":1.0,"a":10e-1,"b":"\u0078"}`,
			`{"o":{"p":1,"q":[{"r":null,"r":null}]},"a":2,"o":{"q":[{"r":null}],"p":1}}`,
			"{\"a\":3}\n{\"a\":4,\"a\":4}", fmt.Sprintf(wrapperOfN, `{"n":5,"note":null,"n":5}`),
		},
		live: lines{`{"a":1,"b":"x"}`, `{"a":2,"o":{"p":1,"q":[{}]}}`, `{"a":3}`, `{"a":4}`, `{"n":5}`},
	}, {
		name: "others are a reject",
		records: lines{
			`{"a":1,"a":"1"}`, `{"a":null,"a":1}`, `{"a":1,"a":2,"a":1}`, `{"l":[{"a":[1,2],"a":[2,1]}]}`,
			`{"a":0.1,"a":0.10000000000000001}`, `{"l":[[],{"a":1,"a":2}]}`,
		},
		rejected: slices.Repeat(lines{`field "a" ` + repeatedAdvice}, 6),
	}, {
		name:     "also within a column of text",
		records:  lines{`{"s":""}`, `{"s":{"a":1,"a":1}}`, `{"s":{"a":1,"a":2}}`},
		live:     lines{`{"s":""}`, `{"s":"{\"a\":1}"}`},
		rejected: lines{repeatedAdvice},
	}, {
		name:    "last keeps the last, before a key or a type override reads it",
		options: decode.Options{KeepLastRepeated: true, Key: lines{"id"}, Columns: map[string]string{"n": "int"}},
		records: lines{`{"id":1,"n":"x","o":{"a":1},"id":2,"n":3,"o":{"b":1,"b":null,"c":2}}`},
		live:    lines{`{"id":2,"n":3,"o":{"c":2}}`},
		keys:    lines{`{"id":2}`},
	}, {
		name:    "a sum counts it once",
		options: decode.Options{Key: lines{"k"}, Aggregate: map[string]string{"n": "sum"}},
		records: lines{
			`{"k":{"a":1},"n":1,"n":1}`, `{"k":{"a":1,"a":1},"n":2,"n":2}`, `{"k":{"a":1},"k":{"a":2},"n":4}`,
		},
		live:     lines{`{"k":{"a":1},"n":3}`},
		rejected: lines{repeatedAdvice},
	}, {
		name:    "an envelope does not choose between them",
		options: decode.Options{Key: lines{"id"}},
		records: lines{
			row("c", 1, `"n":1,"n":1`), twoOps, event(null, "d", `{"id":1,"id":2}`, "null"),
			strings.Replace(row("c", 2, `"n":2`), `"op":"c"`, `"op":"c","op":"c"`, 1),
		},
		live:     lines{`{"id":1,"n":1}`, `{"id":2,"n":2}`},
		rejected: lines{`field "op" ` + repeatedAdvice, `field "id" ` + repeatedAdvice},
	}, {
		name:     "nor does it under the record's key",
		records:  lines{twoOps},
		rejected: lines{`field "op" ` + repeatedAdvice},
	}, {
		name:     "nor does explode",
		options:  decode.Options{Explode: "l"},
		records:  lines{`{"l":[{"a":1}],"l":[{"a":1}]}`, `{"l":[],"l":[{"a":2}]}`},
		live:     lines{`{"a":1}`},
		rejected: lines{`field "l" ` + repeatedAdvice},
	}, {
		name:    "a map keeps its last value, as in every format",
		options: decode.Options{Columns: map[string]string{"m": "map"}},
		records: lines{`{"m":{"a":1,"a":2}}`, `{"m":{"a":1,"a":3},"b":1,"b":1}`},
		live:    lines{`{"m":{"a":2}}`, `{"b":1,"m":{"a":3}}`},
	}})
}

func TestAMaskSeesOneOfARepeatedField(t *testing.T) {
	m := newModel(t, decode.Options{Mask: map[string]string{"o": "hash"}, MaskKey: maskKey})
	m.feed(records(`{"o":{"a":1}}`, `{"o":{"a":1,"a":1.0},"o":{"a":1}}`, `{"m":{"secret":1,"secret":2}}`))
	got := m.outcome()
	if len(got.live) != 2 || got.live[0] != got.live[1] {
		t.Errorf("the rows are %q, want one hash twice", got.live)
	}
	if len(got.reasons) != 1 || !strings.Contains(got.reasons[0], repeatedAdvice) ||
		strings.Contains(got.reasons[0], "secret") {
		t.Errorf("the reasons are %q, want the advice and no name", got.reasons)
	}
}

// Work that is quadratic in this record would outlast the test's deadline.
func TestManyRepeatsOfALongValue(t *testing.T) {
	long := `"a":1.` + strings.Repeat("0", 1<<20)
	m := newModel(t, decode.Options{})
	m.feed(records("{" + long + strings.Repeat(`,"a":1,"b":2`, 100_000) + "}"))
	scenario{live: lines{`{"a":1,"b":2}`}}.check(t, m)
}
