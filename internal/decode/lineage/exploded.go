package lineage

import (
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/explode"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// exploded translates a row that has the fields of one element of a list, and then those of its record.
func (l *learner) exploded(at place) *column.Translation {
	list := l.Outline
	if l.Explode != explode.Whole {
		for name := range strings.SplitSeq(string(l.Explode), ".") {
			if list != nil {
				list = list.Field(name)
			}
		}
	}
	element := &plan.Outline{}
	if list != nil && list.Element != nil && !list.Element.Union {
		element = list.Element
	}
	fields := l.fields(&l.lineage.Row, element, at)
	if l.Explode == explode.Whole || l.Outline.Kind != schema.Struct || l.Outline.Union {
		return column.TranslateFields(fields)
	}
	record := *l.Outline
	record.Fields = slices.Clone(record.Fields)
	for i := range record.Fields {
		f := &record.Fields[i]
		if element.Field(f.Name) != nil {
			f.Name = explode.ParentPrefix + f.Name
		}
		// An old name that the elements have too belonged to another column.
		f.Label.Aliases = slices.Clone(f.Label.Aliases)
		for j, alias := range f.Label.Aliases {
			if element.Field(alias) != nil {
				f.Label.Aliases[j] = explode.ParentPrefix + alias
			}
		}
	}
	return column.TranslateFields(append(fields, l.fields(&l.lineage.Row, &record, at)...))
}
