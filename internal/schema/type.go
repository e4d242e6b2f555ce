// Package schema describes a table's columns: their types, names and field
// ids, and how they change when a value does not fit.
//
// Every value in this package is immutable once built, so schemas are shared freely between goroutines and
// snapshots.
//
// Nodes send each other these types as gob, which matches fields by their Go names. So the names of exported fields
// are part of the wire format, as their JSON names are of the stored format: rename neither.
package schema

import (
	"fmt"
	"slices"
	"strings"
)

// Kind is the family of a type. There are only kinds that every engine can read.
type Kind uint8

// The kinds. Their numbers are part of the stored format.
const (
	Null Kind = iota // no value seen yet: fits every type
	Bool
	Int
	Long
	Float
	Double
	Decimal
	Date        // days since 1970
	Timestamp   // microseconds since 1970, on no particular clock
	Timestamptz // microseconds since 1970 UTC
	String
	Binary
	Struct
	List
	Map
)

var kindNames = [...]string{
	"null", "boolean", "int", "long", "float", "double", "decimal", "date",
	"timestamp", "timestamptz", "string", "binary", "struct", "list", "map",
}

// String returns the kind's name in Iceberg.
func (k Kind) String() string { return kindNames[k] }

// Nested reports whether values of the kind hold other values.
func (k Kind) Nested() bool { return k >= Struct }

// MaxPrecision is the most digits that a decimal holds.
const MaxPrecision = 38

// Type is the type of a column or of a part of one.
type Type struct {
	Kind      Kind  `json:"kind"`
	Precision uint8 `json:"precision,omitzero"`
	Scale     uint8 `json:"scale,omitzero"`
	// Wide marks a long that has held a value which a double would round.
	Wide bool `json:"wide,omitzero"`
	// OnlyNonFinite marks a string that has held nothing but NaN, Infinity and -Infinity, which
	// JSON writers put in quotes. A double holds those too, so a number still makes it one.
	OnlyNonFinite bool `json:"only_non_finite,omitzero"`
	// JSONNonFinite marks a float or a double that has had one of those from JSON, bare or in quotes.
	// As text its infinities are then Infinity and -Infinity again, and not +Inf and -Inf.
	JSONNonFinite bool `json:"json_non_finite,omitzero"`
	// Fields are a struct's fields, a list's element, or a map's key and value.
	Fields []Field `json:"fields,omitzero"`
}

// Field is a named part of a nested type. A type that describes a record,
// and not yet a table, has no ID or Name.
type Field struct {
	ID int `json:"id"`
	// Name is the column's name: the field's latest in the records, with a suffix if that clashes.
	Name string `json:"name"`
	// Source is the field's first name in the records, with a suffix if another field had that before. It never
	// changes. Decoded values and keys use this name, whatever their record called the field.
	Source string `json:"source"`
	// Renamed is the field's latest name, in the records or from the setting rename, if it has ever had another.
	Renamed string `json:"renamed,omitzero"`
	// Key marks a column that delete rows carry too.
	Key bool `json:"key,omitzero"`
	// Pin is the type override, from the setting columns, that the field was created under, if any.
	// Nodes send it to each other under this Go name, so the name cannot change.
	Pin  string `json:"pin,omitzero"`
	Type Type   `json:"type"`
}

// Of returns the type of a kind that takes no parameters.
func Of(k Kind) Type { return Type{Kind: k} }

// DecimalOf returns the type decimal(precision, scale).
func DecimalOf(precision, scale uint8) Type {
	return Type{Kind: Decimal, Precision: precision, Scale: scale}
}

// StructOf returns a struct of the fields.
func StructOf(fields ...Field) Type { return Type{Kind: Struct, Fields: fields} }

// ListOf returns a list of elem.
func ListOf(elem Type) Type {
	return Type{Kind: List, Fields: []Field{{Source: "element", Type: elem}}}
}

// MapOf returns a map from key to value.
func MapOf(key, value Type) Type {
	return Type{Kind: Map, Fields: []Field{{Source: "key", Type: key}, {Source: "value", Type: value}}}
}

// Stored returns the kind that files and engines see. Iceberg has no type for
// the elements of a list that was always empty, nor for a struct without
// fields. Both are strings until a value says more: null, and "{}".
func (t Type) Stored() Kind {
	if t.Kind == Null || t.Kind == Struct && len(t.Fields) == 0 {
		return String
	}
	return t.Kind
}

// Equal reports whether the types are the same, apart from ids, column names and type overrides.
func (t Type) Equal(u Type) bool {
	return t.Kind == u.Kind && t.Precision == u.Precision && t.Scale == u.Scale && t.Wide == u.Wide &&
		t.OnlyNonFinite == u.OnlyNonFinite && t.JSONNonFinite == u.JSONNonFinite &&
		slices.EqualFunc(t.Fields, u.Fields, func(f, g Field) bool {
			return f.Source == g.Source && f.Key == g.Key && f.Type.Equal(g.Type)
		})
}

// Columns counts the leaves of the type, since each of those is a column in a Parquet file.
func (t Type) Columns() int {
	n := 0
	for _, f := range t.Fields {
		n += f.Type.Columns()
	}
	return max(n, 1)
}

// String formats the type as settings and messages do: list<decimal(9,2)>.
func (t Type) String() string {
	if t.Kind == Decimal {
		return fmt.Sprintf("decimal(%d,%d)", t.Precision, t.Scale)
	}
	if !t.Kind.Nested() {
		return t.Kind.String()
	}
	parts := make([]string, len(t.Fields))
	for i, f := range t.Fields {
		parts[i] = f.Type.String()
		if t.Kind == Struct {
			parts[i] = f.Source + ":" + parts[i]
		}
	}
	return t.Kind.String() + "<" + strings.Join(parts, ",") + ">"
}
