package protobuf

import (
	"cmp"
	"errors"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/frazil-io/frazil/internal/decode/plan"
)

// Confluent's framing names a record's message by its position in the file. These are the other ways.

var (
	errName = errors.New("the record names no message of the Protobuf schema")
	errRank = errors.New("a message index that the Protobuf schema does not have")
)

// sortByName returns all the messages at any depth, in the order of their full names.
func sortByName(messages []message) (sorted []*message) {
	for i := range messages {
		sorted = append(append(sorted, &messages[i]), sortByName(messages[i].nested)...)
	}
	slices.SortFunc(sorted, func(a, b *message) int { return cmp.Compare(a.name, b.name) })
	return sorted
}

// PlanByRank returns the plan of the message that data names with a leading varint, and the rest of data.
// That counts all the file's messages in the order of their full names, as AWS Glue's serializer does.
func (f *File) PlanByRank(data []byte) (p *plan.Plan, rest []byte, err error) {
	rank, size := protowire.ConsumeVarint(data)
	if size < 0 || rank >= uint64(len(f.sorted)) {
		return nil, nil, errRank
	}
	p, err = f.sorted[rank].plan()
	return p, data[size:], err
}

// PlanByName returns the plan of the message with the full name, or of the top-level one with the name.
// A nil name stands for the only top-level message.
func (f *File) PlanByName(name []byte) (*plan.Plan, error) {
	if name == nil && len(f.messages) == 1 {
		return f.messages[0].plan()
	}
	if found := f.named(name); found != nil {
		return found.plan()
	}
	return nil, errName
}

func (f *File) named(name []byte) *message {
	for i := range f.messages {
		if string(f.messages[i].name.Name()) == string(name) {
			return &f.messages[i]
		}
	}
	for _, m := range f.sorted {
		if string(m.name) == string(name) {
			return m
		}
	}
	return nil
}

// PlanByPrefix is Plan for data that may start with Apicurio's type reference, in place of the indexes
// or before them. That is a delimited message whose first field is the name of the record's message.
func (f *File) PlanByPrefix(data []byte) (p *plan.Plan, rest []byte, err error) {
	found, rest := f.cutReference(data)
	switch {
	case found == nil:
		return f.Plan(data)
	case startsWithIndexes(rest):
		return f.Plan(rest)
	}
	p, err = found.plan()
	return p, rest, err
}

// HasPrefix reports whether data starts with a type reference or with indexes, and so is not a bare message.
func (f *File) HasPrefix(data []byte) bool {
	found, _ := f.cutReference(data)
	return found != nil || startsWithIndexes(data)
}

// startsWithIndexes relies on no field having the number 0. It finds up to three indexes.
func startsWithIndexes(data []byte) bool {
	return len(data) > 0 && uint64(data[0]) < protowire.EncodeTag(protowire.MinValidNumber, 0)
}

func (f *File) cutReference(data []byte) (found *message, rest []byte) {
	const nameTag = 1<<3 | byte(protowire.BytesType)
	reference, size := protowire.ConsumeBytes(data)
	if len(reference) == 0 || reference[0] != nameTag {
		return nil, nil
	}
	name, nameSize := protowire.ConsumeBytes(reference[1:])
	if 1+nameSize != len(reference) {
		return nil, nil
	}
	return f.named(name), data[size:]
}
