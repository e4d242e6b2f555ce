// Package suggest finds the name that a user meant to type, for the "Did you mean" of an error message.
package suggest

import (
	"strings"

	"github.com/agnivade/levenshtein"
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
