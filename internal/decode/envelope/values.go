package envelope

import (
	"bytes"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
)

// These functions look into values. Each takes nil for a value that is absent.

func is(v column.Value, kind schema.Kind) bool { return v != nil && v[0].Kind == kind }

func isInteger(v column.Value) bool { return is(v, schema.Long) || is(v, schema.Int) }

func isTrue(v column.Value) bool { return is(v, schema.Bool) && v[0].Int != 0 }

// present returns v, or nil if it is null.
func present(v column.Value) column.Value {
	if is(v, schema.Null) {
		return nil
	}
	return v
}

// field returns the named field of v, or nil if that is absent or null, or if v is not a struct.
func field(v column.Value, name string) column.Value {
	if !is(v, schema.Struct) {
		return nil
	}
	return present(v.Field(name))
}

// fieldInAnyCase is field for a name in any letter case. One in the same case comes first.
func fieldInAnyCase(v column.Value, name []byte) (found column.Value) {
	if !is(v, schema.Struct) {
		return nil
	}
	for f := range v.Parts() {
		if bytes.Equal(f[0].Name, name) {
			return present(f)
		}
		if found == nil && bytes.EqualFold(f[0].Name, name) {
			found = f
		}
	}
	return present(found)
}

// structField is field for a field that must be a struct.
func structField(v column.Value, name string) column.Value {
	if f := field(v, name); is(f, schema.Struct) {
		return f
	}
	return nil
}

// hasText reports whether the named field of v is a string.
func hasText(v column.Value, name string) bool { return is(field(v, name), schema.String) }

// text returns the string in the named field of v, or nil.
func text(v column.Value, name string) []byte {
	if f := field(v, name); is(f, schema.String) {
		return f[0].Bytes
	}
	return nil
}

// hasOnly reports whether every field of the struct v has one of the names.
func hasOnly(v column.Value, names []string) bool {
	for f := range v.Parts() {
		if !slices.Contains(names, string(f[0].Name)) {
			return false
		}
	}
	return true
}
