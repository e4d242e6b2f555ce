package iceberg

import (
	"math"
	"strconv"

	"github.com/frazil-io/frazil/internal/table"
)

var listSchemas = map[Version]string{V2: listSchema(V2), V3: listSchema(V3)}

func listSchema(v Version) string {
	fields := []string{
		required(500, "manifest_path", avroString),
		required(501, "manifest_length", avroLong),
		required(502, "partition_spec_id", avroInt),
		required(517, "content", avroInt),
		required(515, "sequence_number", avroLong),
		required(516, "min_sequence_number", avroLong),
		required(503, "added_snapshot_id", avroLong),
		required(504, "added_files_count", avroInt),
		required(505, "existing_files_count", avroInt),
		required(506, "deleted_files_count", avroInt),
		required(512, "added_rows_count", avroLong),
		required(513, "existing_rows_count", avroLong),
		required(514, "deleted_rows_count", avroLong),
		optional(507, "partitions", arrayOf(508, record("r508",
			required(509, "contains_null", avroBool),
			optional(518, "contains_nan", avroBool),
			optional(510, "lower_bound", avroBytes),
			optional(511, "upper_bound", avroBytes)))),
	}
	if v == V3 {
		fields = append(fields, optional(520, "first_row_id", avroLong))
	}
	return record("manifest_file", fields...)
}

// listing is what a manifest list says of a manifest.
type listing struct {
	file                      File
	addedFiles, existingFiles int64
	addedRows, existingRows   int64
	deletedFiles, deletedRows int64
	oldest                    uint64 // the lowest sequence number
	firstRow                  int64
}

func (m manifest) listing() listing {
	l := listing{file: m.file, oldest: m.file.Commit, firstRow: math.MaxInt64}
	for _, e := range m.entries {
		if m.adds(e) {
			l.addedFiles++
			l.addedRows += e.rows
		} else {
			l.existingFiles++
			l.existingRows += e.rows
		}
		l.oldest = min(l.oldest, e.added)
		l.firstRow = min(l.firstRow, e.part.FirstRow)
	}
	if len(m.entries) == 0 {
		l.firstRow = 0
	}
	for _, f := range m.deleted {
		l.deletedFiles++
		l.deletedRows += f.Rows
	}
	return l
}

func (t Table) manifestList(s *table.Snapshot, size Sizer) ([]byte, error) {
	var records avro
	manifests := t.manifests(s.Lists[t.Namespace])
	for _, m := range manifests {
		bytes, err := size(m.file)
		if err != nil {
			return nil, err
		}
		t.appendListing(&records, m.listing(), t.URL(m.file), bytes)
	}
	return t.listFile(s, len(manifests), records), nil
}

// listFile returns the snapshot's manifest list, given its records.
func (t Table) listFile(s *table.Snapshot, count int, records avro) []byte {
	id := strconv.FormatUint(s.ID, 10)
	parent := "null"
	if p := t.parent(s.Header); p != 0 {
		parent = strconv.FormatUint(p, 10)
	}
	header := []string{
		"snapshot-id", id, "parent-snapshot-id", parent, "sequence-number", id,
		"format-version", strconv.Itoa(int(t.Version)),
	}
	if t.Version == V3 {
		header = append(header, "first-row-id", strconv.FormatInt(s.FirstRow, 10))
	}
	return container(listSchemas[t.Version], header, count, records)
}

func (t Table) appendListing(a *avro, l listing, url string, bytes int64) {
	commit := int64(l.file.Commit)
	content := int64(contentData)
	if l.file.Kind == DeleteManifest {
		content = contentDeletes
	}
	a.string(url)
	for _, n := range [...]int64{
		bytes, 0, content, commit, int64(l.oldest), commit,
		l.addedFiles, l.existingFiles, l.deletedFiles, l.addedRows, l.existingRows, l.deletedRows,
	} {
		a.long(n)
	}
	a.present(true)
	a.long(0) // an empty array of partition summaries, since the table is not partitioned
	if t.Version == V3 {
		a.optionalLong(l.firstRow, content == contentData)
	}
}
