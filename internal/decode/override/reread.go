package override

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// CheckRereading reports a stored field that these overrides would read from its record in another way, and yet leave
// as it is stored. A number that was taken for seconds is stored as a time, which says nothing of milliseconds.
func (s *Set) CheckRereading(stored schema.Type) error {
	for _, f := range stored.Fields {
		set := s
		if stored.Kind == schema.Struct {
			set = s.field([]byte(f.Source))
		}
		err := set.CheckRereading(f.Type)
		if f.Pin != "" && set.typeText != "" && f.Pin != set.typeText {
			if was, _ := parse(f.Pin); was != nil && was.leaf().readsUnlike(set.target.leaf()) {
				err = fmt.Errorf("its values were read as %s, and what the records held is not stored, "+
					"so they cannot be read as %s", f.Pin, set.typeText)
			}
		}
		if err != nil {
			return plan.In([]byte(f.Source), err)
		}
	}
	return nil
}

// NeedsSpelling reports whether these overrides might give a stored leaf another value than they give its record's
// field, because its earlier type has not kept how the record wrote it. As text, 1.10 is not 1.1.
func (s *Set) NeedsSpelling(stored schema.Field) bool {
	was, is := stored.Type.Kind, s.field([]byte(stored.Source)).target.kind
	isTime := func(k schema.Kind) bool { return k >= schema.Date && k <= schema.Timestamptz }
	switch {
	case was == schema.Float, was == schema.Double:
		return is == schema.String
	case stored.Pin == "", was == schema.Int, was == schema.Long, was == schema.String:
		return false
	default:
		return is == schema.String || isTime(was) && !isTime(is)
	}
}

// leaf returns the target of the elements of a list, or of the values of a map, or else t itself.
func (t *target) leaf() *target {
	for len(t.parts) > 0 {
		t = t.parts[len(t.parts)-1]
	}
	return t
}

// readsUnlike reports whether both are times, or both bytes, that the same record gives other values of.
func (t *target) readsUnlike(other *target) bool {
	isTime := func(t *target) bool { return t.clock || t.kind >= schema.Date && t.kind <= schema.Timestamptz }
	if isTime(t) && isTime(other) {
		onlyAddsLayout := t.layout == nil && other.layout != nil && other.layout.changesNoReading()
		isAlike := t.unit == other.unit && reflect.DeepEqual(t.layout, other.layout)
		return t.clock != other.clock || !isAlike && !onlyAddsLayout
	}
	return t.kind == schema.Binary && other.kind == schema.Binary && t.encoding != other.encoding
}

// changesNoReading reports whether a layout gives no other time for a value that could be read without it.
// One of digits alone might, since it matches counts of days and of seconds too.
func (l *layout) changesNoReading() bool {
	return !l.contradictsISO && strings.Trim(l.forms[0], "0123456789") != ""
}
