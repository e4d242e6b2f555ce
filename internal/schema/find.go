package schema

import (
	"fmt"
	"slices"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/failure/suggest"
)

// FindColumns returns where the named columns are in the schema's layout, each once.
// The error for an unknown name suggests the closest one.
func (s *Schema) FindColumns(names []string) (places []int, err error) {
	fields := s.Layout()
	for _, name := range names {
		place := s.Named(fields, name)
		if place < 0 {
			return nil, unknownColumn(fields, name)
		}
		if !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	return places, nil
}

func unknownColumn(fields []Field, typed string) error {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	typed = fmt.Sprintf("%.249s", typed)
	if name, ok := suggest.Closest(typed, names); ok {
		return failure.Errorf(failure.Invalid, "the table has no column %q. Did you mean %s?", typed, name)
	}
	return failure.Errorf(failure.Invalid, "the table has no column %q", typed)
}
