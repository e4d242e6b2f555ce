package lineage

import (
	"slices"

	"github.com/frazil-io/frazil/internal/schema"
)

// TypeColumn is the name of the column that tells several record types apart.
const TypeColumn = "_record_type"

// noteRecordType makes the lineage remember the row's type. It returns the row's value in the type column, if any.
func (l *learner) noteRecordType() string {
	lineage, o := l.lineage, l.Record
	if o != nil && o.Union {
		o = o.Field(l.Branch)
	}
	if o == nil || o.Kind != schema.Struct || o.Name == "" || l.Event {
		lineage.Untyped = lineage.Untyped || lineage.TypeColumn == ""
		return ""
	}
	if len(lineage.RecordTypes) == 0 && l.HasRows {
		lineage.Untyped = true
	}
	at := slices.IndexFunc(lineage.RecordTypes, func(have schema.Variant) bool { return have.Name == o.Name })
	if at < 0 {
		at = slices.IndexFunc(lineage.RecordTypes, func(have schema.Variant) bool {
			return slices.ContainsFunc(with(o.Aliases, o.Name), func(name string) bool {
				return name == have.Name || slices.Contains(have.Aliases, name)
			})
		})
	}
	if at < 0 {
		at = len(lineage.RecordTypes)
		lineage.RecordTypes = append(lineage.RecordTypes, schema.Variant{Name: o.Name})
	}
	own := &lineage.RecordTypes[at]
	own.Aliases = with(with(own.Aliases, o.Name), o.Aliases...)
	// A union with a column for each branch is learned whole, whichever branch this value has.
	if !l.Outline.Union || lineage.Value == schema.Plain {
		l.recordType = own.Name
	}
	if len(lineage.RecordTypes) > 1 && lineage.TypeColumn == "" {
		l.addTypeColumn()
	}
	if lineage.TypeColumn == "" {
		return ""
	}
	return own.Name
}

func (l *learner) addTypeColumn() {
	lineage := l.lineage
	if lineage.Frozen {
		if !l.Outline.Union { // There each type has a column of its own.
			l.warn("the topic has several record types, and nothing in the table tells their rows apart" + rebuildAdvice +
				" for a column " + TypeColumn)
		}
		return
	}
	at := indexMembers(&lineage.Row).add(TypeColumn)
	lineage.TypeColumn = lineage.Row.Members[at].Source
	if lineage.Untyped {
		l.warn("%s is null in the rows from before the topic's second record type, because some of them had "+
			"no type: the others are of type %.200s", TypeColumn, lineage.RecordTypes[0].Name)
	}
}
