package explode

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

var errWithinList = errors.New("the path in explode leads through a list: name that list, " +
	`or "." if it is the whole value`)

var valueName = []byte(schema.ValueColumn)

// Record is one value of a record, split into its list and its other fields. The zero value is ready to be opened,
// again and again. It belongs to one goroutine.
type Record struct {
	// list is what the path names, or nil.
	list column.Value
	// others is a struct of the other fields, and byName has their indexes in the order of their names.
	others     column.Value
	othersSize int
	byName     []int
	// shadowed are those of the indexes whose names an element has too.
	shadowed []int
	repeats  column.RepeatFinder
}

// Open splits v, and reports whether it has anything at the path.
func (r *Record) Open(v column.Value, path Path) (found bool, err error) {
	r.list, r.others = nil, r.others[:0]
	if path == Whole {
		r.list = v
		return true, nil
	}
	if err := r.takeList(v, string(path)); err != nil {
		return false, err
	}
	return r.list != nil, nil
}

// takeList appends v to the other fields, without what the path names. A dot in the path may separate two names or
// belong to one.
func (r *Record) takeList(v column.Value, path string) error {
	if v[0].Kind == schema.List {
		return errWithinList
	}
	if v[0].Kind != schema.Struct {
		r.others = append(r.others, v...)
		return nil
	}
	if err := r.repeats.CheckFields(v); err != nil {
		return err
	}
	start := len(r.others)
	r.others = append(r.others, v[0])
	for field := range v.Parts() {
		name, at := field[0].Name, len(r.others)
		matches := r.list == nil && len(name) <= len(path) && string(name) == path[:len(name)]
		switch {
		case matches && len(name) == len(path):
			r.list = field
		case matches && path[len(name)] == '.':
			if err := r.takeList(field, path[len(name)+1:]); err != nil {
				return plan.In(name, err)
			}
			if r.list != nil && r.others[at].Inner == 0 {
				r.others = r.others[:at] // It held nothing but the list.
			}
		default:
			r.others = append(r.others, field...)
		}
	}
	r.others.Close(start)
	return nil
}

// Elements yields the elements of the list. A null has none, and any other value is the only one, since converters
// from XML write a list of one that way.
func (r *Record) Elements() iter.Seq[column.Value] {
	return func(yield func(column.Value) bool) {
		switch r.list[0].Kind {
		case schema.Null:
		case schema.List:
			r.list.Parts()(yield)
		default:
			yield(r.list)
		}
	}
}

// RenameShadowed gives ParentPrefix to each of the other fields whose name any element has, in this record
// or an earlier one. So an element that lacks a field never shows the record's.
//
// earlier has such names from earlier records, each followed by a NUL. The result adds those of this record.
func (r *Record) RenameShadowed(earlier string, scratch *plan.Scratch) (all string, _ error) {
	r.byName, r.shadowed = r.byName[:0], r.shadowed[:0]
	for i := 1; i < len(r.others); i += len(r.others.At(i)) {
		r.byName = append(r.byName, i)
	}
	slices.SortFunc(r.byName, func(i, j int) int { return bytes.Compare(r.others[i].Name, r.others[j].Name) })
	for name := range r.elementNames() {
		if at, ok := r.other(name); ok {
			r.shadowed = append(r.shadowed, at)
		}
	}
	for name := range strings.SplitSeq(earlier, "\x00") {
		if at, ok := r.other([]byte(name)); ok && name != "" {
			r.shadowed = append(r.shadowed, at)
		}
	}
	slices.Sort(r.shadowed)
	r.shadowed = slices.Compact(r.shadowed)
	if err := r.checkNewNames(); err != nil {
		return earlier, err
	}
	all = earlier
	for _, at := range r.shadowed {
		all = withName(all, r.others[at].Name)
		r.others[at].Name = scratch.Keep(append(append(scratch.Bytes, ParentPrefix...), r.others[at].Name...))
	}
	r.othersSize = r.others.Size()
	return all, nil
}

// withName adds a name to a list that every commit repeats, if that lacks it and has room.
func withName(names string, name []byte) string {
	const maxBytes = 4 << 10
	for known := range strings.SplitSeq(names, "\x00") {
		if known == string(name) {
			return names
		}
	}
	if len(names)+len(name) >= maxBytes {
		return names
	}
	return names + string(name) + "\x00"
}

func (r *Record) elementNames() iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for element := range r.Elements() {
			if kind := element[0].Kind; kind != schema.Struct {
				if kind != schema.Null && !yield(valueName) {
					return
				}
				continue
			}
			for field := range element.Parts() {
				if !yield(field[0].Name) {
					return
				}
			}
		}
	}
}

// other returns the index of the other field with the name.
func (r *Record) other(name []byte) (at int, ok bool) {
	i, ok := slices.BinarySearchFunc(r.byName, name, func(at int, name []byte) int {
		return bytes.Compare(r.others[at].Name, name)
	})
	if !ok {
		return 0, false
	}
	return r.byName[i], true
}

// checkNewNames refuses a record in which the new name of a shadowed field is taken as well.
func (r *Record) checkNewNames() error {
	if len(r.shadowed) == 0 {
		return nil
	}
	for _, at := range r.byName {
		if err := r.checkName(r.others[at].Name); err != nil {
			return err
		}
	}
	for name := range r.elementNames() {
		if err := r.checkName(name); err != nil {
			return err
		}
	}
	return nil
}

func (r *Record) checkName(name []byte) error {
	plain, ok := bytes.CutPrefix(name, []byte(ParentPrefix))
	if !ok {
		return nil
	}
	at, ok := r.other(plain)
	if _, shadowed := slices.BinarySearch(r.shadowed, at); !ok || !shadowed {
		return nil
	}
	return plan.In(name, fmt.Errorf("explode needs this name for the record's own %.200q, "+
		"which an element has too: have the producer rename one of them", plain))
}

// AppendRow appends the row of an element, once RenameShadowed has been called. A few bytes of an
// element may stand for many other fields, so each copy of those is metered before it is made.
func (r *Record) AppendRow(dst, element column.Value, scratch *plan.Scratch) (column.Value, error) {
	if err := scratch.Hold(len(r.others)*scratch.ValueBytes + r.othersSize*scratch.TextBytes); err != nil {
		return dst, err
	}
	start := len(dst)
	dst = append(dst, column.Node{Kind: schema.Struct})
	switch element[0].Kind {
	case schema.Null:
	case schema.Struct:
		dst = append(dst, element[1:]...)
	default:
		dst = append(dst, element...)
		dst[start+1].Name = valueName
	}
	dst = append(dst, r.others[1:]...)
	dst.Close(start)
	return dst, nil
}
