package mask

import (
	"fmt"
	"maps"

	"github.com/frazil-io/frazil/internal/decode/explode"
	"github.com/frazil-io/frazil/internal/schema"
)

// FollowExplode makes the masks hold for rows that are made from the elements of the list at the path. A mask
// within the list then covers the row's field, and one on a field of the record also covers it under the name that
// it gets if an element has the same field. It must be called before the set is used, and leaves its ID as it is.
func (s *Set) FollowExplode(path explode.Path) error {
	if s == nil || path == "" || path == explode.Whole {
		return nil
	}
	element := s.root.field([]byte(path))
	if element != nil && element.action != "" {
		return fmt.Errorf("it covers %q, whose elements are the rows: name their fields, or %s if they are not objects",
			path, schema.ValueColumn)
	}
	if element != nil {
		// An element that is itself a list has those fields within the row's value.
		inValue := &rule{fields: map[string]*rule{schema.ValueColumn: element}}
		s.root = *s.root.union(element).union(inValue)
	}
	renamed := &rule{fields: map[string]*rule{}}
	for name, r := range s.root.fields {
		renamed.fields[explode.ParentPrefix+name] = r
	}
	s.root = *s.root.union(renamed)
	return nil
}

// union returns a rule that masks all that either does. Each may be nil.
func (r *rule) union(other *rule) *rule {
	switch {
	case r == nil:
		return other
	case other == nil, r.action == dropped:
		return r
	case other.action != "":
		return other
	case r.action != "":
		return r
	}
	both := &rule{fields: maps.Clone(r.fields), isMap: r.isMap || other.isMap}
	for name, inner := range other.fields {
		both.fields[name] = both.fields[name].union(inner)
	}
	return both
}
