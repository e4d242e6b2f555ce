package decode_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/frazil-io/frazil/internal/decode"
)

const maskKey = "0123456789abcdef"

func masking(actions map[string]string) decode.Options {
	return decode.Options{Mask: actions, MaskKey: maskKey, Compacted: true}
}

// hashes fills each %q with the hash of a text.
func hashes(format string, texts ...string) string {
	var sums []any
	for _, text := range texts {
		mac := hmac.New(sha256.New, []byte(maskKey))
		mac.Write([]byte(text))
		sums = append(sums, fmt.Sprintf("%x", mac.Sum(nil)))
	}
	return fmt.Sprintf(format, sums...)
}

func TestMasks(t *testing.T) {
	asMap := masking(map[string]string{"m.a": "hash", "m.b": "drop"})
	asMap.Columns = map[string]string{"m": "map"}
	play(t, []scenario{{
		name:    "any depth, letter case and type",
		options: masking(map[string]string{"Email": " Hash", "home.street": "drop", "cards.n": "hash", "whole": "hash"}),
		records: lines{
			`a => {"EMAIL":"x@y","home":{"street":"s","city":"c"},"cards":[{"n":7},{"n":null}],"whole":{"b":1,"a":2}}`,
			`b => {"home.street":"s","n":1}`,
		},
		live: lines{hashes(`{"EMAIL":%q,"cards":[{"n":%q},{}],"home":{"city":"c"},"whole":%q}`, "x@y", "7", `{"a":2,"b":1}`), `{"n":1}`},
		keys: lines{hashes("%s", "a"), hashes("%s", "b")},
	}, {
		name:    "a key's fields, in upserts and deletes",
		options: masking(map[string]string{"id": "hash", "tenant": "drop"}),
		records: lines{`{"id":1,"tenant":"t"} => {"n":1}`, `{"id":2,"tenant":"t"} => {"n":2}`, `{"tenant":"t", "id":1} => -`},
		live:    lines{hashes(`{"id":%q,"n":2}`, "2")}, deleted: lines{hashes(`{"id":%q}`, "1")}, columns: "n:long,id:string",
	}, {
		name:    "a carried value is hashed once",
		options: masking(map[string]string{"s": "hash", "gone": "drop"}),
		records: lines{row("c", 1, `"s":"a"`), row("u", 1, `"s":`+toast), row("u", 1, `"s":`+toast+`,"n":1`)},
		live:    lines{hashes(`{"id":1,"n":1,"s":%q}`, "a")},
	}, {
		name:    "a patch hashes what it sets, and only that",
		options: masking(map[string]string{"a": "hash", "d.b": "hash", "c": "drop"}),
		records: lines{document(`1`, "c", `{"_id":1,"a":"x","d":{"b":"y"}}`, "null"), patch(`1`, `{"d.b":"z","c":"w"}`, "")},
		live:    lines{hashes(`{"_id":1,"a":%q,"d":{"b":%q}}`, "x", "z")},
	}, {
		name: "a map's entries", options: asMap, records: lines{`k => {"m":{"a":"x","b":"y","c":"z"}}`},
		live: lines{hashes(`{"m":{"a":%q,"c":"z"}}`, "x")},
	}, {
		name: "fields of a map's values", options: asMap, records: lines{`k => {"m":{"home":{"b":"y","c":"z"}}}`},
		live: lines{`{"m":{"home":{"c":"z"}}}`},
	}, {
		name:    "a value that is no struct",
		options: masking(map[string]string{"a": "drop"}),
		records: lines{`k => [{"a":1,"b":2}]`, `j => "{\"a\":1}"`},
		live:    lines{`{"value":[{"b":2}]}`}, rejected: lines{"holds JSON as text"},
	}, {
		name:    "all of such a value",
		options: masking(map[string]string{"a": "drop", "value": "hash"}),
		records: lines{`k => "{}"`}, live: lines{hashes(`{"value":%q}`, "{}")},
	}, {
		name:    "a patch within a hashed document",
		options: masking(map[string]string{"d": "hash"}),
		records: lines{document(`1`, "c", `{"_id":1,"d":{"b":1}}`, "null"), patch(`1`, `{"d.b":2}`, "")},
		live:    lines{hashes(`{"_id":1,"d":%q}`, `{"b":1}`)}, rejected: lines{"if that part is masked"},
	}, {
		name:    "declared columns",
		options: masking(map[string]string{"a": "hash", "b": "drop"}),
		records: lines{`k => {"schema":{"type":"struct","fields":[{"field":"a","type":"int32","optional":true},` +
			`{"field":"b","type":"string"}]},"payload":{"a":null,"b":"x"}}`},
		live: lines{`{}`}, columns: "a:string",
	}, {
		name:     "a field inside text cannot be reached, and a reason names no inner field",
		options:  masking(map[string]string{"a.b.c": "hash"}),
		records:  lines{`k => {"a":{"b":"{\"c\":1}"}}`, `k => {"a":{"b":tru}}`},
		rejected: lines{`field "a": mask names a field within it`, "invalid JSON: expected a value at byte 10"},
	}})
}

func TestAMaskedTableGivesNoInnerNameInAReason(t *testing.T) {
	o := masking(map[string]string{"x": "hash"})
	o.MaxColumns, o.RejectConflicts = 5, true
	play(t, []scenario{{
		name: "a repeat, a conflict and too many columns", options: o,
		records: lines{
			`k => {"a":{"ana":1}}`, `k => {"b":{"ana":1,"ana":2}}`, `k => {"a":1}`,
			`k => {"c":{"ana":{"p":1,"q":1,"r":1,"s":1,"t":1,"u":1}}}`,
		},
		live:     lines{`{"a":{"ana":1}}`},
		rejected: lines{"a field appears twice", "of type struct, and would have to become string;", `the object at "c.…" is`},
	}})
}

func TestMasksThatCannotHold(t *testing.T) {
	a := map[string]string{"a.b": "hash"}
	for says, o := range map[string]decode.Options{
		"mask_key of at least 16":     {Mask: a, MaskKey: "short"},
		`"blur" is not hash or drop`:  masking(map[string]string{"a": "blur"}),
		"another mask covers it":      masking(map[string]string{"a": "drop", "a.b": "hash"}),
		`"." is masked`:               {Mask: a, MaskKey: maskKey, Columns: map[string]string{".": "string"}},
		"needs its keys":              masking(map[string]string{"_kafka_key": "drop"}),
		"order_by: a.b is masked":     {Mask: a, MaskKey: maskKey, OrderBy: "a.b"},
		`"a" is masked, whole or in`:  {Mask: a, MaskKey: maskKey, Columns: map[string]string{"a": "string"}},
		`"A.b.c" is masked, whole or`: {Mask: a, MaskKey: maskKey, Columns: map[string]string{"A.b.c": "long"}},
	} {
		if _, err := decode.New(o); err == nil || !strings.Contains(err.Error(), says) {
			t.Errorf("got %v, want %s", err, says)
		}
	}
}
