package protobuf

import (
	"sync"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// The option confluent.field_meta, which holds a decimal's precision and scale.
const (
	fieldMetaName   = "confluent.field_meta"
	fieldMetaNumber = 1088
)

var metaDescriptor = sync.OnceValue(func() protoreflect.MessageDescriptor {
	file, err := newLinker(builtIn).link("confluent/meta.proto")
	if err != nil {
		panic(err) // the file is part of the binary
	}
	return file.Messages().ByName("Meta")
})

// fieldParams returns the params of a field's confluent.field_meta. They only hint
// at a type, since each decimal has its own scale, so a malformed one counts as none.
func fieldParams(fd protoreflect.FieldDescriptor) map[string]string {
	options, _ := fd.Options().(*descriptorpb.FieldOptions)
	params := map[string]string{}
	collect := func(meta *dynamicpb.Message) {
		meta.Get(meta.Descriptor().Fields().ByName("params")).Map().Range(func(k protoreflect.MapKey, v protoreflect.Value) bool {
			params[k.String()] = v.String()
			return true
		})
	}

	// In source, the option is (confluent.field_meta) = {…} or (confluent.field_meta).params = {…}.
	for _, option := range options.GetUninterpretedOption() {
		name, text := option.GetName(), option.GetAggregateValue()
		if len(name) == 0 || name[0].GetNamePart() != fieldMetaName && name[0].GetNamePart() != "."+fieldMetaName {
			continue
		}
		if len(name) > 1 {
			text = name[1].GetNamePart() + " {" + text + "}"
		}
		meta := dynamicpb.NewMessage(metaDescriptor())
		if (prototext.UnmarshalOptions{DiscardUnknown: true}).Unmarshal([]byte(text), meta) == nil {
			collect(meta)
		}
	}

	// In a descriptor, it is an extension that nothing has registered.
	for rest := []byte(options.ProtoReflect().GetUnknown()); len(rest) > 0; {
		number, wireType, size := protowire.ConsumeField(rest)
		if size < 0 {
			break
		}
		if number == fieldMetaNumber && wireType == protowire.BytesType {
			_, _, tagSize := protowire.ConsumeTag(rest)
			value, _ := protowire.ConsumeBytes(rest[tagSize:])
			if meta := dynamicpb.NewMessage(metaDescriptor()); proto.Unmarshal(value, meta) == nil {
				collect(meta)
			}
		}
		rest = rest[size:]
	}
	return params
}
