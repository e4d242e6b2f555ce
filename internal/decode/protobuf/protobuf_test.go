package protobuf

import (
	"encoding/base64"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/plan/plantest"
)

const proto3 = `syntax = "proto3"; `

// planOf returns the plan of a schema's first message.
func planOf(t testing.TB, text string, imports map[string]string) *plan.Plan {
	t.Helper()
	file, err := Compile(text, imports)
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	p, _, err := file.Plan([]byte{0})
	if err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return p
}

// compiled returns a schema as protoc would compile it.
func compiled(t testing.TB, text string, imports map[string]string) protoreflect.FileDescriptor {
	t.Helper()
	sources := map[string]string{"main.proto": text}
	for path, text := range imports {
		sources[path] = text
	}
	resolver := &protocompile.SourceResolver{Accessor: protocompile.SourceAccessorFromMap(sources)}
	files, err := (&protocompile.Compiler{Resolver: protocompile.WithStandardImports(resolver)}).Compile(t.Context(), "main.proto")
	if err != nil {
		t.Fatal(err)
	}
	return files[0]
}

// encode writes pairs of a number and a value: an int as a varint, a uint32 or a
// uint64 in fixed width, and a string or a message with its length.
func encode(pairs ...any) (data []byte) {
	for i := 0; i < len(pairs); i += 2 {
		number, _ := pairs[i].(int)
		tag := func(wireType protowire.Type) []byte {
			return protowire.AppendTag(data, protowire.Number(number), wireType)
		}
		switch value := pairs[i+1].(type) {
		case int:
			data = protowire.AppendVarint(tag(protowire.VarintType), uint64(value))
		case uint32:
			data = protowire.AppendFixed32(tag(protowire.Fixed32Type), value)
		case uint64:
			data = protowire.AppendFixed64(tag(protowire.Fixed64Type), value)
		case string:
			data = protowire.AppendString(tag(protowire.BytesType), value)
		case []byte:
			data = protowire.AppendBytes(tag(protowire.BytesType), value)
		}
	}
	return data
}

func TestTypes(t *testing.T) {
	const header = proto3 + `import "google/protobuf/timestamp.proto"; import "google/protobuf/wrappers.proto";
		import "google/protobuf/struct.proto"; import "google/protobuf/duration.proto"; import "google/type/date.proto";
		import "google/type/timeofday.proto"; import "google/type/decimal.proto"; import "google/type/money.proto";
		import "confluent/type/decimal.proto"; import "options/that/nobody/registered.proto";
		message M { %s v = 1 %s; }
		enum E { A = 0; B = -1; }
		message In { int32 x = 1; repeated int32 y = 2; }
		message VariableScaleDecimal { int32 scale = 1; bytes value = 2; }
		message ConnectDefault2Entry { string key = 1; int32 value = 2; }`
	const meta = `[(confluent.field_meta) = { doc: "d", params: [{ value: "12", key: "precision" }, { value: "2", key: "scale" }] }, (other) = 1]`
	one := func(value any) []byte { return encode(1, value) }
	for _, c := range []struct {
		field, options, typ string
		data                []byte
		want, absent        string
	}{
		{"bool", "", "boolean", one(2), "true", "false"},
		{"int32", "", "int", encode(1, 5, 9, "unknown", 1, -1), "int(-1)", "int(0)"},
		{"sint32", "", "int", one(3), "int(-2)", "int(0)"},
		{"sfixed32", "", "int", one(uint32(math.MaxUint32)), "int(-1)", "int(0)"},
		{"uint32", "", "long", one(math.MaxUint32), "long(4294967295)", "long(0)"},
		{"fixed32", "", "long", one(uint32(math.MaxUint32)), "long(4294967295)", "long(0)"},
		{"int64", "", "long", one(math.MinInt64), "long(-9223372036854775808)", "long(0)"},
		{"sint64", "", "long", one(1), "long(-1)", "long(0)"},
		{"sfixed64", "", "long", one(uint64(math.MaxUint64)), "long(-1)", "long(0)"},
		{"uint64", "", "decimal(20,0)", one(-1), "decimal(20,0)(18446744073709551615)", "decimal(20,0)(0)"},
		{"fixed64", "", "decimal(20,0)", one(uint64(1 << 63)), "decimal(20,0)(9223372036854775808)", "decimal(20,0)(0)"},
		{"float", "", "float", one(math.Float32bits(1.5)), "float(1.5)", "float(0)"},
		{"double", "", "double", one(math.Float64bits(0.1)), "double(0.1)", "double(0)"},
		{"string", "", "string", one("é"), `"é"`, `""`},
		{"bytes", "", "binary", one("\xff"), "0xff", "0x"},
		{"E", "", "string", one(-1), `"B"`, `"A"`},
		{"E", "", "string", one(7), `"7"`, `"A"`},
		{"optional int32", "", "int", one(0), "int(0)", "null"},
		{"repeated int32", "", "list<int>", encode(1, 1, 1, "\x02\x03", 1, "", 1, 4), "[int(1) int(2) int(3) int(4)]", "[]"},
		{"repeated string", "", "list<string>", encode(1, "a", 1, ""), `["a" ""]`, "[]"},
		{"In", "", "struct<x:int,y:list<int>>", encode(1, encode(1, 5, 2, 1), 1, encode(2, 2)), "{x:int(5) y:[int(1) int(2)]}", "null"},
		{"repeated In", "", "list<struct<x:int,y:list<int>>>", encode(1, one(5), 1, ""), "[{x:int(5) y:[]} {x:int(0) y:[]}]", "[]"},
		{"map<int64, E>", "", "map<long,string>", encode(1, one(5), 1, "", 1, encode(2, -1, 1, 5)), `map[long(0) "A" long(5) "B"]`, "map[]"},
		{"map<string, In>", "", "map<string,struct<x:int,y:list<int>>>", one(one("k")), `map["k" {x:int(0) y:[]}]`, "map[]"},
		{"repeated ConnectDefault2Entry", "", "map<string,int>", one(encode(1, "k", 2, 1)), `map["k" int(1)]`, "map[]"},
		{"M", "", "string", one(one("")), `"{\"v\":{}}"`, "null"},
		{"map<string, M>", "", "map<string,string>", one(encode(1, "k", 2, "")), `map["k" "{\"v\":{}}"]`, "map[]"},

		{"google.protobuf.Timestamp", "", "timestamptz", one(encode(1, -62135596800, 2, 1999)), "timestamptz(0001-01-01T00:00:00.000001Z)", "null"},
		{"google.protobuf.Duration", "", "struct<seconds:long,nanos:int>", one(one(3)), "{seconds:long(3) nanos:int(0)}", "null"},
		{"google.protobuf.StringValue", "", "string", one(""), `""`, "null"},
		{"google.protobuf.UInt64Value", "", "decimal(20,0)", one(one(1)), "decimal(20,0)(1)", "null"},
		{"google.protobuf.Value", "", "string", one(encode(3, "a")), `"\"a\""`, "null"},
		{
			"google.protobuf.Struct", "", "string", one(one(encode(1, "k", 2, encode(6, encode(1, encode(4, 1), 1, one(0), 1, encode(5, "")))))),
			`"{\"k\":[true,null,{}]}"`, "null",
		},
		{"google.type.Date", "", "date", one(encode(1, 2026, 2, 1, 3, 31)), "date(2026-01-31)", "null"},
		{"google.type.Date", "", "date", one(encode(2, 5, 3, 17)), `"0000-05-17"`, "null"},
		{"google.type.TimeOfDay", "", "string", one(encode(1, 8, 2, 15, 3, 30, 4, 123456789)), `"08:15:30.123456"`, "null"},
		{"google.type.Decimal", "", "null", one(one("-2.50e-1")), "decimal(2,2)(-0.25)", "null"},
		{
			"google.type.Money", "", "struct<currency_code:string,units:long,nanos:int>", one(one("NOK")),
			`{currency_code:"NOK" units:long(0) nanos:int(0)}`, "null",
		},
		{"confluent.type.Decimal", meta, "decimal(12,2)", one(encode(1, "\x80", 3, 1)), "decimal(12,2)(-12.8)", "null"},
		{"confluent.type.Decimal", `[(confluent.field_meta).params = { key: "precision", value: "4" }]`, "decimal(4,0)", one(""), "decimal(4,0)(0)", "null"},
		{"confluent.type.Decimal", "", "null", one(encode(1, "\x19", 3, 1)), "decimal(2,1)(2.5)", "null"},
		{"VariableScaleDecimal", "", "null", one(encode(1, 1, 2, "\x19")), "decimal(2,1)(2.5)", "null"},
	} {
		p := planOf(t, fmt.Sprintf(header, c.field, c.options), nil)
		plantest.ExpectType(t, p, "struct<v:"+c.typ+">")
		plantest.Expect(t, p, c.data, "{v:"+c.want+"}")
		plantest.Expect(t, p, nil, "{v:"+c.absent+"}")
	}
}

func TestDialects(t *testing.T) {
	for _, c := range []struct {
		schema string
		data   []byte
		want   string
	}{
		{
			proto3 + `message M { oneof o { int32 a = 1; In b = 2; } message In { int32 x = 1; int32 y = 2; } }`,
			encode(2, encode(1, 1), 1, 5, 2, encode(2, 2)), "{a:null b:{x:int(0) y:int(2)}}",
		},
		{
			`message M { optional int32 a = 1 [default = 5]; repeated group G = 2 { required int32 x = 3; } }`,
			[]byte{0x13, 0x18, 7, 0x14, 0x4b, 0x53, 0x54, 0x4c}, "{a:null g:[{x:int(7)}]}",
		},
		{`edition = "2023"; message M { int32 a = 1; int32 b = 2 [features.field_presence = IMPLICIT]; }`, nil, "{a:null b:int(0)}"},
		{
			proto3 + `package p; message M { repeated .p.M.ByEntry by = 1; message ByEntry { option map_entry = true; string key = 1; int32 value = 2; } }`,
			encode(1, encode(1, "k", 2, 1)), `{by:map["k" int(1)]}`,
		},
		{proto3 + `message M { int32 foo_bar = 1; int32 fooBar = 2; }`, nil, "{foo_bar:int(0) fooBar:int(0)}"},
		{proto3 + `package google.protobuf; message Timestamp { string seconds = 1; }`, nil, `{seconds:""}`},
	} {
		plantest.Expect(t, planOf(t, c.schema, nil), c.data, c.want)
	}
}

func TestBadRecords(t *testing.T) {
	wide := ""
	for i := range 1000 {
		wide += fmt.Sprintf("int32 f%d = %d;", i, i+1)
	}
	p := planOf(t, proto3+`import "google/protobuf/timestamp.proto"; import "google/type/date.proto"; import "google/type/timeofday.proto";
		message M { string s = 1; M next = 2; repeated fixed32 run = 3; repeated Wide wide = 4;
			google.protobuf.Timestamp at = 5; google.type.Date day = 6; google.type.TimeOfDay clock = 7; }
		message Wide {`+wide+`}`, nil)
	var deep []byte
	for range 100 {
		deep = encode(2, deep)
	}
	for data, want := range map[string]string{
		string(encode(2, encode(1, "\xff"))):   `field "next.s": text that is not UTF-8`,
		string(encode(1, 5)):                   `field "s": encoded as another type`,
		string(encode(3, "abcde")):             `field "run": malformed`,
		"\x0a\xff\xff\xff\xff\x0f":             `field "s": malformed`,
		"\x00":                                 "malformed",
		"\x4b\x54":                             "malformed",
		string(deep):                           "limit of 16 levels",
		strings.Repeat("\x4b", 1000):           "limit of 16 levels",
		strings.Repeat("\x22\x00", 1000):       "more values than the limit",
		string(encode(5, encode(1, 1<<60))):    `field "at": a date or time`,
		string(encode(6, encode(2, 13))):       `field "day"`,
		string(encode(7, encode(1, 1, 2, 60))): `field "clock"`,
	} {
		plantest.Expect(t, p, []byte(data), "error: "+want)
	}
}

func TestMessageIndexes(t *testing.T) {
	file, err := Compile(proto3+`enum E { X = 0; } message A { int32 a = 1; }
		message B { map<string, int32> m = 1; enum F { Y = 0; } message C { int32 c = 1; } message D { int32 d = 1; } }`, nil)
	if err != nil {
		t.Fatal(err)
	}
	for indexes, want := range map[string]string{
		"\x00": "struct<a:int>", "\x02\x00": "struct<a:int>", "\x02\x02": "struct<m:map<string,int>>",
		"\x04\x02\x00": "struct<c:int>", "\x04\x02\x02": "struct<d:int>",
	} {
		p, rest, err := file.Plan([]byte(indexes + "rest"))
		if err != nil || string(rest) != "rest" {
			t.Fatalf("%q: got %q, %v", indexes, rest, err)
		}
		plantest.ExpectType(t, p, want)
	}
	for _, indexes := range []string{"", "\x01", "\x02", "\x02\x04", "\x02\x01", "\x04\x00\x00", "\xfe\xff\xff\xff\xff\xff\xff\xff\x7f\x00\x00"} {
		if _, _, err := file.Plan([]byte(indexes)); !errors.Is(err, errIndexes) {
			t.Errorf("%q: got %v", indexes, err)
		}
	}
}

func TestImports(t *testing.T) {
	imports := map[string]string{"shop/money.proto": proto3 + `package shop; message Money { int64 cents = 1; }`}
	order := proto3 + `package shop.orders; import "shop/money.proto"; message Order { Money total = 1; }`
	plantest.ExpectType(t, planOf(t, order, imports), "struct<total:struct<cents:long>>")
	plantest.ExpectType(t, planOf(t, proto3+`import public "shop/money.proto";`, imports), "struct<cents:long>")
}

func TestBadSchemas(t *testing.T) {
	doubling, chain := proto3, proto3
	for i := range 60 {
		doubling += fmt.Sprintf("message M%d { M%d a = 1; M%[2]d b = 2; }", i, i+1)
	}
	for i := range 2000 {
		chain += fmt.Sprintf("message M%d { M%d a = 1; }", i, i+1)
	}
	for text, want := range map[string]string{
		"message {":                                             "syntax error",
		proto3 + "message M { Money m = 1; }":                   `field "m": the type Money is in neither`,
		proto3 + `import "loop.proto";`:                         "imports itself",
		doubling + "message M60 {}":                             "more than 200000 parts",
		chain + "message M2000 {}":                              "1000 levels",
		"option (a) = " + strings.Repeat("{ a: /* } */ ", 1000): "limit of 100 levels",
	} {
		file, err := Compile(text, map[string]string{"loop.proto": `import "loop.proto";`})
		if err == nil {
			_, _, err = file.Plan([]byte{0})
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.60s: got %v, want %s", text, err, want)
		}
	}
}

func TestDescriptors(t *testing.T) {
	decimal, _ := confluentFiles.ReadFile("confluent/type/decimal.proto")
	file := protodesc.ToFileDescriptorProto(compiled(t, proto3+`package shop; import "confluent/meta.proto"; import "confluent/type/decimal.proto";
		message Order { confluent.type.Decimal price = 1 [(confluent.field_meta).params = { key: "precision", value: "9" }]; }`,
		map[string]string{
			"confluent/type/decimal.proto": string(decimal),
			"confluent/meta.proto": proto3 + `package confluent; import "google/protobuf/descriptor.proto";
				message Meta { map<string, string> params = 2; } extend google.protobuf.FieldOptions { Meta field_meta = 1088; }`,
		}))
	const want = "struct<price:decimal(9,0)>"

	alone, _ := proto.Marshal(file)
	plantest.ExpectType(t, planOf(t, base64.StdEncoding.EncodeToString(alone), nil), want)

	set, _ := proto.Marshal(&descriptorpb.FileDescriptorSet{File: []*descriptorpb.FileDescriptorProto{file}})
	path := filepath.Join(t.TempDir(), "shop.binpb")
	if err := os.WriteFile(path, set, 0o600); err != nil {
		t.Fatal(err)
	}
	p, err := FromDescriptorFile(path, "shop.Order")
	if err != nil {
		t.Fatal(err)
	}
	plantest.ExpectType(t, p, want)

	for want, args := range map[string][2]string{
		"with its package": {path, "Order"}, "no such file": {path + "x", "shop.Order"}, "not a descriptor set": {"confluent/meta.proto", "M"},
	} {
		if _, err := FromDescriptorFile(args[0], args[1]); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%v: got %v, want %s", args, err, want)
		}
	}
}
