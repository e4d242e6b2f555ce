package protobuf

import (
	"strconv"
	"sync"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/dynamicpb"
)

// The option confluent.field_meta, which holds a field's tags, and a decimal's precision and scale.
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

// fieldMeta is a field's confluent.field_meta.
type fieldMeta struct {
	params map[string]string
	tags   []string
}

// metaOf skips an option that is malformed, which the registry would have refused.
func metaOf(fd protoreflect.FieldDescriptor) fieldMeta {
	options, _ := fd.Options().(*descriptorpb.FieldOptions)
	found := fieldMeta{params: map[string]string{}}
	collect := func(meta *dynamicpb.Message) {
		fields := meta.Descriptor().Fields()
		meta.Get(fields.ByName("params")).Map().Range(func(k protoreflect.MapKey, v protoreflect.Value) bool {
			found.params[k.String()] = v.String()
			return true
		})
		tags := meta.Get(fields.ByName("tags")).List()
		for i := range tags.Len() {
			found.tags = append(found.tags, tags.Get(i).String())
		}
	}

	// In source, the option is (confluent.field_meta) = {…}, or has one member, as in (confluent.field_meta).tags = "PII".
	for _, option := range options.GetUninterpretedOption() {
		name, text := option.GetName(), option.GetAggregateValue()
		if len(name) == 0 || name[0].GetNamePart() != fieldMetaName && name[0].GetNamePart() != "."+fieldMetaName {
			continue
		}
		switch {
		case len(name) > 1 && option.StringValue != nil:
			text = name[1].GetNamePart() + ": " + strconv.Quote(string(option.StringValue))
		case len(name) > 1:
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
	return found
}
