package protobuf

import (
	"encoding/base64"
	"fmt"
	"strings"
	"text/scanner"

	"github.com/bufbuild/protocompile/options"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
)

// maxSourceDepth bounds the brackets of a source file, by which its parser recurses.
const maxSourceDepth = 100

var errSourceDepth = fmt.Errorf("nested deeper than the limit of %d levels", maxSourceDepth)

// linker links files to their imports.
//
// It is as lenient as a registry: options need not be defined, and an import or a
// type that is missing is an error only once a record's message needs it.
type linker struct {
	// load returns nil for a path that it does not have.
	load    func(path string) (*descriptorpb.FileDescriptorProto, error)
	files   protoregistry.Files
	started map[string]bool
}

func newLinker(load func(string) (*descriptorpb.FileDescriptorProto, error)) *linker {
	return &linker{load: load, started: map[string]bool{}}
}

// link returns the file at path, or nil if there is none.
func (l *linker) link(path string) (protoreflect.FileDescriptor, error) {
	if file, err := l.files.FindFileByPath(path); err == nil {
		return file, nil
	}
	if l.started[path] {
		return nil, fmt.Errorf("%s imports itself", path)
	}
	source, err := l.load(path)
	if source == nil || err != nil {
		return nil, err
	}
	l.started[path] = true
	for _, imported := range source.GetDependency() {
		if _, err := l.link(imported); err != nil {
			return nil, err
		}
	}
	lenient := protodesc.FileOptions{AllowUnresolvable: true}
	file, err := lenient.New(source, &l.files)
	if err == nil && file.Syntax() == protoreflect.Editions {
		// A message's encoding applies only to fields already known to be messages, and
		// source does not say which of its names are.
		file, err = lenient.New(protodesc.ToFileDescriptorProto(file), &l.files)
	}
	if err != nil {
		return nil, err
	}
	return file, l.files.RegisterFile(file)
}

// parse reads .proto source, or the descriptor in base64 that some clients register.
func parse(path, text string) (*descriptorpb.FileDescriptorProto, error) {
	if binary, err := base64.StdEncoding.DecodeString(text); err == nil {
		var file descriptorpb.FileDescriptorProto
		err := proto.UnmarshalOptions{RecursionLimit: maxSourceDepth}.Unmarshal(binary, &file)
		file.Name = &path
		return &file, err
	}
	if tooDeep(text) {
		return nil, errSourceDepth
	}
	handler := reporter.NewHandler(nil)
	syntax, err := parser.Parse(path, strings.NewReader(text), handler)
	if err != nil {
		return nil, err
	}
	result, err := parser.ResultFromAST(syntax, false, handler)
	if err != nil {
		return nil, err
	}
	file := result.FileDescriptorProto()
	impliedLast(file.MessageType)
	_, err = options.InterpretUnlinkedOptions(result)
	return file, err
}

// impliedLast moves the entries that map fields imply after the messages that the source declares, which are all
// that Confluent's message indexes count.
func impliedLast(messages []*descriptorpb.DescriptorProto) {
	var explicit, implied []*descriptorpb.DescriptorProto
	for _, m := range messages {
		impliedLast(m.NestedType)
		if m.GetOptions().GetMapEntry() {
			implied = append(implied, m)
		} else {
			explicit = append(explicit, m)
		}
	}
	copy(messages, append(explicit, implied...))
}

func tooDeep(text string) bool {
	var tokens scanner.Scanner
	tokens.Init(strings.NewReader(text))
	tokens.Mode &^= scanner.ScanRawStrings
	tokens.Error = func(*scanner.Scanner, string) {} // the parser reports them
	depth := 0
	for token := tokens.Scan(); token != scanner.EOF && depth <= maxSourceDepth; token = tokens.Scan() {
		switch token {
		case '{', '[', '<':
			depth++
		case '}', ']', '>':
			depth--
		}
	}
	return depth > maxSourceDepth
}
