package source

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table/dv"

	"github.com/frazil-io/frazil/internal/column"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table/keyindex"
)

// deletes is all that a snapshot's delete files say.
type deletes struct {
	snapshot *Snapshot
	// vectors and positions are by the path of the data file. A vector is read when its file is.
	vectors   map[string]*deleteFile
	positions map[string]*roaring64.Bitmap
	// groups are by partition. Those of the partition "" apply to every file.
	groups map[string][]*equalityGroup
	// latest has, for the hash of each group and deleted values, the highest sequence number of such a delete.
	// It goes to files when it outgrows its share of memory.
	latest *keyindex.Map
	key    []byte

	// progress is told how many rows of the delete files have been loaded. Vectors do not count.
	progress            Progress
	doneRows, totalRows int64
}

// equalityGroup is the equality deletes of one partition that compare the same fields.
type equalityGroup struct {
	number uint64
	ids    []int
	// paths has the names that lead to each of those fields. fields are the columns that they start from.
	paths        [][]string
	fields       []iceberg.NestedField
	lastSequence int64
}

// loadDeletes reads the delete files. The caller must close the result, even after an error.
func (s *Snapshot) loadDeletes(ctx context.Context, arena *memory.Arena, progress Progress) (*deletes, error) {
	d := &deletes{
		snapshot: s, vectors: map[string]*deleteFile{}, positions: map[string]*roaring64.Bitmap{},
		groups: map[string][]*equalityGroup{}, latest: keyindex.NewMap(false, arena), progress: progress,
	}
	for _, f := range s.deleteFiles {
		if f.vector == nil {
			d.totalRows += f.rows
		}
	}
	sequences := make(map[string]int64, len(s.files))
	for i := range s.files {
		sequences[s.files[i].path] = s.files[i].sequence
	}
	for i := range s.deleteFiles {
		f := &s.deleteFiles[i]
		if f.vector == nil {
			d.advance(0)
			prefetch(ctx, s.table.storage, s.deleteFiles[i:], func(f *deleteFile) *file { return &f.file })
		}
		var err error
		switch {
		case f.vector != nil && f.vector.ReferencedDataFile() == nil:
			err = fmt.Errorf("a deletion vector in %s names no data file", f.path)
		case f.vector != nil:
			d.vectors[*f.vector.ReferencedDataFile()] = f
		case f.equalityIDs != nil:
			err = d.loadEqualities(ctx, f, uint64(i))
		default:
			err = d.loadPositions(ctx, f, sequences)
		}
		if err != nil {
			return d, err
		}
	}
	return d, nil
}

func (d *deletes) close() { d.latest.Clear() }

func (d *deletes) advance(rows int) {
	d.doneRows += int64(rows)
	d.progress(d.doneRows, d.totalRows)
}

// loadPositions reads a file of position deletes. sequences has the sequence number of each data file.
func (d *deletes) loadPositions(ctx context.Context, f *deleteFile, sequences map[string]int64) error {
	columns := iceberg.PositionalDeleteSchema
	p := &projection{fields: columns.Fields(), mapping: columns.NameMapping()}
	for deleted, err := range d.snapshot.table.storage.readFile(ctx, &f.file, p, 0) {
		if err != nil {
			return err
		}
		for _, row := range deleted.rows {
			if len(row) != 1+len(p.fields) {
				return fmt.Errorf("read %s: a position delete lacks its file or its position", f.path)
			}
			path, position := row[1].Bytes, row[2].Int
			if sequence, isLive := sequences[string(path)]; !isLive || sequence > f.sequence {
				continue
			}
			if d.positions[string(path)] == nil {
				d.positions[string(path)] = roaring64.New()
			}
			d.positions[string(path)].Add(uint64(position))
		}
		d.advance(len(deleted.rows))
	}
	return nil
}

// loadEqualities reads a file of equality deletes. number is its group's, if it is the first of one.
func (d *deletes) loadEqualities(ctx context.Context, f *deleteFile, number uint64) error {
	groups := d.groups[f.partition]
	at := slices.IndexFunc(groups, func(g *equalityGroup) bool { return slices.Equal(g.ids, f.equalityIDs) })
	if at < 0 {
		g := &equalityGroup{number: number, ids: f.equalityIDs}
		if err := g.findFields(d.snapshot); err != nil {
			return fmt.Errorf("read %s: %w", f.path, err)
		}
		at, groups = len(groups), append(groups, g)
		d.groups[f.partition] = groups
	}
	g := groups[at]
	g.lastSequence = max(g.lastSequence, f.sequence)
	p := &projection{fields: g.fields, mapping: d.snapshot.table.metadata.NameMapping()}
	for deleted, err := range d.snapshot.table.storage.readFile(ctx, &f.file, p, 0) {
		if err != nil {
			return err
		}
		for _, row := range deleted.rows {
			hash := d.hash(g, row)
			if earlier, _ := d.latest.Get(hash); earlier.Seq < uint64(f.sequence) {
				d.latest.Put(hash, keyindex.Entry{Seq: uint64(f.sequence)})
			}
		}
		d.advance(len(deleted.rows))
	}
	return nil
}

// findFields finds the group's fields. A delete still applies after its column has been dropped. Such a
// column is read under a name that no other has, beside the table's own.
func (g *equalityGroup) findFields(s *Snapshot) error {
	schemas := slices.Concat(s.table.metadata.Schemas(), []*iceberg.Schema{s.schema})
	slices.Reverse(schemas)
	for _, id := range g.ids {
		at := slices.IndexFunc(schemas, func(in *iceberg.Schema) bool { return pathTo(in.Fields(), id) != nil })
		if at < 0 {
			return fmt.Errorf("it compares field %d, which no schema of the table has", id)
		}
		path := pathTo(schemas[at].Fields(), id)
		if at > 0 {
			path[0].Name = fmt.Sprintf("\x00%d", id)
		}
		var names []string
		for _, f := range path {
			names = append(names, f.Name)
		}
		g.paths, g.fields = append(g.paths, names), withField(g.fields, path[0])
	}
	return nil
}

// pathTo returns the structs around the field with the id, and then that field. It is nil if there is none.
func pathTo(fields []iceberg.NestedField, id int) []iceberg.NestedField {
	for _, f := range fields {
		if f.ID == id {
			return []iceberg.NestedField{f}
		}
		if inner, isStruct := f.Type.(*iceberg.StructType); isStruct {
			if path := pathTo(inner.FieldList, id); path != nil {
				return append([]iceberg.NestedField{f}, path...)
			}
		}
	}
	return nil
}

// withField appends f, unless the fields have one of its name.
func withField(fields []iceberg.NestedField, f iceberg.NestedField) []iceberg.NestedField {
	if slices.ContainsFunc(fields, func(have iceberg.NestedField) bool { return have.Name == f.Name }) {
		return fields
	}
	return append(fields, f)
}

// hash returns the hash of a row's values in the group's fields. A null equals a null.
func (d *deletes) hash(g *equalityGroup, row column.Value) keyindex.Hash {
	const null = math.MaxUint64
	d.key = binary.AppendUvarint(d.key[:0], g.number)
	for _, path := range g.paths {
		v := row
		for i := 0; i < len(path) && v != nil; i++ {
			v = v.Field(path[i])
		}
		if v == nil {
			d.key = binary.AppendUvarint(d.key, null)
			continue
		}
		d.key = append(binary.AppendUvarint(d.key, uint64(len(v[0].Bytes))), v[0].Bytes...)
		d.key = binary.AppendVarint(binary.AppendVarint(d.key, v[0].Int), v[0].High)
	}
	return d.latest.Hash(d.key)
}

// fileDeletes are the deletes that apply to one data file.
type fileDeletes struct {
	*deletes
	sequence int64
	// deleted is nil if no position is.
	deleted interface{ Contains(position uint64) bool }
	later   []*equalityGroup
}

func (d *deletes) of(ctx context.Context, f *dataFile) (fileDeletes, error) {
	own := fileDeletes{deletes: d, sequence: f.sequence}
	if vector := d.vectors[f.path]; vector != nil && vector.sequence >= f.sequence {
		// A vector has all the file's earlier position deletes too.
		bitmap, err := dv.ReadDV(fileSystem{ctx, d.snapshot.table.storage, vector.bytes}, vector.vector)
		if err != nil {
			return own, fmt.Errorf("read %s: %w", vector.path, err)
		}
		own.deleted = bitmap
	} else if positions := d.positions[f.path]; positions != nil {
		own.deleted = positions
	}
	for _, partition := range slices.Compact([]string{"", f.partition}) {
		for _, g := range d.groups[partition] {
			if g.lastSequence > f.sequence {
				own.later = append(own.later, g)
			}
		}
	}
	return own, nil
}

// isDeleted reports whether the row at a position is. It must have the fields of the later groups.
func (f *fileDeletes) isDeleted(position int64, row column.Value) bool {
	if f.deleted != nil && f.deleted.Contains(uint64(position)) {
		return true
	}
	for _, g := range f.later {
		if latest, _ := f.latest.Get(f.hash(g, row)); latest.Seq > uint64(f.sequence) {
			return true
		}
	}
	return false
}
