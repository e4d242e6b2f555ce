// Package plantest holds what the tests of every format ask of a plan.
package plantest

import (
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// MaxDepth is the limit on nesting that Read sets.
const MaxDepth = 16

// Read decodes data after another value, and fails the test if that value is
// disturbed or if the result breaks an invariant of column.Value.
func Read(t testing.TB, p *plan.Plan, data []byte) (column.Value, error) {
	t.Helper()
	v, err := p.Append(column.Value{column.Text([]byte("before"))}, data, &plan.Scratch{MaxDepth: MaxDepth})
	if string(v[0].Bytes) != "before" || v[0].Name != nil {
		t.Fatalf("the value before became %+v", v[0])
	}
	if err != nil {
		return nil, err
	}
	check(t, v[1:], 1)
	return v[1:], nil
}

func check(t testing.TB, v column.Value, depth int) {
	t.Helper()
	n, parts := &v[0], slices.Collect(v.Parts())
	switch {
	case int(n.Inner) != len(v)-1, !n.Kind.Nested() && n.Inner > 0:
		t.Fatalf("a %s of %d nodes says that it holds %d", n.Kind, len(v), n.Inner)
	case n.Kind.Nested() && depth > MaxDepth:
		t.Fatalf("a %s at depth %d", n.Kind, depth)
	case n.Kind == schema.String && !utf8.Valid(n.Bytes):
		t.Fatalf("the string %q is not UTF-8", n.Bytes)
	case n.Kind == schema.Decimal && (n.Precision < max(n.Scale, 1) || !n.Unscaled().FitsInPrecision(int32(n.Precision))):
		t.Fatalf("the decimal %+v does not fit its type", *n)
	case n.Kind == schema.Map && len(parts)%2 == 1:
		t.Fatal("a map with a key and no value")
	}
	for i, part := range parts {
		if n.Kind == schema.Map && i%2 == 0 && part[0].Kind == schema.Null {
			t.Fatal("a map with a null key")
		}
		check(t, part, depth+1)
	}
}

// Expect fails the test unless data reads as want, which is formatted as by Show. A want that starts with "error: "
// goes on with a part of the error's text.
func Expect(t testing.TB, p *plan.Plan, data []byte, want string) {
	t.Helper()
	v, err := Read(t, p, data)
	part, wantError := strings.CutPrefix(want, "error: ")
	switch {
	case err != nil && (!wantError || !strings.Contains(err.Error(), part)):
		t.Errorf("reading %q\n got error: %v\nwant %s", data, err, want)
	case err == nil && Show(v) != want:
		t.Errorf("reading %q\n got %s\nwant %s", data, Show(v), want)
	}
}

// ExpectType fails the test unless the plan's type is formatted as want.
func ExpectType(t testing.TB, p *plan.Plan, want string) {
	t.Helper()
	if got := p.Type.String(); got != want {
		t.Errorf("type\n got %s\nwant %s", got, want)
	}
}

// ExpectNoAllocations fails the test if reading data allocates once the scratch has grown.
func ExpectNoAllocations(t testing.TB, p *plan.Plan, data []byte) {
	t.Helper()
	read := reuse(t, p, data)
	if n := testing.AllocsPerRun(10, read); n > 0 {
		t.Errorf("%v allocations a record", n)
	}
}

// Benchmark reads data over and over.
func Benchmark(b *testing.B, p *plan.Plan, data []byte) {
	b.Helper()
	b.ReportAllocs()
	read := reuse(b, p, data)
	for b.Loop() {
		read()
	}
}

func reuse(t testing.TB, p *plan.Plan, data []byte) func() {
	var (
		v       column.Value
		scratch plan.Scratch
		err     error
	)
	return func() {
		scratch.Bytes = scratch.Bytes[:0]
		if v, err = p.Append(v[:0], data, &scratch); err != nil {
			t.Fatal(err)
		}
	}
}

// Show formats a value with its types: {id:int(1) tags:["a" null] by:map["a" long(2)]}.
func Show(v column.Value) string {
	n := &v[0]
	var parts []string
	for part := range v.Parts() {
		if n.Kind == schema.Struct {
			parts = append(parts, string(part[0].Name)+":"+Show(part))
		} else {
			parts = append(parts, Show(part))
		}
	}
	inner := strings.Join(parts, " ")
	switch n.Kind {
	case schema.Struct:
		return "{" + inner + "}"
	case schema.List:
		return "[" + inner + "]"
	case schema.Map:
		return "map[" + inner + "]"
	case schema.Null, schema.Bool:
		return string(v.AppendJSON(nil))
	case schema.String:
		return strconv.Quote(string(n.Bytes))
	case schema.Binary:
		return "0x" + hex.EncodeToString(n.Bytes)
	default:
		t := schema.Type{Kind: n.Kind, Precision: n.Precision, Scale: n.Scale}
		return t.String() + "(" + string(v.AppendText(nil)) + ")"
	}
}
