package iceberg

import (
	"slices"
	"strconv"

	"github.com/frazil-io/frazil/internal/schema"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/chunk"
)

// manifest lists the data files, or the delete files, of one group.
//
// A served manifest has no entries for removed files. Only the commit that removed
// them knows of them, and that commit may expire before the manifest does.
type manifest struct {
	file    File
	entries []entry
	deleted []Listed
}

// entry is a data file or a delete file of a part.
type entry struct {
	file File
	part table.Part
	// added is the id of the commit that added the file, and so its sequence number.
	added uint64
	rows  int64
}

// The groups of files that have a manifest each. The first two are the size classes.
const (
	small = iota
	large
	// largeExisting has the large chunks that were there before the last commit that changed that class.
	largeExisting
)

// manifests returns the list's manifests that are not empty, in the order of the
// manifest list.
//
// A Spark stream numbers a snapshot's new files by counting every entry of the
// manifests before theirs, and drops those numbered past added-data-files. So no
// manifest with existing files may come before one with new files, which is why
// the large chunks have two.
func (t Table) manifests(list table.List) []manifest {
	data := [...]manifest{
		small:         {file: File{DataManifest, small, list.Changed[small]}},
		large:         {file: File{DataManifest, large, list.Changed[large]}},
		largeExisting: {file: File{DataManifest, largeExisting, list.Changed[large]}},
	}
	deletes := [table.Classes]manifest{
		small: {file: File{DeleteManifest, small, list.Changed[small]}},
		large: {file: File{DeleteManifest, large, list.Changed[large]}},
	}
	for _, p := range list.Parts {
		group := p.Class()
		for _, e := range t.deletes(p) {
			deletes[group].add(e)
		}
		if group == large && p.Added != list.Changed[large] {
			group = largeExisting
		}
		data[group].add(entry{File{Kind: Data, Of: p.ID}, p, p.Added, p.Rows})
	}
	all := []manifest{data[large], data[small], data[largeExisting], deletes[large], deletes[small]}
	return slices.DeleteFunc(all, func(m manifest) bool { return len(m.entries) == 0 })
}

func (m *manifest) add(e entry) {
	m.entries = append(m.entries, e)
	m.file.Commit = max(m.file.Commit, e.added)
}

// adds reports whether the entry came with the commit that made the manifest.
func (m manifest) adds(e entry) bool { return e.added == m.file.Commit }

var entrySchemas = map[Version]string{V2: entrySchema(V2), V3: entrySchema(V3)}

func entrySchema(v Version) string {
	file := []string{
		required(134, "content", avroInt),
		required(100, "file_path", avroString),
		required(101, "file_format", avroString),
		required(102, "partition", record("r102")),
		required(103, "record_count", avroLong),
		required(104, "file_size_in_bytes", avroLong),
		optional(108, "column_sizes", mapOf(117, avroLong)),
		optional(109, "value_counts", mapOf(119, avroLong)),
		optional(110, "null_value_counts", mapOf(121, avroLong)),
		optional(125, "lower_bounds", mapOf(126, avroBytes)),
		optional(128, "upper_bounds", mapOf(129, avroBytes)),
		optional(143, "referenced_data_file", avroString),
	}
	if v == V3 {
		file = append(file,
			optional(142, "first_row_id", avroLong),
			optional(144, "content_offset", avroLong),
			optional(145, "content_size_in_bytes", avroLong))
	}
	return record("manifest_entry",
		required(0, "status", avroInt),
		optional(1, "snapshot_id", avroLong),
		optional(3, "sequence_number", avroLong),
		optional(4, "file_sequence_number", avroLong),
		required(2, "data_file", record("r2", file...)))
}

// An entry's status, and the content of a file or a manifest.
const (
	statusExisting = 0
	statusAdded    = 1
	statusDeleted  = 2

	contentData    = 0
	contentDeletes = 1
)

// manifestFile renders m with the schema s, which is the same in every snapshot that has m.
func (t Table) manifestFile(m manifest, s *schema.Schema, size Sizer) ([]byte, error) {
	var records avro
	kinds := fieldKinds(s)
	for _, e := range m.entries {
		if m.adds(e) {
			records.long(statusAdded)
		} else {
			records.long(statusExisting)
		}
		for range 3 { // the snapshot id and both sequence numbers
			records.optionalLong(int64(e.added), true)
		}
		if e.file.Kind == Data {
			t.appendDataFile(&records, e, promoteBounds(e.part.Stats, kinds))
			continue
		}
		bytes, err := size(e.file)
		if err != nil {
			return nil, err
		}
		t.appendDeleteFile(&records, e, bytes)
	}
	for _, f := range m.deleted {
		t.appendDeleted(&records, f, m.file.Commit)
	}
	content := "data"
	if m.file.Kind == DeleteManifest {
		content = "deletes"
	}
	return container(entrySchemas[t.Version], []string{
		"schema", string(appendSchema(nil, s)),
		"schema-id", strconv.Itoa(s.ID),
		"partition-spec", "[]",
		"partition-spec-id", "0",
		"format-version", strconv.Itoa(int(t.Version)),
		"content", content,
	}, len(m.entries)+len(m.deleted), records), nil
}

func (t Table) appendDataFile(a *avro, e entry, stats []chunk.Stat) {
	a.long(contentData)
	a.string(t.dataURL(e.part))
	a.string("PARQUET")
	a.long(e.rows)
	a.long(e.part.Bytes)
	appendStats(a, stats, e.rows)
	a.present(false) // referenced_data_file
	if t.Version == V3 {
		a.optionalLong(e.part.FirstRow, true)
		a.present(false) // content_offset
		a.present(false) // content_size_in_bytes
	}
}

func (t Table) appendDeleteFile(a *avro, e entry, bytes int64) {
	target := t.dataURL(e.part)
	a.long(contentDeletes)
	a.string(t.URL(e.file))
	if t.Version == V3 {
		a.string("PUFFIN")
	} else {
		a.string("PARQUET")
	}
	a.long(e.rows)
	a.long(bytes)
	// PyIceberg and ClickHouse find the data file by these bounds, and not by its name below.
	appendStats(a, []chunk.Stat{{ID: deletePathID, Lower: []byte(target), Upper: []byte(target)}}, e.rows)
	a.present(true)
	a.string(target)
	if t.Version == V3 {
		a.present(false) // first_row_id
		a.optionalLong(vectorOffset, true)
		a.optionalLong(vectorLength(bytes, target, e.rows), true)
	}
}
