package logical

import (
	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/schema"
)

// ParseDecimal returns the number that text spells, with the least precision
// and scale that hold it, or as a string past 38 digits. It reports whether the
// text is a number.
func ParseDecimal(text []byte, scratch *plan.Scratch) (column.Node, bool) {
	n, err := fromText(text, &schema.Type{}, scratch)
	return n, err == nil
}
