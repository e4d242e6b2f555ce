package plan

import (
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/query/syntax"
	"github.com/frazil-io/frazil/internal/query/token"
	"github.com/frazil-io/frazil/internal/schema"
)

// Term says how to work out what the change of one use does to the result.
type Term struct {
	// Selections has the rows of each use. The earlier uses are read as they are now, and the later ones as they were.
	Selections []*Selection
	// IsLinear is set if the query gives no rows while the changed use gives none. If no row
	// was removed there is then nothing to take away, and if none was added there is nothing to add.
	IsLinear bool
	// Obstacle, unless it is empty, says why a change of the use takes a full run.
	Obstacle string

	// scans names the tables that the term reads in whole, and recombines says if it works out groups again.
	scans      []string
	recombines bool
}

// Selection is some rows of a use, in both their old and their new state.
type Selection struct {
	Use  int
	Kind SelectionKind
	// Term is the position of the term that has the selection, or -1 for Grouped.Selections.
	Term int
	// Probes are for Matching. The rows that are needed pass them all, so any one finds enough.
	Probes []Probe
}

// SelectionKind says which rows a selection has.
type SelectionKind uint8

// The kinds.
const (
	None     SelectionKind = iota
	Changed                // those that were added or removed
	Matching               // those that a probe finds
	All
)

// Probe finds the rows that have any of some values in a column.
type Probe struct {
	Column Column
	From   []Values
	// Margin widens each value to a range, in the units of the column's type.
	Margin int64
	// NullsMatter is set if a null among the values stands for the rows with a null, as it does in a group.
	NullsMatter bool
}

// Values are those that the rows of a selection have in a column.
type Values struct {
	Of     *Selection
	Column Column
}

// Column is a column of a use, or a field within one.
type Column struct {
	// Places has its place in Use.Columns, and then that of each field within the struct before.
	Places []int
	// Path is its name as the setting index has it, and SQL as a query has it.
	Path, SQL string
	FieldID   int
	Type      schema.Type
}

// columnOf returns a column of a use, or false unless an index can find its values. fields is as in ref.
func columnOf(use *Use, place int, fields string) (Column, bool) {
	if place >= len(use.Columns) {
		return Column{}, false
	}
	f := use.Columns[place]
	c := Column{Places: []int{place}, Path: f.Name, SQL: token.QuoteName(f.Name)}
	for _, name := range strings.Split(fields, "\x00")[1:] {
		at := slices.IndexFunc(f.Type.Fields, func(part schema.Field) bool { return syntax.Lower(part.Name) == name })
		if f.Type.Kind != schema.Struct || at < 0 {
			return c, false
		}
		f = f.Type.Fields[at]
		c.Places, c.Path, c.SQL = append(c.Places, at), c.Path+"."+f.Name, c.SQL+"."+token.QuoteName(f.Name)
	}
	c.FieldID, c.Type = f.ID, f.Type
	c.Type.Kind = f.Type.Stored()
	return c, !f.Type.Kind.Nested() && f.Type.Kind != schema.Float && f.Type.Kind != schema.Double
}

// comparesAlike reports whether two values of the columns are equal exactly if their cells are.
func comparesAlike(a, b schema.Type) bool {
	isInteger := func(t schema.Type) bool { return t.Kind == schema.Int || t.Kind == schema.Long }
	return a.Kind == b.Kind && a.Scale == b.Scale || isInteger(a) && isInteger(b)
}
