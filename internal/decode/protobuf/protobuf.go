// Package protobuf reads Protobuf messages by a schema from a registry or a descriptor file.
package protobuf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/frazil-io/frazil/internal/decode/plan"
)

// Format is the name of the format in settings.
const Format = "protobuf"

var errIndexes = errors.New("message indexes that name no message of the Protobuf schema")

// File is one schema of a registry. It is safe for concurrent use.
type File struct {
	// Version is given to the file's plans. It must be set before the first call of Plan.
	Version  int64
	messages []message
	// sorted has the messages at every depth, by their full names.
	sorted []*message
}

// message is compiled at its first record: a file may hold hundreds.
type message struct {
	name   protoreflect.FullName
	plan   func() (*plan.Plan, error)
	nested []message
}

// Compile reads a schema, given the schemas that it imports by their paths. Each
// is .proto source or a descriptor in base64. The well-known types, google/type
// and confluent need not be given.
func Compile(text string, imports map[string]string) (*File, error) {
	const rootPath = "(schema)"
	l := newLinker(func(path string) (*descriptorpb.FileDescriptorProto, error) {
		if path == rootPath {
			return parse(path, text)
		}
		if text, ok := imports[path]; ok {
			return parse(path, text)
		}
		return builtIn(path)
	})
	file, err := l.link(rootPath)
	if err != nil {
		return nil, fmt.Errorf("compile the Protobuf schema: %w", err)
	}
	// A schema may do nothing but stand for another.
	if only := file.Imports(); file.Messages().Len() == 0 && only.Len() == 1 && only.Get(0).IsPublic {
		file = only.Get(0).FileDescriptor
	}
	f := &File{}
	f.messages = f.messagesOf(file.Messages())
	f.sorted = sortByName(f.messages)
	return f, nil
}

func (f *File) messagesOf(list protoreflect.MessageDescriptors) []message {
	messages := make([]message, list.Len())
	for i := range messages {
		d := list.Get(i)
		messages[i] = message{
			name: d.FullName(),
			plan: sync.OnceValues(func() (*plan.Plan, error) {
				p, err := compile(d)
				if err == nil {
					p.Version = f.Version
				}
				return p, err
			}),
			nested: f.messagesOf(d.Messages()),
		}
	}
	return messages
}

// Plan returns the plan of the message that data names with its leading message
// indexes, and the rest of data. The indexes are a count and then a path through
// nested messages, all as zigzag varints. A count of 0 is the first message.
func (f *File) Plan(data []byte) (p *plan.Plan, rest []byte, err error) {
	count, size := binary.Varint(data)
	if size <= 0 || count < 0 || len(f.messages) == 0 {
		return nil, nil, errIndexes
	}
	rest = data[size:]
	found, candidates := &f.messages[0], f.messages
	for range count {
		i, size := binary.Varint(rest)
		if size <= 0 || i < 0 || i >= int64(len(candidates)) {
			return nil, nil, errIndexes
		}
		found, candidates, rest = &candidates[i], candidates[i].nested, rest[size:]
	}
	p, err = found.plan()
	return p, rest, err
}

// FromDescriptorFile returns the plan for records that are one bare message. The
// file is what protoc --include_imports --descriptor_set_out or buf build writes,
// and the message is named with its package.
func FromDescriptorFile(path, message string) (*plan.Plan, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, fmt.Errorf("read the descriptor file: %w", err)
	}
	var set descriptorpb.FileDescriptorSet
	if err := proto.Unmarshal(data, &set); err != nil {
		return nil, fmt.Errorf("%s is not a descriptor set: "+
			"make one with protoc --include_imports --descriptor_set_out", path)
	}
	l := newLinker(func(path string) (*descriptorpb.FileDescriptorProto, error) {
		i := slices.IndexFunc(set.File, func(f *descriptorpb.FileDescriptorProto) bool { return f.GetName() == path })
		if i < 0 {
			return builtIn(path)
		}
		return set.File[i], nil
	})
	for _, file := range set.File {
		if _, err := l.link(file.GetName()); err != nil {
			return nil, fmt.Errorf("link the descriptor file %s: %w", path, err)
		}
	}
	found, _ := l.files.FindDescriptorByName(protoreflect.FullName(message))
	d, ok := found.(protoreflect.MessageDescriptor)
	if !ok {
		return nil, fmt.Errorf("the descriptor file %s has no message %q: name it with its package, as in shop.Order",
			path, message)
	}
	return compile(d)
}
