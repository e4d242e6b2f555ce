package protobuf

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/frazil-io/frazil/internal/decode/plan"
)

var (
	errMalformed = errors.New("malformed or cut short as Protobuf")
	errWireType  = errors.New("encoded as another type than the schema's: the schema may not be the record's")
)

// A message's fields come in any order and any number of times, yet a value is
// written once and in order. So a message is first scanned, noting on the stack
// where each field occurs, and then read from the notes.
//
// An occurrence is the stack index of four numbers. Each field has a chain of them.
const (
	noteStart = iota // offsets of the value in the record, without tag or length
	noteEnd
	notePacked // 1 if it holds packed values
	noteNext   // the field's next occurrence, or none
	noteSize
)

// none is no occurrence, and no field.
const none = -1

// frame is the stack index of a message's notes: the first and last occurrence of
// each field, and then the field that each oneof has.
type frame int

func (f frame) first(position int) int { return int(f) + 2*position }
func (f frame) last(position int) int  { return int(f) + 2*position + 1 }

func (r *reader) note(start, end int, packed bool) (occurrence int) {
	flag := 0
	if packed {
		flag = 1
	}
	r.scratch.Stack = append(r.scratch.Stack, start, end, flag, none)
	return len(r.scratch.Stack) - noteSize
}

func (r *reader) bytes(occurrence int) []byte {
	start, end := r.scratch.Stack[occurrence+noteStart], r.scratch.Stack[occurrence+noteEnd]
	return r.data[start:end:end]
}

func (r *reader) next(occurrence int) int { return r.scratch.Stack[occurrence+noteNext] }

// cut takes an occurrence out of its chain, to be read alone, and returns the next.
func (r *reader) cut(occurrence int) (next int) {
	next = r.next(occurrence)
	r.scratch.Stack[occurrence+noteNext] = none
	return next
}

// scan notes the fields of a message. One that occurs several times is the merge
// of them all, which is the same as their concatenation.
func (r *reader) scan(s *shape, occurrence, depth int) (frame, error) {
	if err := r.scratch.Spend(len(s.Parts)); err != nil {
		return 0, err
	}
	f := frame(len(r.scratch.Stack))
	for range 2*len(s.Parts) + s.Wire.oneofs {
		r.scratch.Stack = append(r.scratch.Stack, none)
	}
	for ; occurrence != none; occurrence = r.next(occurrence) {
		at, end := r.scratch.Stack[occurrence+noteStart], r.scratch.Stack[occurrence+noteEnd]
		if err := r.scanFields(s, f, at, end, depth); err != nil {
			return 0, err
		}
	}
	return f, nil
}

func (r *reader) scanFields(s *shape, f frame, at, end, depth int) error {
	l, position := s.Wire.layout, -1
	for at < end {
		number, wireType, size := protowire.ConsumeTag(r.data[at:end])
		if size < 0 || number > protowire.MaxValidNumber {
			return errMalformed
		}
		at += size
		known := true
		position++
		if position >= len(l.fields) || l.fields[position].number != number {
			position, known = l.positions[number]
		}
		from, to, size, err := r.extent(number, wireType, r.data[at:end], depth)
		if known && err == nil {
			err = r.add(l, f, position, wireType, at+from, at+to)
		}
		if known && err != nil {
			return plan.In(s.Parts[position].Name, err)
		}
		if err != nil {
			return err
		}
		at += size
	}
	return nil
}

// add appends an occurrence to the chain of the field at the position.
func (r *reader) add(l *layout, f frame, position int, wireType protowire.Type, start, end int) error {
	field := &l.fields[position]
	packed := field.packable && wireType == protowire.BytesType
	if wireType != field.wireType && !packed {
		return errWireType
	}
	// A field may occur any number of times, and a note takes less than half of what a value does.
	if err := r.scratch.Hold(r.scratch.ValueBytes / 2); err != nil {
		return err
	}
	occurrence := r.note(start, end, packed)
	stack := r.scratch.Stack
	if field.oneof >= 0 {
		chosen := &stack[f.first(len(l.fields))+field.oneof]
		if *chosen != none && *chosen != position {
			stack[f.first(*chosen)], stack[f.last(*chosen)] = none, none
		}
		*chosen = position
	}
	if last := stack[f.last(position)]; last == none {
		stack[f.first(position)] = occurrence
	} else {
		stack[last+noteNext] = occurrence
	}
	stack[f.last(position)] = occurrence
	return nil
}

// extent measures the field whose tag came before data. Its value is data[from:to],
// and the next tag is at size.
func (r *reader) extent(
	number protowire.Number, wireType protowire.Type, data []byte, depth int,
) (from, to, size int, err error) {
	switch wireType {
	case protowire.StartGroupType:
		to, size, err = r.groupExtent(number, data, depth+1)
		return 0, to, size, err
	case protowire.BytesType:
		var value []byte
		value, size = protowire.ConsumeBytes(data)
		from = size - len(value)
	default:
		size = protowire.ConsumeFieldValue(number, wireType, data)
	}
	if size < 0 {
		return 0, 0, 0, errMalformed
	}
	return from, size, size, nil
}

func (r *reader) groupExtent(group protowire.Number, data []byte, depth int) (to, size int, err error) {
	if err := r.scratch.Enter(depth); err != nil {
		return 0, 0, err
	}
	for {
		number, wireType, tagSize := protowire.ConsumeTag(data[to:])
		if tagSize < 0 {
			return 0, 0, errMalformed
		}
		if wireType == protowire.EndGroupType && number == group {
			return to, to + tagSize, nil
		}
		if _, _, size, err = r.extent(number, wireType, data[to+tagSize:], depth); err != nil {
			return 0, 0, err
		}
		to += tagSize + size
	}
}
