package table

import (
	"encoding/json"

	"github.com/zeebo/xxh3"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// families works out the Family of new chunks. Chunks of one family store a seq's row in the same way, so one can be
// encoded again from the others. That holds if they have the same columns, and no rebuild or rewrite lies between them.
type families struct {
	// The schema seldom changes, so the hash of the last one is kept for each op.
	schemas [schema.Ops]*schema.Schema
	hashes  [schema.Ops]uint64
}

// of returns the family of a chunk that the commit with the header adds.
func (f *families) of(c *chunk.Chunk, h *Header) uint64 {
	if f.schemas[c.Op] != c.Schema {
		columns, _ := json.Marshal(c.Schema.Layout()) // fields always encode
		f.schemas[c.Op] = c.Schema
		f.hashes[c.Op] = xxh3.Hash(columns)
	}
	return f.hashes[c.Op] + h.LogStart
}
