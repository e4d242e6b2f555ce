package status

import (
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/schema"
)

// Closest returns the name that typed most likely stands for, if one is near enough.
func Closest(typed string, names []string) (closest string, ok bool) {
	typed = strings.ToLower(typed)
	// A name that holds the other, as shop_orders holds orders, ranks after every typo.
	const shortestPart = 3
	typos := min(1+len(typed)/4, 4)
	best := typos + 2
	for _, name := range names {
		lower := strings.ToLower(name)
		distance := levenshtein.ComputeDistance(typed, lower)
		if distance > typos || distance >= max(len(typed), len(lower)) {
			if min(len(typed), len(lower)) < shortestPart || !strings.Contains(lower, typed) && !strings.Contains(typed, lower) {
				continue
			}
			distance = typos + 1
		}
		if distance < best {
			closest, best = name, distance
		}
	}
	return closest, closest != ""
}

// Places returns where the named columns are in the schema's layout, each once.
func Places(s *schema.Schema, names []string) (places []int, err error) {
	fields := s.Layout()
	for _, name := range names {
		place := s.Named(fields, name)
		if place < 0 {
			return nil, noColumn(fields, name)
		}
		if !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	return places, nil
}

func noColumn(fields []schema.Field, typed string) error {
	names := make([]string, len(fields))
	for i, f := range fields {
		names[i] = f.Name
	}
	typed = fmt.Sprintf("%.249s", typed)
	if name, ok := Closest(typed, names); ok {
		return failure.Errorf(failure.Invalid, "the table has no column %q. Did you mean %s?", typed, name)
	}
	return failure.Errorf(failure.Invalid, "the table has no column %q", typed)
}
