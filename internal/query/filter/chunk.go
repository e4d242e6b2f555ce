package filter

import (
	"io"
	"slices"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// maxFilteredValues bounds the values that one test looks for in a chunk's bloom filter.
const maxFilteredValues = 1024

// Allows reports whether the chunk's statistics leave room for a row that passes. The test must be false for a null.
func (t *Test) Allows(c *chunk.Chunk) bool {
	f, written := c.Field(t.FieldID)
	if !written {
		return false // the column is newer than the chunk, where it is null
	}
	at := slices.IndexFunc(c.Stats, func(s chunk.Stat) bool { return s.ID == t.FieldID })
	if at < 0 || !t.IsColumn() {
		return true
	}
	lower, upper := c.Stats[at].Bounds(f.Type)
	reaches := func(v column.Node) bool { return upper.Kind == schema.Null || v.Compare(&upper) <= 0 }
	starts := func(v column.Node) bool { return lower.Kind == schema.Null || v.Compare(&lower) >= 0 }
	switch {
	case c.Stats[at].Nulls == c.Rows:
		return false
	case t.Op == Greater, t.Op == AtLeast:
		return reaches(t.Values[0])
	case t.Op == Less, t.Op == AtMost:
		return starts(t.Values[0])
	case t.Op == OneOf:
		return slices.ContainsFunc(t.Values, func(v column.Node) bool { return reaches(v) && starts(v) })
	default:
		return true
	}
}

// HasBloomFilter reports whether the chunk has a bloom filter that can answer the test.
func (t *Test) HasBloomFilter(c *chunk.Chunk) bool {
	return t.Op == OneOf && t.IsColumn() && len(t.Values) <= maxFilteredValues && slices.Contains(c.Indexed, t.FieldID)
}

// MayPass asks a chunk's bloom filters whether it may have a row that passes all the tests.
func MayPass(c *chunk.Chunk, file io.ReaderAt, tests []Test) (bool, error) {
	for _, t := range tests {
		if !t.HasBloomFilter(c) {
			continue
		}
		if may, err := c.MayHold(file, t.FieldID, t.Values); !may || err != nil {
			return false, err
		}
	}
	return true, nil
}

// MayBeNull reports whether the statistics of the parts leave room for a row that is null at the path.
func (p *Path) MayBeNull(parts []table.Part) bool {
	hasNoNull := func(s chunk.Stat) bool { return s.ID == p.FieldID && s.Nulls == 0 }
	mayHaveNull := func(part table.Part) bool { return !slices.ContainsFunc(part.Stats, hasNoNull) }
	return !p.IsColumn() || slices.ContainsFunc(parts, mayHaveNull)
}
