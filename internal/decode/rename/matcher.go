package rename

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// Matcher finds the fields of values that the setting names, under one lineage. It is immutable, and nil finds none.
type Matcher struct {
	fields map[string]*match
	// lengths has a bit for the length of each name in fields. It rules out most other names quickly.
	lengths uint64
	// element applies to a list's elements, and to a map's values.
	element *Matcher
}

// match is what becomes of a field with one name.
type match struct {
	source []byte
	// bit is the same for all the names of one member.
	bit uint64
	// isNew is set if the lineage has yet to learn of this name.
	isNew bool
	inner *Matcher
}

// Matcher returns the matcher for the rows of a table with the lineage, which may be nil.
func (r *Rules) Matcher(l *schema.Lineage) *Matcher {
	if l == nil {
		return r.matcher(&schema.Node{})
	}
	return r.matcher(&l.Row)
}

func (r *Rules) matcher(n *schema.Node) *Matcher {
	out, unknown := &Matcher{}, &Matcher{}
	unknown.element = unknown
	isUntied := map[*schema.Member]bool{}
	namesOf := map[*schema.Member][]string{}
	for _, g := range r.all() {
		m := g.memberIn(n)
		for _, name := range g.names {
			unknown.add(name, &match{source: []byte(name), isNew: true})
			if m == nil {
				out.add(name, unknown.fields[name])
			}
		}
		if m != nil && !g.isTied(n, m) {
			isUntied[m], namesOf[m] = true, append(namesOf[m], g.untied(n, m)...)
		}
	}
	for i := range n.Members {
		m := &n.Members[i]
		inner := r.Within(m).matcher(&m.Inner)
		if inner == nil && len(m.Tied) == 0 && !isUntied[m] {
			continue
		}
		for _, name := range slices.Concat(m.Tied, namesOf[m], []string{m.Source}) {
			isNew := isUntied[m] || !hasUsed(m, name)
			out.add(name, &match{source: []byte(m.Source), bit: 1 << (i % 64), isNew: isNew, inner: inner})
		}
	}
	if n.Element != nil {
		out.element = r.matcher(n.Element)
	} else if r != nil {
		out.element = unknown
	}
	if out.fields == nil && out.element == nil {
		return nil
	}
	return out
}

func (t *Matcher) add(name string, m *match) {
	if t.fields == nil {
		t.fields = map[string]*match{}
	}
	t.fields[name] = m
	t.lengths |= 1 << (len(name) % 64)
}

func (t *Matcher) find(name []byte) *match {
	if t.lengths&(1<<(len(name)%64)) == 0 {
		return nil
	}
	return t.fields[string(name)]
}

// Finding is what a value needs before a table can take it.
type Finding int

// The findings. Each includes the work of those before it.
const (
	Fits    Finding = iota // every field has its source name
	Differs                // Append must rename or merge a field
	New                    // Rules.Learn must see the value first
)

// Inspect returns what a value, which may be nil, needs.
func (t *Matcher) Inspect(v column.Value) (found Finding) {
	if t == nil || len(v) < 2 {
		return Fits
	}
	var seen uint64
	for i := 1; i < len(v); i += len(v.At(i)) {
		if v[0].Kind != schema.Struct {
			found = max(found, t.element.Inspect(v.At(i)))
			continue
		}
		m := t.find(v[i].Name)
		switch {
		case m == nil:
			continue
		case m.isNew:
			return New
		case seen&m.bit != 0 || !bytes.Equal(m.source, v[i].Name):
			found = max(found, Differs)
		}
		seen |= m.bit
		found = max(found, m.inner.Inspect(v.At(i)))
	}
	return found
}

// ConflictError is a struct that has different values under two names of one field.
type ConflictError struct {
	// Source is the field's source name, which is from the setting or from a schema, and so is no part of a record.
	Source string
}

func (e *ConflictError) Error() string {
	return fmt.Sprintf("field %.200q has different values under two of its names", e.Source)
}

// Append appends v to dst, with each field under its source name. Of two fields that get the same name, a null gives
// way to a value. Two different values give a *ConflictError, unless keepsLast is set.
func (t *Matcher) Append(dst, v column.Value, keepsLast bool) (_ column.Value, err error) {
	if t == nil || len(v) == 1 {
		return append(dst, v...), nil
	}
	start := len(dst)
	dst = append(dst, v[0])
	for i := 1; i < len(v) && err == nil; i += len(v.At(i)) {
		if v[0].Kind != schema.Struct {
			dst, err = t.element.Append(dst, v.At(i), keepsLast)
			continue
		}
		m, at := t.find(v[i].Name), len(dst)
		if m == nil {
			dst = append(dst, v.At(i)...)
			continue
		}
		if dst, err = m.inner.Append(dst, v.At(i), keepsLast); err == nil {
			dst[at].Name = m.source
			dst, err = mergeLast(dst, start, at, keepsLast)
		}
	}
	dst.Close(start)
	return dst, err
}

// mergeLast leaves the open struct at start with only one field of the name that its last field has.
func mergeLast(v column.Value, start, last int, keepsLast bool) (column.Value, error) {
	for i := start + 1; i < last; i += len(v.At(i)) {
		earlier, later := v.At(i), v.At(last)
		switch {
		case !bytes.Equal(earlier[0].Name, later[0].Name):
		case later[0].Kind == schema.Null:
			return v[:last], nil
		case keepsLast || earlier[0].Kind == schema.Null || bytes.Equal(earlier.AppendText(nil), later.AppendText(nil)):
			return slices.Delete(v, i, i+len(earlier)), nil
		default:
			return v, &ConflictError{Source: string(later[0].Name)}
		}
	}
	return v, nil
}

// Within returns the source name of a struct's field, and the matcher for its value.
func (t *Matcher) Within(name []byte) (source []byte, inner *Matcher) {
	if t == nil {
		return name, nil
	}
	if m := t.find(name); m != nil {
		return m.source, m.inner
	}
	return name, nil
}

// Type returns what a type becomes when Append is applied to its values. A field that has its source name keeps its
// id, and widens to hold the others that get that name.
func (t *Matcher) Type(of schema.Type) schema.Type {
	if t == nil || len(of.Fields) == 0 {
		return of
	}
	if of.Kind != schema.Struct {
		of.Fields = slices.Clone(of.Fields)
		last := &of.Fields[len(of.Fields)-1]
		last.Type = t.element.Type(last.Type)
		return of
	}
	var kept, merged []schema.Field
	for _, f := range of.Fields {
		source, inner := t.Within([]byte(f.Source))
		f.Type = inner.Type(f.Type)
		isRenamed := string(source) != f.Source
		f.Source = string(source)
		if t.find(source) != nil && (place(kept, f.Source) >= 0 || isRenamed && place(of.Fields, f.Source) >= 0) {
			merged = append(merged, f)
		} else {
			kept = append(kept, f)
		}
	}
	for _, f := range merged {
		into := &kept[place(kept, f.Source)]
		into.Type, into.Key = schema.Widen(into.Type, f.Type), into.Key || f.Key
	}
	return schema.StructOf(kept...)
}

func place(fields []schema.Field, source string) int {
	return slices.IndexFunc(fields, func(f schema.Field) bool { return f.Source == source })
}

// AppendSample appends a value that has every field of the type, for Inspect and Rules.Learn.
func AppendSample(dst column.Value, t schema.Type) column.Value {
	start := len(dst)
	dst = append(dst, column.Node{Kind: t.Kind})
	for _, f := range t.Fields {
		at := len(dst)
		dst = AppendSample(dst, f.Type)
		dst[at].Name = []byte(f.Source)
	}
	dst.Close(start)
	return dst
}
