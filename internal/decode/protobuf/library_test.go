package protobuf

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/plan/plantest"
	"github.com/frazil-io/frazil/internal/schema"
)

const everyType = `edition = "2023";
	message All {
		In in = 1; repeated In list = 2; map<sint32, In> by = 3; map<string, uint64> counts = 4;
		oneof choice { In a = 5; string b = 6; E c = 7; }
		In group = 8 [features.message_encoding = DELIMITED];
		repeated sint64 run = 9; repeated float floats = 10; repeated E enums = 11;
	}
	message In {
		option deprecated = true;
		int32 a = 1 [features.field_presence = IMPLICIT]; uint32 b = 2; bool c = 3; bytes d = 4 [features.field_presence = IMPLICIT];
		double e = 5; fixed32 f = 6; sfixed32 g = 7; fixed64 h = 8; sfixed64 i = 9; repeated int64 j = 10;
	}
	enum E { X = 0; Y = 1; }`

var everyValue = func() []byte {
	in := encode(1, -1, 2, 3, 3, 1, 4, "d", 5, uint64(1), 6, uint32(2), 7, uint32(3), 8, uint64(4), 9, uint64(5), 10, "\x01\x02")
	return append(encode(1, in, 2, in, 1, encode(2, 9), 3, encode(1, 3, 2, in), 3, encode(1, 3), 4, encode(1, "k", 2, -1),
		5, in, 6, "b", 7, 1, 9, 3, 9, "\x05", 10, "abcd", 11, "\x00\x09", 99, 1), 0x43, 0x08, 1, 0x44)
}()

// FuzzRecord reads the same bytes with dynamicpb.
func FuzzRecord(f *testing.F) {
	f.Add(everyValue)
	p, descriptor := planOf(f, everyType, nil), compiled(f, everyType, nil).Messages().Get(0)
	f.Fuzz(func(t *testing.T, data []byte) {
		got, err := plantest.Read(t, p, data)
		if errors.Is(err, errWireType) || err != nil && strings.Contains(err.Error(), "max_depth") {
			return // The library drops a field of the wrong type, and nests deeper.
		}
		want := dynamicpb.NewMessage(descriptor)
		if proto.Unmarshal(data, want) != nil {
			return // It also checks the values that later ones replace.
		}
		if err != nil {
			t.Fatalf("got %v, but the library has %v", err, want)
		}
		if !sameMessage(got, want) {
			t.Errorf("got %s, but the library has %v", plantest.Show(got), want)
		}
	})
}

func sameMessage(v column.Value, want protoreflect.Message) bool {
	fields := want.Descriptor().Fields()
	for i := range fields.Len() {
		fd := fields.Get(i)
		got := v.Field(string(fd.Name()))
		if absent := fd.HasPresence() && !want.Has(fd); absent != (got[0].Kind == schema.Null) || !absent && !same(got, fd, want.Get(fd)) {
			return false
		}
	}
	return true
}

func same(v column.Value, fd protoreflect.FieldDescriptor, want protoreflect.Value) bool {
	n, parts := &v[0], slices.Collect(v.Parts())
	switch want := want.Interface().(type) {
	case protoreflect.Message:
		return sameMessage(v, want)
	case protoreflect.List:
		ok := len(parts) == want.Len()
		for i := 0; ok && i < len(parts); i++ {
			ok = same(parts[i], fd, want.Get(i))
		}
		return ok
	case protoreflect.Map:
		found := 0
		for key, value := range want.Range {
			for entry := range slices.Chunk(parts, 2) {
				if same(entry[0], fd.MapKey(), key.Value()) && same(entry[1], fd.MapValue(), value) {
					found++
				}
			}
		}
		return found == want.Len() && len(parts) == 2*found
	case protoreflect.EnumNumber:
		if named := fd.Enum().Values().ByNumber(want); named != nil {
			return string(n.Bytes) == string(named.Name())
		}
		return string(n.Bytes) == fmt.Sprint(want)
	case float32:
		return same(v, fd, protoreflect.ValueOfFloat64(float64(want)))
	case float64:
		return n.Float() == want || math.IsNaN(n.Float()) && math.IsNaN(want)
	case []byte:
		return bytes.Equal(n.Bytes, want)
	default:
		return string(v.AppendText(nil)) == fmt.Sprint(want)
	}
}

// FuzzSchema asks only that any schema and any record give an error or a valid value.
func FuzzSchema(f *testing.F) {
	f.Add(everyType, append([]byte{0}, everyValue...))
	f.Add(proto3+`package google.protobuf; message Value { In a = 1; map<int32, Value> b = 2; } message In { Value v = 1; }`, []byte("\x04\x00\x00\x12\x00"))
	f.Fuzz(func(t *testing.T, text string, data []byte) {
		var p *plan.Plan
		file, err := Compile(text, nil)
		if err == nil {
			p, data, err = file.Plan(data)
		}
		if err == nil {
			_, _ = plantest.Read(t, p, data)
		}
	})
}

func TestNoAllocations(t *testing.T) {
	plantest.ExpectNoAllocations(t, planOf(t, everyType, nil), everyValue)
}
