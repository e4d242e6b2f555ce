package table

import (
	"encoding/json"
	"fmt"
	"slices"

	"github.com/klauspost/compress/zstd"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// This file is the stored format of commits and checkpoints: see docs/format.md.

// Headers and chunks name their schemas by their positions in the file's list.
type (
	storedHeader struct {
		*Header
		Schema int `json:"schema"`
	}
	storedChunk struct {
		*chunk.Chunk
		Schema int `json:"schema"`
	}
	storedCommit struct {
		Header       storedHeader         `json:"header"`
		Schemas      schemas              `json:"schemas,omitzero"` // those after the parent's, which has position 0
		Chunks       []storedChunk        `json:"chunks,omitzero"`
		Added        [Namespaces][]uint64 `json:"added,omitzero"`
		Removed      [Namespaces][]uint64 `json:"retired,omitzero"`
		Superseded   chunk.Seqs           `json:"superseded,omitzero"`
		PurgedMillis int64                `json:"purged_ms,omitzero"`
	}
	storedCheckpoint struct {
		UUID    string                 `json:"uuid"`
		Schemas schemas                `json:"schemas"`
		Headers []storedHeader         `json:"headers"` // the last is the checkpoint's own
		Chunks  []storedChunk          `json:"chunks,omitzero"`
		Lists   [Namespaces]storedList `json:"lists"`
	}
	storedList struct {
		Parts   []storedPart    `json:"parts,omitzero"`
		Changed [Classes]uint64 `json:"changed"`
	}
	storedPart struct {
		Chunk            uint64        `json:"chunk"`
		Older            SupersededSet `json:"base,omitzero"`
		Recent           SupersededSet `json:"recent,omitzero"`
		SupersededMillis int64         `json:"dead_ms,omitzero"`
	}
)

// A zstd frame carries a checksum, so a damaged or torn file does not decode.
// Neither constructor fails with these options.
var (
	packer, _ = zstd.NewWriter(nil,
		zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(128<<10))
	unpacker, _ = zstd.NewReader(nil)
)

func pack[T storedCommit | storedCheckpoint](stored T) ([]byte, error) {
	text, err := json.Marshal(stored)
	return packer.EncodeAll(text, nil), err
}

func unpack[T storedCommit | storedCheckpoint](contents []byte) (stored T, err error) {
	text, err := unpacker.DecodeAll(contents, nil)
	if err == nil {
		err = json.Unmarshal(text, &stored)
	}
	if err != nil {
		err = fmt.Errorf("%w: %w", chunk.ErrDamaged, err)
	}
	return stored, err
}

// schemas lists the schemas that a file refers to. It cannot refer to them by id:
// two with one id look the same to an engine, yet a list column that was always
// empty in the first may hold strings in the second.
type schemas []*schema.Schema

// position returns where the schema is in the list, and adds it if need be.
func (s *schemas) position(of *schema.Schema) int {
	if i := slices.Index(*s, of); i >= 0 {
		return i
	}
	*s = append(*s, of)
	return len(*s) - 1
}

func (s *schemas) storeHeader(h *Header) storedHeader { return storedHeader{h, s.position(h.Schema)} }

func (s *schemas) storeChunk(c *chunk.Chunk) storedChunk {
	if c.Op == schema.Reject {
		return storedChunk{Chunk: c} // its op gives its schema
	}
	return storedChunk{c, s.position(c.Schema)}
}

func (s schemas) header(stored storedHeader) *Header {
	stored.Header.Schema = s[stored.Schema]
	return stored.Header
}

func (s schemas) chunks(stored []storedChunk) map[uint64]*chunk.Chunk {
	byID := make(map[uint64]*chunk.Chunk, len(stored))
	for _, c := range stored {
		c.Chunk.Schema = s[c.Schema].For(c.Op)
		byID[c.ID] = c.Chunk
	}
	return byID
}

func encodeCommit(c *commit, before *schema.Schema) ([]byte, error) {
	used := schemas{before}
	stored := storedCommit{
		Header: used.storeHeader(c.header), Removed: c.removed, Superseded: c.superseded, PurgedMillis: c.purgedMillis,
	}
	for _, added := range c.chunks() {
		stored.Chunks = append(stored.Chunks, used.storeChunk(added))
	}
	stored.Schemas = append(stored.Schemas, used[1:]...)
	for ns, list := range c.added {
		for _, added := range list {
			stored.Added[ns] = append(stored.Added[ns], added.ID)
		}
	}
	return pack(stored)
}

func decodeCommit(contents []byte, before *schema.Schema) (*commit, error) {
	stored, err := unpack[storedCommit](contents)
	if err != nil {
		return nil, err
	}
	known := append(schemas{before}, stored.Schemas...)
	c := &commit{
		header: known.header(stored.Header), removed: stored.Removed,
		superseded: stored.Superseded, purgedMillis: stored.PurgedMillis,
	}
	chunks := known.chunks(stored.Chunks)
	for ns, ids := range stored.Added {
		for _, id := range ids {
			c.added[ns] = append(c.added[ns], chunks[id])
		}
	}
	return c, nil
}

func encodeCheckpoint(uuid string, c checkpoint) ([]byte, error) {
	stored := storedCheckpoint{UUID: uuid}
	for _, header := range append(slices.Clip(c.earlier), c.snapshot.Header) {
		stored.Headers = append(stored.Headers, stored.Schemas.storeHeader(header))
	}
	seen := map[uint64]bool{}
	for ns, list := range c.snapshot.Lists {
		stored.Lists[ns].Changed = list.Changed
		for _, p := range list.Parts {
			part := storedPart{p.ID, p.Older, p.Recent, p.SupersededMillis}
			stored.Lists[ns].Parts = append(stored.Lists[ns].Parts, part)
			if !seen[p.ID] {
				seen[p.ID] = true
				stored.Chunks = append(stored.Chunks, stored.Schemas.storeChunk(p.Chunk))
			}
		}
	}
	for i, s := range stored.Schemas {
		if s != c.snapshot.Schema {
			stored.Schemas[i] = s.ForReaders()
		}
	}
	return pack(stored)
}

func decodeCheckpoint(contents []byte) (uuid string, c checkpoint, err error) {
	stored, err := unpack[storedCheckpoint](contents)
	if err != nil {
		return "", c, err
	}
	known := stored.Schemas
	last := len(stored.Headers) - 1
	for _, header := range stored.Headers[:last] {
		c.earlier = append(c.earlier, known.header(header))
	}
	c.snapshot = &Snapshot{Header: known.header(stored.Headers[last])}
	chunks := known.chunks(stored.Chunks)
	for ns, list := range stored.Lists {
		c.snapshot.Lists[ns].Changed = list.Changed
		for _, p := range list.Parts {
			part := Part{chunks[p.Chunk], p.Older, p.Recent, p.SupersededMillis}
			c.snapshot.Lists[ns].Parts = append(c.snapshot.Lists[ns].Parts, part)
		}
	}
	return stored.UUID, c, nil
}
