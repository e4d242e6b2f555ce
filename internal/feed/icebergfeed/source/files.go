package source

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"unique"

	"github.com/apache/iceberg-go"
	icebergtable "github.com/apache/iceberg-go/table"
)

// file is what is needed of a manifest's entry. The entry itself has statistics that take far more memory.
type file struct {
	path        string
	bytes, rows int64
	sequence    int64
	// partition is the same for the files of one partition of one spec. It is empty in an unpartitioned spec.
	partition string
}

type dataFile struct {
	file
	// constants has the values of the identity partition's columns, by field id.
	constants map[int]any
}

type deleteFile struct {
	file
	// equalityIDs are the field ids of an equality delete, in order.
	equalityIDs []int
	// vector is the entry of a deletion vector.
	vector iceberg.DataFile
}

func (s *Snapshot) listFiles(ctx context.Context, snapshot *icebergtable.Snapshot, progress Progress) error {
	files := s.table.storage.wholeFiles(ctx)
	manifests, err := snapshot.Manifests(files)
	if err != nil {
		return fmt.Errorf("read its list of manifests: %w", err)
	}
	var doneRows, totalRows int64
	for _, manifest := range manifests {
		totalRows += max(manifest.AddedRows(), 0) + max(manifest.ExistingRows(), 0) // Version 1 need not count them.
	}
	constants := map[string]map[int]any{} // by partition
	// Writers put the newest manifest first, and version 1 has no sequence numbers to say more.
	for _, manifest := range slices.Backward(manifests) {
		for entry, err := range manifest.Entries(files, true) {
			if err = cmp.Or(err, ctx.Err()); err != nil {
				return fmt.Errorf("read manifest %s: %w", manifest.FilePath(), err)
			}
			if err := s.addFile(entry, int(manifest.PartitionSpecID()), constants); err != nil {
				return err
			}
			doneRows += entry.DataFile().Count()
		}
		progress(doneRows, max(doneRows, totalRows))
	}
	slices.SortStableFunc(s.files, func(a, b dataFile) int { return cmp.Compare(a.sequence, b.sequence) })
	return nil
}

func (s *Snapshot) addFile(entry iceberg.ManifestEntry, specID int, constants map[string]map[int]any) error {
	listed, spec := entry.DataFile(), s.table.metadata.PartitionSpecByID(specID)
	f := file{
		path: listed.FilePath(), bytes: listed.FileSizeBytes(), rows: listed.Count(),
		sequence: max(entry.SequenceNum(), 0),
	}
	isVector := icebergtable.IsDeletionVector(listed)
	switch {
	case spec == nil:
		return fmt.Errorf("%s has partition spec %d, which the table lacks", f.path, specID)
	case len(listed.KeyMetadata()) > 0:
		return fmt.Errorf("%s is encrypted, and Frazil reads no encrypted table", f.path)
	case !isVector && !strings.EqualFold(string(listed.FileFormat()), string(iceberg.ParquetFile)):
		return fmt.Errorf("%s is in the format %s, and Frazil reads only Parquet: set the table's "+
			"write.format.default to parquet, and rewrite all its files", f.path, listed.FileFormat())
	case !spec.IsUnpartitioned():
		f.partition = unique.Make(describePartition(spec, listed.Partition())).Value()
	}
	switch listed.ContentType() {
	case iceberg.EntryContentData:
		if constants[f.partition] == nil {
			constants[f.partition] = identityValues(spec, listed.Partition())
		}
		s.files = append(s.files, dataFile{file: f, constants: constants[f.partition]})
	case iceberg.EntryContentEqDeletes:
		ids := slices.Sorted(slices.Values(listed.EqualityFieldIDs()))
		if len(ids) == 0 {
			return fmt.Errorf("the equality delete file %s names no columns", f.path)
		}
		s.deleteFiles = append(s.deleteFiles, deleteFile{file: f, equalityIDs: ids})
	default:
		deletes := deleteFile{file: f}
		if isVector {
			deletes.vector = listed
		}
		s.deleteFiles = append(s.deleteFiles, deletes)
	}
	return nil
}

// describePartition returns text that tells a partition from every other. An int and a long give the same.
func describePartition(spec *iceberg.PartitionSpec, values map[int]any) string {
	text := fmt.Sprint(spec.ID())
	for _, f := range spec.Fields() {
		if value := values[f.FieldID]; value == nil {
			text += " null"
		} else {
			text += fmt.Sprintf(" %q", fmt.Sprint(value))
		}
	}
	return text
}

func identityValues(spec *iceberg.PartitionSpec, values map[int]any) map[int]any {
	byColumn := map[int]any{}
	for _, f := range spec.Fields() {
		if _, isIdentity := f.Transform.(iceberg.IdentityTransform); isIdentity {
			byColumn[f.SourceID()] = values[f.FieldID]
		}
	}
	return byColumn
}
