package plan

import (
	"errors"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow/decimal128"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

func TestMutualRecursionBecomesTextOnce(t *testing.T) {
	a, b := &Shape[int]{Kind: schema.Struct}, &Shape[int]{Kind: schema.Struct}
	a.Parts = []Part[int]{{Name: []byte("b"), Shape: b}, {Name: []byte("again"), Shape: b}}
	b.Parts = []Part[int]{{Name: []byte("a"), Shape: a}}
	tree, typ, err := unroll(a)
	if want := "struct<b:struct<a:string>,again:struct<a:string>>"; err != nil || typ.String() != want {
		t.Fatalf("got %s, %v; want %s", typ, err, want)
	}
	text := tree.Parts[0].Parts[0]
	if text.Conversion != JSONText || text.Parts[0].Parts[0].Conversion != nil {
		t.Error("the first recurrence, and only that, must be text")
	}
}

func TestSchemaDeeperThanTheLimitFailsEvenForNull(t *testing.T) {
	s := &Shape[int]{Kind: schema.Int}
	for range 3 {
		s = &Shape[int]{Kind: schema.List, Parts: []Part[int]{{Shape: s}}}
	}
	p, err := New("test", s, func(_ *Shape[int], dst column.Value, _ []byte, _ *Scratch) (column.Value, error) {
		return append(dst, column.Node{}), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	for limit, fits := range map[int]bool{2: false, 3: true} {
		if _, err := p.Append(nil, nil, &Scratch{MaxDepth: limit}); (err == nil) != fits {
			t.Errorf("with a limit of %d: got %v", limit, err)
		}
	}
}

func TestCloseMapKeepsKeysThatDifferInAnyPart(t *testing.T) {
	keys := []column.Value{
		{column.Decimal(decimal128.New(0, 1), 38, 0)},
		{column.Decimal(decimal128.New(1, 1), 38, 0)},
		{column.Decimal(decimal128.New(0, 1), 38, 1)},
		{{Kind: schema.Struct, Inner: 1}, {Name: []byte("a"), Kind: schema.Int}},
		{{Kind: schema.Struct, Inner: 1}, {Name: []byte("b"), Kind: schema.Int}},
	}
	v := column.Value{{Kind: schema.Map}}
	for round := range int64(2) {
		for _, key := range keys {
			v = append(append(v, key...), column.Node{Kind: schema.Long, Int: round})
		}
	}
	v, err := new(Scratch).CloseMap(v, 0)
	want := `{"0.1":1,"1":1,"18446744073709551617":1,"{\"a\":0}":1,"{\"b\":0}":1}`
	if got := string(v.AppendJSON(nil)); err != nil || got != want {
		t.Errorf("got %s, %v; want %s", got, err, want)
	}
}

func TestPathOfAnErrorStaysShort(t *testing.T) {
	err := ErrNotUTF8
	for range 60 {
		err = In([]byte(strings.Repeat("ø", 33)), err)
	}
	if text := err.Error(); !errors.Is(err, ErrNotUTF8) || len(text) > 300 || !utf8.ValidString(text) {
		t.Errorf("got %s", text)
	}
}
