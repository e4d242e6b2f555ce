// Package lineage follows a topic's schemas as they change, as docs/evolution.md describes. It works out which
// field of a schema is which column, and how the fields of a value must be renamed to fit the table.
//
// A column is permanently identified by its source name, which is the first name that its field had. The table
// remembers each field as a member (schema.Member). Each field of a new schema makes claims on the members that
// share a name, an alias or a Protobuf number with it, and the strongest claim decides which member it is. Learning
// from a schema a second time changes nothing, and gives the same translation.
package lineage

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/explode"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/rename"
	"github.com/frazil-io/frazil/internal/schema"
)

// A lineage is stored with each of a table's schemas, so it must stay small.
const (
	// maxParts bounds what is followed of one schema. The deepest levels of a larger one are ignored.
	maxParts = 10_000
	// maxVariants bounds all that a table remembers.
	maxVariants = 50_000
	maxWarnings = 16
)

var errTooMany = fmt.Errorf("the topic's schemas have declared more than the limit of %d fields between them: "+
	"give its record types topics of their own", maxVariants)

// Declaration is what a schema says of a row, or of a key. It is comparable.
type Declaration struct {
	// Outline describes the row. It is nil for one that came without a schema.
	Outline *plan.Outline
	// Record describes the whole value, which may have the row within it.
	Record *plan.Outline
	// Branch is the branch that this value has, if Outline is a union.
	Branch  string
	Version int64
	Key     bool
	// Event is set for the row of a change event, which has no record type.
	Event bool
	// Explode is the path of the list whose elements are the rows, each with the value's other fields.
	Explode explode.Path
	// HasRows is set if the table has stored any rows.
	HasRows bool
}

// Settings are the parts of a table's settings that affect its lineage.
type Settings struct {
	// Paths are the paths that settings name. A field at or within one must keep the shape of its values, and so
	// does not become a union's struct. With RejectConflicts no field does.
	Paths           []string
	RejectConflicts bool
	// Renames is the setting rename, or nil.
	Renames *rename.Rules
}

// Reading is how a table reads the rows or the keys of one declaration.
type Reading struct {
	// Lineage is the table's lineage once it accepts such a row. It is the one given to Learn if nothing was
	// learned.
	Lineage *schema.Lineage
	// Columns renames the fields of a row or a key to those of the table's columns. Identity gives a key the names
	// and the shape that the table's first keys had.
	Columns, Identity *column.Translation
	// Wrapped is set if the result has a value that is not a struct in its one field.
	Wrapped bool
	// RecordType is the row's value in the lineage's TypeColumn, or "" if it has none.
	RecordType string
}

// Learn returns the reading of a declaration by a table with the lineage, which may be nil.
func Learn(from *schema.Lineage, d Declaration, settings Settings) (Reading, error) {
	l := learner{Declaration: d, lineage: from.Clone(), rejectsConflicts: settings.RejectConflicts}
	var out Reading
	if !d.Key {
		out.RecordType = l.noteRecordType()
	}
	if d.Outline != nil {
		l.depth = followedDepth(d.Outline)
		root := place{named: namedPaths{rests: settings.Paths}, renames: settings.Renames}
		out.Columns, out.Wrapped = l.root(root)
		if d.Key {
			l.firstForm = true
			out.Identity, _ = l.root(root)
		}
	}
	if l.lineage.Frozen {
		out = Reading{}
	}
	out.Lineage = l.lineage
	if reflect.DeepEqual(from, l.lineage) {
		out.Lineage = from
	} else if len(l.lineage.RecordTypes)+countVariants(&l.lineage.Row) > maxVariants {
		return Reading{}, errTooMany
	}
	return out, nil
}

// learner walks one declaration beside a copy of the lineage, which it changes.
type learner struct {
	Declaration
	lineage          *schema.Lineage
	rejectsConflicts bool
	// recordType is the first name of the row's type, if it has one.
	recordType string
	// depth is the number of levels that are followed.
	depth int
	// firstForm asks for translations that keep the shape which values had before their fields became unions.
	firstForm bool
}

// place is where a node is in the row.
type place struct {
	// path is dotted, for warnings.
	path  string
	depth int
	named namedPaths
	// renames are the entries of the setting rename for the fields at the place.
	renames *rename.Rules
}

func (p place) within(m *schema.Member) place {
	return place{p.of(m.Name), p.depth + 1, p.named.within(m), p.renames.Within(m)}
}

// of returns the dotted path of a field at the place.
func (p place) of(name string) string {
	if p.path == "" {
		return name
	}
	return p.path + "." + name
}

// root translates a whole row or key. Whether that is a union stays as the first schema had it,
// since the table's own columns, and its keys, cannot move into a branch.
func (l *learner) root(at place) (t *column.Translation, wrapped bool) {
	form, n, o := &l.lineage.Value, &l.lineage.Row, l.Outline
	if l.Key {
		form = &l.lineage.Key
	}
	own := schema.Plain
	if o.Union {
		own = schema.Union
	}
	*form = cmp.Or(*form, own)
	if l.Explode != "" {
		return l.exploded(at), false
	}
	if l.lineage.Frozen && *form != own {
		l.warnOfUnion("the whole record")
	}
	isScalarRow := o.Kind != schema.Struct && !l.Key
	switch {
	case o.Union && (*form == schema.Union || l.lineage.Frozen):
		return l.union(n, o, at), false
	case o.Union:
		branch := o.Field(l.Branch)
		if branch.Kind != schema.Struct && !l.Key {
			return l.scalarRow(branch, l.Branch, at), true
		}
		return column.TranslateFields([]column.FieldTranslation{{From: l.Branch, Inner: l.keyOrRow(branch, at)}}), false
	case *form == schema.Union && !l.lineage.Frozen && o.Branch != "":
		m := l.plainBranch(n, o)
		inner := l.node(&m.Inner, o, at.within(m))
		if isScalarRow {
			value := column.FieldTranslation{From: schema.ValueColumn, To: []byte(m.Source), Inner: inner}
			return column.TranslateFields([]column.FieldTranslation{value}), false
		}
		return column.TranslateIntoBranch(m.Source, inner), false
	case isScalarRow:
		return l.scalarRow(o, schema.ValueColumn, at), true
	default:
		return l.keyOrRow(o, at), false
	}
}

// keyOrRow translates a struct whose fields are the table's columns. A key that is not a struct has none.
func (l *learner) keyOrRow(o *plan.Outline, at place) *column.Translation {
	if o.Kind != schema.Struct {
		return nil
	}
	return column.TranslateFields(l.fields(&l.lineage.Row, o, at))
}

// scalarRow translates a row whose one field, from, holds a value that is not a struct.
func (l *learner) scalarRow(o *plan.Outline, from string, at place) *column.Translation {
	row := &plan.Outline{Kind: schema.Struct, Fields: []plan.OutlineField{{Name: schema.ValueColumn, Type: o}}}
	fields := l.fields(&l.lineage.Row, row, at)
	fields[0].From = from
	return column.TranslateFields(fields)
}

// node translates the values of an outline at any place but the root.
func (l *learner) node(n *schema.Node, o *plan.Outline, at place) *column.Translation {
	switch {
	case at.depth > l.depth:
		l.warn("a schema has more than %d parts, so renames and unions are followed only in its first %d levels, "+
			"by masks too", maxParts, l.depth)
		return nil
	case l.lineage.Frozen:
		l.checkUnion(n, o, at)
		if o.Union {
			return l.union(n, o, at)
		}
	case o.Union && !n.Union && len(n.Types) > 0 && (at.named.covered || l.rejectsConflicts):
		return l.flatten(n, o, at)
	case o.Union:
		l.grow(n, o)
		return l.union(n, o, at)
	case n.Union && o.Branch != "":
		m := l.plainBranch(n, o)
		inner := l.node(&m.Inner, o, at.within(m))
		if l.firstForm && m.Source == n.Bare {
			return inner
		}
		return column.TranslateIntoBranch(m.Source, inner)
	}
	notePlainType(n, o)
	return l.contents(n, o, at)
}

// contents translates what is within a struct, a list or a map.
func (l *learner) contents(n *schema.Node, o *plan.Outline, at place) *column.Translation {
	if o.Element == nil {
		return column.TranslateFields(l.fields(n, o, at))
	}
	if n.Element == nil {
		n.Element = &schema.Node{}
	}
	at.depth++
	return column.TranslateElements(l.node(n.Element, o.Element, at))
}

func (l *learner) warn(format string, args ...any) {
	l.lineage.Warnings = WithWarning(l.lineage.Warnings, fmt.Sprintf(format, args...))
}

// WithWarning returns a lineage's warnings with one more, unless they have it or are many already.
func WithWarning(warnings []string, warning string) []string {
	if len(warnings) >= maxWarnings {
		return warnings
	}
	return with(warnings, warning)
}

// with returns the names and those of more that they lack. It leaves the array of names as it is.
func with(names []string, more ...string) []string {
	for _, name := range more {
		if !slices.Contains(names, name) {
			names = append(slices.Clip(names), name)
		}
	}
	return names
}

// followedDepth returns how many levels of the outline have maxParts between them. That is at least one.
func followedDepth(root *plan.Outline) (depth int) {
	parts := 0
	for level := []*plan.Outline{root}; len(level) > 0; depth++ {
		var next []*plan.Outline
		for _, o := range level {
			for _, f := range o.Fields {
				next = append(next, f.Type)
			}
			if o.Element != nil {
				next = append(next, o.Element)
			}
		}
		level, parts = next, parts+len(next)
		if parts > maxParts {
			return max(depth, 1)
		}
	}
	return plan.MaxSchemaDepth
}

func countVariants(n *schema.Node) (count int) {
	for i := range n.Members {
		count += len(n.Members[i].Spellings) + countVariants(&n.Members[i].Inner)
	}
	if n.Element != nil {
		count += countVariants(n.Element)
	}
	return count
}
