package publish

import (
	"maps"
	"slices"

	"github.com/frazil-io/frazil/internal/iceberg"
	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// coldTable describes one namespace of a table as an Iceberg table in the lake.
// One that has been stored is never changed: a roll replaces it with a changed copy.
type coldTable struct {
	Format Format `json:"format"`
	// Tag starts the names of its rendered files. It changes with anything that their bytes depend on.
	Tag string `json:"tag"`
	// Metadata is the file numbered Version. It is nil while that is yet to be rendered.
	Version  int    `json:"version"`
	Metadata []byte `json:"metadata"`
	// Snapshots are those that the metadata file lists, oldest first.
	Snapshots []coldSnapshot `json:"snapshots"`
	// Files are the keys that the current snapshot needs.
	Files []string `json:"files"`
	// Expiring has the keys that only earlier snapshots need, with the time at which each stopped being current.
	Expiring map[string]int64 `json:"retired,omitzero"`
	// Copies describes the files that stand in for chunks with superseded rows, by key.
	Copies map[string]*chunk.Chunk `json:"copies,omitzero"`
}

type coldSnapshot struct {
	// Header is the commit's header, with the time, parent and rows of the roll.
	Header *table.Header  `json:"header"`
	Schema *schema.Schema `json:"schema"`
	// Version is the number of the first metadata file that lists the snapshot.
	Version int `json:"version"`
}

// maxListed bounds the snapshots of a metadata file. The files of an unlisted snapshot still stay until they expire.
const maxListed = 100

func (c *coldTable) current() coldSnapshot { return c.Snapshots[len(c.Snapshots)-1] }

// neededKeys returns every file that the table at dir needs.
func (c *coldTable) neededKeys(dir string) []string {
	keys := slices.AppendSeq(slices.Clone(c.Files), maps.Keys(c.Expiring))
	for version := c.Snapshots[0].Version; version <= c.Version; version++ {
		keys = append(keys, metadataKey(dir, version))
	}
	return keys
}

// inheritHistory gives c, which has only the files of the current snapshot, that
// snapshot and the history of the table before it. before is empty for a new table.
func (c *coldTable) inheritHistory(before *coldTable, current coldSnapshot) {
	c.Version = before.Version
	if len(before.Snapshots) > 0 && !current.masksMoreThan(before.current()) {
		maps.Copy(c.Expiring, before.Expiring)
		for _, key := range before.Files {
			c.Expiring[key] = current.Header.Millis
		}
		for _, key := range c.Files {
			delete(c.Expiring, key)
		}
		if c.Tag == before.Tag {
			c.Snapshots = slices.Clone(before.Snapshots[max(len(before.Snapshots)-maxListed+1, 0):])
		}
	}
	c.Snapshots = append(c.Snapshots, current)
}

// masksMoreThan reports whether the earlier snapshot may hold values that s hides, so that its
// files must go at once. That is so if the masks changed, or a rename brought a column under a mask.
func (s coldSnapshot) masksMoreThan(earlier coldSnapshot) bool {
	return s.Header.Decoding.Mask != earlier.Header.Decoding.Mask || s.Schema.Purges() > earlier.Schema.Purges()
}

// afterExpiry returns a copy of c without the snapshots and files that had stopped
// being current by limitMillis. It returns c itself if there are none.
func (c *coldTable) afterExpiry(limitMillis int64) *coldTable {
	next := *c
	for len(next.Snapshots) > 1 && next.Snapshots[1].Header.Millis <= limitMillis {
		next.Snapshots = next.Snapshots[1:]
		next.Metadata = nil
	}
	next.Expiring = maps.Clone(c.Expiring)
	maps.DeleteFunc(next.Expiring, func(_ string, millis int64) bool { return millis <= limitMillis })
	if next.Metadata != nil && len(next.Expiring) == len(c.Expiring) {
		return c
	}
	return &next
}

// renderMetadata gives c its next metadata file.
func (c *coldTable) renderMetadata(renderer iceberg.Table) {
	var listed []*table.Header
	for _, s := range c.Snapshots {
		h := *s.Header
		h.Schema = s.Schema
		listed = append(listed, &h)
	}
	c.Version++
	c.Metadata = renderer.AppendMetadata(nil, iceberg.NewState(listed, false))
}
