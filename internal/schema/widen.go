package schema

import "slices"

// Widen returns the narrowest type that holds every value of have and of seen
// without loss. That is a string if nothing else does.
//
// The fields of have keep their position, name and id, and new ones follow them. A new field that was seen only as
// null is left out until it has a value.
func Widen(have, seen Type) Type {
	switch {
	case seen.Kind == Null:
		return have
	case have.Kind == Null:
		return withoutNullFields(seen)
	case have.Kind == Struct && seen.Kind == Struct:
		return widenStruct(have, seen)
	case have.Kind == Map && seen.Kind == Struct:
		return Widen(have, asMap(seen))
	case have.Kind == Struct && seen.Kind == Map:
		return Widen(asMap(have), seen)
	case have.Kind.Nested() && have.Kind == seen.Kind:
		have.Fields = slices.Clone(have.Fields)
		for i := range have.Fields {
			have.Fields[i].Type = Widen(have.Fields[i].Type, seen.Fields[i].Type)
		}
		return have
	default:
		return widenLeaf(have, seen)
	}
}

func widenStruct(have, seen Type) Type {
	// A record often has few of a wide table's fields, so its own are the ones indexed.
	unmatched := make(map[string]int, len(seen.Fields))
	for i, f := range seen.Fields {
		unmatched[f.Source] = i
	}
	fields := slices.Clone(have.Fields)
	for i := range fields {
		f := &fields[i]
		if at, ok := unmatched[f.Source]; ok {
			f.Type = Widen(f.Type, seen.Fields[at].Type)
			f.Key = f.Key || seen.Fields[at].Key
			delete(unmatched, f.Source)
		}
	}
	for _, f := range seen.Fields {
		if _, ok := unmatched[f.Source]; ok && f.Type.Kind != Null {
			fields = append(fields, Field{Source: f.Source, Key: f.Key, Pin: f.Pin, Type: withoutNullFields(f.Type)})
		}
	}
	return StructOf(fields...)
}

func withoutNullFields(t Type) Type {
	switch t.Kind {
	case Struct:
		return widenStruct(StructOf(), t)
	case List:
		return ListOf(withoutNullFields(t.Fields[0].Type))
	case Map:
		return MapOf(withoutNullFields(t.Fields[0].Type), withoutNullFields(t.Fields[1].Type))
	default:
		return t
	}
}

func asMap(t Type) Type {
	var value Type
	for _, f := range t.Fields {
		value = Widen(value, f.Type)
	}
	return MapOf(Of(String), value)
}

func widenLeaf(a, b Type) Type {
	if a.Kind > b.Kind {
		a, b = b, a
	}
	integer := a.Kind == Int || a.Kind == Long
	fromJSON := a.JSONNonFinite || b.JSONNonFinite
	switch {
	case b.Kind == Decimal && (integer || a.Kind == Decimal):
		scale := max(a.Scale, b.Scale)
		if precision := max(a.wholeDigits(), b.wholeDigits()) + scale; precision <= MaxPrecision {
			return DecimalOf(precision, scale)
		}
	case a.Kind == b.Kind, a.Kind == Int && b.Kind == Long, a.Kind == Date && b.Kind == Timestamp:
		return Type{
			Kind: b.Kind, Wide: a.Wide || b.Wide,
			OnlyNonFinite: a.OnlyNonFinite && b.OnlyNonFinite, JSONNonFinite: fromJSON,
		}
	case b.OnlyNonFinite && (a.Kind == Float || a.Kind == Double):
		return Type{Kind: a.Kind, JSONNonFinite: true}
	case b.OnlyNonFinite && integer && !a.Wide:
		return Type{Kind: Double, JSONNonFinite: true}
	case (b.Kind == Float || b.Kind == Double) && (integer && !a.Wide || a.Kind == Float):
		return Type{Kind: Double, JSONNonFinite: fromJSON}
	}
	return Of(String)
}

// wholeDigits is the most digits that a number has before its point.
func (t Type) wholeDigits() uint8 {
	switch t.Kind {
	case Int:
		return 10
	case Long:
		return 19
	default:
		return t.Precision - t.Scale
	}
}

// Conflict is a part of a column that would have to change its type.
type Conflict struct {
	// Path is the field's dotted path in the records.
	Path       string
	Have, Want Type
}

// JoinPath returns the dotted path of inner within the named field. An empty
// inner is the field itself.
func JoinPath(name, inner string) string {
	if inner == "" {
		return name
	}
	return name + "." + inner
}

// FindConflicts returns each part of have that want, a widening of it, changes by more than new
// fields, Iceberg's promotions, or a first type for what was always empty.
func FindConflicts(have, want Type) (conflicts []Conflict) {
	switch {
	case have.Kind == Null, have.Kind == Struct && len(have.Fields) == 0 && want.Kind == Map:
		return nil
	case have.Kind.Nested() && want.Extends(have):
		for i, f := range have.Fields {
			for _, c := range FindConflicts(f.Type, want.Fields[i].Type) {
				if have.Kind == Struct {
					c.Path = JoinPath(f.Source, c.Path)
				}
				conflicts = append(conflicts, c)
			}
		}
		return conflicts
	case !have.Kind.Nested() && want.Reads(have):
		return nil
	default:
		return []Conflict{{Have: have, Want: want}}
	}
}

// Reads reports whether engines read a file written as old correctly as t,
// which must be old or a widening of it. They do if the only differences are
// new fields and Iceberg's promotions.
func (t Type) Reads(old Type) bool {
	switch now, was := t.Stored(), old.Stored(); {
	case was == Int && now == Long, was == Float && now == Double:
		return true
	case was != now || t.Scale != old.Scale, now == Struct && !t.Extends(old):
		return false
	case now == Map && !t.Fields[0].Type.SameStored(old.Fields[0].Type):
		return false
	}
	for i, f := range old.Fields {
		if !t.Fields[i].Type.Reads(f.Type) {
			return false
		}
	}
	return true
}

// Extends reports whether t is of old's kind, and has old's fields in the same positions. A struct that has become
// the branch of a union does not.
func (t Type) Extends(old Type) bool {
	return t.Kind == old.Kind && len(t.Fields) >= len(old.Fields) &&
		slices.EqualFunc(t.Fields[:len(old.Fields)], old.Fields, func(f, g Field) bool { return f.Source == g.Source })
}

// SameStored reports whether the types look alike in a file, ids and names aside.
func (t Type) SameStored(u Type) bool {
	return t.Stored() == u.Stored() && t.Precision == u.Precision && t.Scale == u.Scale &&
		slices.EqualFunc(t.Fields, u.Fields, func(f, g Field) bool {
			return f.Source == g.Source && f.Type.SameStored(g.Type)
		})
}
