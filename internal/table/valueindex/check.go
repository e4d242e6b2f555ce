package valueindex

import (
	"bytes"
	"math"

	"github.com/frazil-io/frazil/internal/column"
)

// Checker decides from a row's own values whether a query selects it. It belongs to one goroutine.
//
// JSON text that is not valid has no members. A member of which the index is doubtful
// is compared as it is written, without the spaces between its parts.
type Checker struct {
	// whole and exact cut no value, and stored gives a row's values as the index has them.
	whole, stored extractor
	exact         *Search
}

// NewChecker returns a checker, which the caller must release. It fails as NewSearch does.
func NewChecker(d *Definition, q Query) (*Checker, error) {
	exact, err := newSearch(d, q, math.MaxInt)
	return &Checker{
		whole: extractor{Definition: d, maxBytes: math.MaxInt}, stored: extractor{Definition: d, maxBytes: MaxValueBytes},
		exact: exact,
	}, err
}

// StartBatch sets the rows that Selects is asked about.
func (c *Checker) StartBatch(rows column.Rows) {
	c.whole.startBatch(rows)
	c.stored.startBatch(rows)
}

// Selects reports whether the query selects a row of the batch, and value is the first entry under
// which a search for that query finds it. So of all the entries of a row, at most one passes.
func (c *Checker) Selects(search *Search, row int, value []byte) bool {
	var first []byte
	for _, entry := range c.stored.entries(row) {
		if search.matches(entry) && (first == nil || search.merger.descending) {
			first = entry
		}
	}
	if !bytes.Equal(first, value) {
		return false
	}
	for _, whole := range c.whole.read(row) {
		if c.exact.matches(whole) {
			return true
		}
	}
	return false
}

// Release ends the checker.
func (c *Checker) Release() { c.exact.Release() }
