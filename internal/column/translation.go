package column

import (
	"cmp"
	"slices"

	"github.com/frazil-io/frazil/internal/schema"
)

// Translation renames the fields of values, and moves them into or out of a union's branch. What it does not
// mention stays as it is, and nil changes nothing. It is immutable once built.
type Translation struct {
	// branch, if set, makes the value the one field of a struct. inner then applies to that field.
	branch []byte
	// inner otherwise applies to a list's elements, or a map's values.
	inner     *Translation
	fields    []FieldTranslation
	positions map[string]int
}

// FieldTranslation is what becomes of one field of a struct.
type FieldTranslation struct {
	From string
	// To is the field's new name. If it is nil the struct is a union, and the field takes its place.
	To    []byte
	Inner *Translation
}

// TranslateFields returns the translation of a struct. It is quickest if the fields are in the values' order.
func TranslateFields(fields []FieldTranslation) *Translation {
	changes := func(f FieldTranslation) bool { return f.Inner != nil || f.To == nil || string(f.To) != f.From }
	if !slices.ContainsFunc(fields, changes) {
		return nil
	}
	t := &Translation{fields: fields, positions: make(map[string]int, len(fields))}
	for i, f := range fields {
		t.positions[f.From] = i
	}
	return t
}

// TranslateElements returns the translation of a list or a map.
func TranslateElements(inner *Translation) *Translation {
	if inner == nil {
		return nil
	}
	return &Translation{inner: inner}
}

// TranslateIntoBranch returns the translation that applies inner, and makes the result a union's branch.
func TranslateIntoBranch(branch string, inner *Translation) *Translation {
	return &Translation{branch: []byte(branch), inner: inner}
}

// field returns the translation of the named field, or nil. It is likely to be at guess.
func (t *Translation) field(name []byte, guess int) *FieldTranslation {
	if guess < len(t.fields) && t.fields[guess].From == string(name) {
		return &t.fields[guess]
	}
	if at, ok := t.positions[string(name)]; ok {
		return &t.fields[at]
	}
	return nil
}

// Append appends the translation of v to dst.
func (t *Translation) Append(dst, v Value) Value { return t.appendNamed(dst, v, v[0].Name) }

func (t *Translation) appendNamed(dst, v Value, name []byte) Value {
	start, kind := len(dst), v[0].Kind
	switch {
	case t == nil || kind == schema.Null:
		dst = append(dst, v...)
	case t.branch != nil:
		dst = t.inner.appendNamed(append(dst, Node{Kind: schema.Struct}), v, t.branch)
	case kind == schema.Struct:
		dst = t.appendStruct(dst, v)
	default:
		dst = append(dst, v[0])
		for i := 1; i < len(v); i += len(v.At(i)) {
			if kind == schema.Map {
				dst = append(dst, v.At(i)...)
				i += len(v.At(i))
			}
			dst = t.inner.appendNamed(dst, v.At(i), nil)
		}
	}
	dst[start].Name = name
	dst.Close(start)
	return dst
}

func (t *Translation) appendStruct(dst, v Value) Value {
	start := len(dst)
	dst = append(dst, v[0])
	for i, place := 1, 0; i < len(v); i, place = i+len(v.At(i)), place+1 {
		switch f := t.field(v[i].Name, place); {
		case f == nil:
			dst = append(dst, v.At(i)...)
		case f.To == nil:
			return f.Inner.appendNamed(dst[:start], v.At(i), nil)
		case f.Inner == nil:
			at := len(dst)
			dst = append(dst, v.At(i)...)
			dst[at].Name = f.To
		default:
			dst = f.Inner.appendNamed(dst, v.At(i), f.To)
		}
	}
	return dst
}

// Type returns what a type becomes when its values are translated. Where one of several branches replaces a union,
// only the values can tell which, so the type there is null.
func (t *Translation) Type(of schema.Type) schema.Type {
	switch {
	case t == nil || of.Kind == schema.Null:
		return of
	case t.branch != nil:
		return schema.StructOf(schema.Field{Source: string(t.branch), Type: t.inner.Type(of)})
	}
	of.Fields = slices.Clone(of.Fields)
	if of.Kind != schema.Struct {
		if last := len(of.Fields) - 1; last >= 0 {
			of.Fields[last].Type = t.inner.Type(of.Fields[last].Type)
		}
		return of
	}
	for i := range of.Fields {
		field := &of.Fields[i]
		switch f := t.field([]byte(field.Source), i); {
		case f == nil:
		case f.To != nil:
			field.Source, field.Type = string(f.To), f.Inner.Type(field.Type)
		case len(of.Fields) == 1:
			return f.Inner.Type(field.Type)
		default:
			return schema.Type{}
		}
	}
	return of
}

// Growth returns the translation of a row that was stored under the lineage from, for the later one to. It moves
// the values of fields that have since become unions into the right branch. Either lineage may be nil.
func Growth(from, to *schema.Lineage) *Translation {
	if to == nil || from == to {
		return nil
	}
	return growth(&cmp.Or(from, &schema.Lineage{}).Row, &to.Row)
}

// growth assumes that a field which from does not describe holds plain values, as it may from records without a
// schema.
func growth(from, to *schema.Node) *Translation {
	if to.Bare != "" && !from.Union {
		return TranslateIntoBranch(to.Bare, growth(from, &to.BySource()[to.Bare].Inner))
	}
	if to.Element != nil {
		return TranslateElements(growth(cmp.Or(from.Element, &schema.Node{}), to.Element))
	}
	if len(to.Members) == 0 {
		return nil
	}
	var (
		fields  []FieldTranslation
		earlier = from.BySource()
		unknown schema.Member
	)
	for i := range to.Members {
		m := &to.Members[i]
		if inner := growth(&cmp.Or(earlier[m.Source], &unknown).Inner, &m.Inner); inner != nil {
			fields = append(fields, FieldTranslation{From: m.Source, To: []byte(m.Source), Inner: inner})
		}
	}
	return TranslateFields(fields)
}

// Within returns the translation of the values of a struct's field.
func (t *Translation) Within(name string) *Translation {
	if t == nil {
		return nil
	}
	if f := t.field([]byte(name), 0); f != nil {
		return f.Inner
	}
	return nil
}
