package mongo

import (
	"bytes"
	"errors"
	"strconv"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/json"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// maxPadding is the most nulls that one update may add to reach the indexes that it sets.
const maxPadding = 1 << 16

var (
	errNoSuchPart = errors.New("an update to a part that the previous row does not have")
	errTooFar     = errors.New("an update far past the end of an array")
	errTruncate   = errors.New("a truncated array must have a field and a size")
)

// Patch appends the document previous, with an updateDescription applied, to dst.
// previous may be a row as a table holds it.
func Patch(dst, previous, changes column.Value, scratch *plan.Scratch) (column.Value, error) {
	p := patcher{root: &tree{value: previous}, scratch: scratch}
	for entry := range list(changes, "truncatedArrays").Parts() {
		if err := p.truncate(entry); err != nil {
			return dst, err
		}
	}
	for path := range list(changes, "removedFields").Parts() {
		if err := p.set(path[0].Bytes, nil); err != nil {
			return dst, err
		}
	}
	if text := changes.Field("updatedFields"); text != nil && text[0].Kind != schema.Null {
		updated, err := AppendValue(nil, text, scratch)
		if err != nil {
			return dst, plan.In(text[0].Name, err)
		}
		for field := range updated.Parts() {
			if err := p.set(field[0].Name, field); err != nil {
				return dst, err
			}
		}
	}
	return p.root.appendTo(dst), nil
}

func list(changes column.Value, name string) column.Value {
	if v := changes.Field(name); v != nil && v[0].Kind == schema.List {
		return v
	}
	return column.Value{{Kind: schema.List}}
}

// tree is a value that is opened only along the paths that change.
type tree struct {
	name   []byte
	value  column.Value // nil for a null, and once the tree is open
	kind   schema.Kind  // struct or list, once the tree is open
	parts  []*tree
	byName map[string]*tree
}

type patcher struct {
	root    *tree
	scratch *plan.Scratch
	padding int
}

func (p *patcher) set(path []byte, v column.Value) error {
	t, err := p.find(path, v != nil)
	if t != nil {
		*t = tree{name: t.name, value: v}
	}
	return err
}

func (p *patcher) truncate(entry column.Value) error {
	path, size := entry.Field("field"), entry.Field("size")
	if size == nil {
		size = entry.Field("newSize")
	}
	if size != nil && size[0].Kind == schema.Struct { // Canonical Extended JSON wraps even this number.
		size, _ = unwrap(nil, size, p.scratch)
	}
	if path == nil || len(size) == 0 || size[0].Kind != schema.Int && size[0].Kind != schema.Long || size[0].Int < 0 {
		return errTruncate
	}
	t, err := p.find(path[0].Bytes, false)
	if err != nil {
		return err
	}
	if t == nil || !p.open(t) || t.kind != schema.List {
		return plan.In(path[0].Bytes, errNoSuchPart)
	}
	t.parts = t.parts[:min(int64(len(t.parts)), size[0].Int)]
	return nil
}

// find returns the tree at a dotted path. If there is none, it makes one if
// create is set, and else returns nil.
func (p *patcher) find(path []byte, create bool) (t *tree, err error) {
	if err := p.scratch.Enter(1 + bytes.Count(path, []byte("."))); err != nil {
		return nil, plan.In(path, err)
	}
	t = p.root
	for step := range bytes.SplitSeq(path, []byte(".")) {
		if t == nil || !create && t.isNull() {
			return nil, nil
		}
		if !p.open(t) {
			return nil, plan.In(path, errNoSuchPart)
		}
		const valuesPerStep = 3 // A step may make a document, with a map of its fields.
		if err := p.scratch.HoldValues(valuesPerStep); err != nil {
			return nil, err
		}
		if t.kind == schema.Struct {
			t = t.field(step, create)
		} else if t, err = p.element(t, step, create); err != nil {
			return nil, plan.In(path, err)
		}
	}
	return t, nil
}

func (t *tree) isNull() bool {
	return t.kind == schema.Null && (t.value == nil || t.value[0].Kind == schema.Null)
}

func (t *tree) field(name []byte, create bool) *tree {
	if t.byName[string(name)] == nil && create {
		t.byName[string(name)] = &tree{name: name}
		t.parts = append(t.parts, t.byName[string(name)])
	}
	return t.byName[string(name)]
}

func (p *patcher) element(t *tree, step []byte, create bool) (*tree, error) {
	index, err := strconv.Atoi(string(step))
	switch {
	case err != nil || index < 0:
		return nil, errNoSuchPart
	case index < len(t.parts):
		return t.parts[index], nil
	case !create:
		return nil, nil
	case index-len(t.parts) > maxPadding-p.padding:
		return nil, errTooFar
	}
	if err := p.scratch.HoldValues(index - len(t.parts)); err != nil {
		return nil, err
	}
	p.padding += index - len(t.parts)
	for len(t.parts) <= index {
		t.parts = append(t.parts, &tree{})
	}
	return t.parts[index], nil
}

// open splits t into its parts, and reports whether it is a value that has any.
// A null opens as an empty document.
func (p *patcher) open(t *tree) bool {
	if t.kind != schema.Null {
		return true
	}
	v := t.value
	if t.isNull() {
		v = column.Value{{Kind: schema.Struct}}
	} else if v[0].Kind == schema.String {
		v = p.reread(v)
	}
	if !v[0].Kind.Nested() {
		return false
	}
	parts := 0
	for range v.Parts() {
		parts++
	}
	if p.scratch.HoldValues(parts) != nil {
		return false
	}
	*t = tree{name: t.name, kind: schema.Struct, byName: map[string]*tree{}}
	for i := 1; i < len(v); i += len(v.At(i)) {
		name := v[i].Name
		switch v[0].Kind {
		case schema.List:
			t.parts = append(t.parts, &tree{value: v.At(i)})
		case schema.Map:
			name = v.At(i).AppendText(nil)
			i += len(v.At(i))
			fallthrough
		default:
			t.field(name, true).value = v.At(i)
		}
	}
	if v[0].Kind == schema.List {
		t.kind = schema.List
	}
	return true
}

// reread returns the document that a column of text holds as JSON, or else v. Its numbers go back into that text
// exactly as they were written.
func (p *patcher) reread(v column.Value) column.Value {
	doc, err := json.Append(nil, v[0].Bytes, p.scratch)
	if err != nil {
		return v
	}
	for i := range doc {
		if doc[i].Kind == schema.Double {
			doc[i].Kind, doc[i].Int = schema.String, column.Numeral
		}
	}
	return doc
}

func (t *tree) appendTo(dst column.Value) column.Value {
	start := len(dst)
	if t.value != nil {
		dst = append(dst, t.value...)
	} else {
		dst = append(dst, column.Node{Kind: t.kind})
		for _, part := range t.parts {
			// A removed field must go, not stay as null, in case its document is a map.
			if t.kind == schema.List || part.value != nil || part.kind != schema.Null {
				dst = part.appendTo(dst)
			}
		}
		dst.Close(start)
	}
	dst[start].Name = t.name
	return dst
}
