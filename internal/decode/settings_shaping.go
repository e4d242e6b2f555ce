package decode

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/decode/explode"
	"github.com/frazil-io/frazil/internal/decode/override"
	"github.com/frazil-io/frazil/internal/schema"
)

// wholeValue is the path in columns of a record's whole value.
const wholeValue = string(explode.Whole)

// shapingSettings say how a decoder turns the values of a record into rows.
type shapingSettings struct {
	explode explode.Path
	// valueOverrides parse the JSON that a value holds as text, before it gives rows. They are nil if none do.
	valueOverrides *override.Set
	// storedShaping is what a table stores of those two.
	storedShaping schema.Shaping
}

// takeValueOverrides takes the entries of columns that parse the whole value, or a field on the path to the exploded
// list. It returns the other entries.
func (s *shapingSettings) takeValueOverrides(columns map[string]string) (others map[string]string, err error) {
	others = maps.Clone(columns)
	types := map[string]string{}
	var entries []string
	for _, path := range slices.Sorted(maps.Keys(others)) {
		switch parses := override.OnlyParses(others[path]); {
		case parses && path == wholeValue:
			types[schema.ValueColumn] = others[path]
		case parses && s.explode.PassesThrough(path):
			types[schema.ValueColumn+"."+path] = others[path]
		case path == string(s.explode) && path != wholeValue && path != "":
			return nil, fmt.Errorf("%q: its elements are the rows, so give types to their fields, "+
				"or to %s if they are not objects",
				path, schema.ValueColumn)
		default:
			continue
		}
		entries = append(entries, fmt.Sprintf("%q: %s", path, override.Normalize(others[path])))
		delete(others, path)
	}
	all, err := override.Parse(types)
	if all != nil {
		s.valueOverrides = all.Within(schema.ValueColumn)
		s.storedShaping.Parsed = "{" + strings.Join(entries, ", ") + "}"
	}
	return others, err
}

// overridesByRowPath lets an entry within the exploded list apply to the row's field. If the
// record's own field of that name has an entry too, it follows that field to its new name.
func (s *shapingSettings) overridesByRowPath(types map[string]string) map[string]string {
	byRowPath := maps.Clone(types)
	for path := range types {
		if _, inElement := s.explode.InElement(path); inElement {
			delete(byRowPath, path)
		}
	}
	outside := maps.Clone(byRowPath)
	for path, typeText := range types {
		inner, inElement := s.explode.InElement(path)
		if !inElement {
			continue
		}
		byRowPath[inner] = typeText
		if renamed := explode.ParentPrefix + inner; outside[inner] != "" && outside[renamed] == "" {
			byRowPath[renamed] = outside[inner]
		}
	}
	return byRowPath
}

// checkShaping reports a setting about the shape of rows that contradicts a table's stored state.
func (s *shapingSettings) checkShaping(state State) error {
	now, stored := s.storedShaping, state.Decoding.Shaping
	switch {
	case state.Decoding.Format == "":
		return nil
	case now.Explode != stored.Explode:
		return schema.CheckSetting("explode", now.Explode, stored.Explode)
	case now.Parsed != stored.Parsed:
		return fmt.Errorf("columns: it has %s for the text that holds the rows, but had %s when the table was built",
			cmp.Or(now.Parsed, "nothing"), cmp.Or(stored.Parsed, "nothing"))
	default:
		return nil
	}
}
