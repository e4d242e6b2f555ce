package decode

import (
	"strings"

	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/rename"
	"github.com/frazil-io/frazil/internal/schema"
)

// declaration is where a plan declares the type of a row.
type declaration struct {
	plan *plan.Plan
	// path is the dotted path of the row within the value, such as an envelope's after.
	path string
	// wrapped is set if the value became the row's one field, named value, and rebuilt if the row was
	// made from the value, so that only its own fields tell its type.
	wrapped, rebuilt bool
	// renaming is how the row's fields were renamed for the table, or nil if none were.
	renaming *renaming
	// ties then gave them the names that the setting rename ties them to. It is nil if there are none.
	ties *rename.Matcher
}

// rowType returns the declared type of the row, with the table's names for its fields.
func (d declaration) rowType() schema.Type { return d.ties.Type(d.followedType()) }

// followedType returns the declared type of the row, after the renames that its schema shows.
func (d declaration) followedType() schema.Type {
	if d.renaming == nil {
		return d.writtenType()
	}
	d.wrapped = d.path == "" && d.plan.Type.Kind != schema.Struct
	t := d.writtenType()
	if at := findField(t, d.renaming.branch); at >= 0 {
		t = schema.StructOf(t.Fields[at])
	}
	if len(t.Fields) == 0 {
		return t
	}
	return d.renaming.Columns.Type(t)
}

// writtenType returns the declared type of the row, with the record's names for its fields.
func (d declaration) writtenType() schema.Type {
	t := d.plan.Type
	if d.rebuilt {
		return schema.StructOf()
	}
	if d.wrapped {
		return schema.StructOf(schema.Field{Source: schema.ValueColumn, Type: t})
	}
	for name := range strings.FieldsFuncSeq(d.path, func(c rune) bool { return c == '.' }) {
		at := findField(t, name)
		if at < 0 {
			return schema.StructOf()
		}
		t = t.Fields[at].Type
	}
	if t.Kind != schema.Struct {
		return schema.StructOf()
	}
	return t
}
