package table

import (
	"fmt"
	"slices"

	"github.com/zeebo/xxh3"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table/valueindex"
)

// These describe what an index holds, and what to look for in it.
type (
	IndexPath     = valueindex.Path
	IndexPathStep = valueindex.Step
	IndexStepKind = valueindex.StepKind
	IndexRange    = valueindex.Range
)

// The kinds of step in an IndexPath.
const (
	StructField = valueindex.StructField
	ListElement = valueindex.ListElement
	MapEntry    = valueindex.MapEntry
	JSONMember  = valueindex.JSONMember
)

// IndexInfo describes a value index.
type IndexInfo struct {
	// Name is the entry of the setting index. The key's index has a name that no such entry has.
	Name string
	// Paths has one path, or else the key's columns in the order of Options.KeyColumns.
	Paths []IndexPath
	IsKey bool
	// IsWanted is set if it comes from Lease.WantIndex, and not from the settings. It also has the rows with a null.
	IsWanted bool
}

// indexCatalog lists the value indexes that the settings give the snapshots with one schema. It is immutable.
type indexCatalog struct {
	schema   *schema.Schema
	options  *Options
	mode     schema.Mode
	logStart uint64

	infos   []IndexInfo
	entries []catalogEntry // one for each of infos
}

type catalogEntry struct {
	valueindex.Definition
	// identity is the same for two entries if every seq has the same values under both.
	identity uint64
	isWanted bool
	// index is nil if the current snapshot has no such index.
	index *keptIndex
}

func newIndexCatalog(tableUUID string, s *Snapshot, o *Options) *indexCatalog {
	c := &indexCatalog{schema: s.Schema, options: o, mode: s.Decoding.Mode, logStart: s.LogStart}
	for _, name := range o.Index {
		if path, err := valueindex.Resolve(s.Schema, name); err == nil && c.find(name) == nil {
			c.add(tableUUID, IndexInfo{Name: name, Paths: []IndexPath{path}})
		}
	}
	for _, name := range o.wantedIndex {
		if path, err := valueindex.Resolve(s.Schema, name); err == nil {
			c.add(tableUUID, IndexInfo{Name: wantedName(name), Paths: []IndexPath{path}, IsWanted: true})
		}
	}
	if c.mode != schema.Keyed {
		return c
	}
	key := IndexInfo{Name: "(key)", IsKey: true}
	for slices.Contains(o.Index, key.Name) {
		key.Name = "(" + key.Name + ")"
	}
	places := o.KeyColumns(s.Schema).Places
	if len(places) == 0 {
		places = []int{s.Schema.Place(schema.KeyID)}
	}
	for _, place := range places {
		key.Paths = append(key.Paths, valueindex.ColumnPath(s.Schema, place))
	}
	c.add(tableUUID, key)
	return c
}

func (c *indexCatalog) add(tableUUID string, info IndexInfo) {
	identity := fmt.Sprintf("table %s, generation %d, key %t", tableUUID, c.logStart, info.IsKey)
	for _, path := range info.Paths {
		identity += "; " + path.Describe(c.schema)
	}
	if info.IsWanted {
		identity += "; with nulls"
	}
	c.infos = append(c.infos, info)
	c.entries = append(c.entries, catalogEntry{
		Definition: valueindex.Definition{Schema: c.schema, Paths: info.Paths, IsKey: info.IsKey, HasNulls: info.IsWanted},
		identity:   xxh3.HashString(identity), isWanted: info.IsWanted,
	})
}

// describes reports whether the catalog, which may be nil, is that of a snapshot under the options.
func (c *indexCatalog) describes(s *Snapshot, o *Options) bool {
	return c != nil && c.schema == s.Schema && c.options == o && c.mode == s.Decoding.Mode && c.logStart == s.LogStart
}

// isOnDemand reports whether an index is kept only for as long as readers ask for it.
func (c *indexCatalog) isOnDemand(e *catalogEntry) bool {
	return e.isWanted || e.IsKey && len(c.options.Prefix) == 0
}

func (c *indexCatalog) find(name string) *catalogEntry {
	for i := range c.infos {
		if c.infos[i].Name == name {
			return &c.entries[i]
		}
	}
	return nil
}

// KeyColumns lists the columns of a table's key.
type KeyColumns struct {
	// Places are their positions in the schema. The first Prefix of them are those that lookup_prefix names. The
	// first Named also include those that the setting key names. The others follow in the order of the schema.
	Places        []int
	Prefix, Named int
}

// KeyColumns returns the columns of the key under a schema. There are none if the keys have no fields.
func (o *Options) KeyColumns(s *schema.Schema) (k KeyColumns) {
	add := func(place int) bool {
		if place < 0 || slices.Contains(k.Places, place) {
			return false
		}
		f := s.Fields[place]
		namesIt := func(name string) bool { return s.SourceOf(name) == f.Source }
		if !f.Key || len(o.Key) > 0 && !slices.ContainsFunc(o.Key, namesIt) {
			return false
		}
		k.Places = append(k.Places, place)
		return true
	}
	for k.Prefix < len(o.Prefix) && add(s.Find(o.Prefix[k.Prefix])) {
		k.Prefix++
	}
	for _, name := range o.Key {
		add(s.Find(name))
	}
	k.Named = len(k.Places)
	for place := range s.Fields {
		add(place)
	}
	return k
}
