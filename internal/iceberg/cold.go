package iceberg

import (
	"fmt"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/table"
)

// Cold describes a table that is written to the lake at intervals. Each of its snapshots
// stands for many commits, and so is an overwrite.
type Cold struct {
	// Tag starts the name of every rendered file.
	Tag string
	// DataURL says where a part's rows are.
	DataURL func(table.Part) string
}

// Listed is a file as a cold snapshot's manifests list it.
type Listed struct {
	URL, Format string
	IsDelete    bool
	Rows, Bytes int64
	// Snapshot is the id of the snapshot that added the file.
	Snapshot uint64
	// FirstRow is for a data file in v3.
	FirstRow *int64
	// Target is the data file of a delete file. Offset and Length place a deletion vector in its file.
	Target         string
	Offset, Length *int64
}

// Rendered is a file, with its path below the table's location.
type Rendered struct {
	Path     string
	Contents []byte
}

// ColdSnapshot is what a cold table needs for a snapshot, besides data files and delete files.
type ColdSnapshot struct {
	Manifests []Rendered
	List      Rendered
	// Totals are the namespace's. They count the data files that were added and removed since the parent.
	Totals table.Totals
}

// DeleteFiles returns the delete files of the snapshot, for Render.
func (t Table) DeleteFiles(s *table.Snapshot) (files []File) {
	for _, p := range s.Lists[t.Namespace].Parts {
		for _, e := range t.deletes(p) {
			files = append(files, e.file)
		}
	}
	return files
}

// RenderCold renders the manifests of a cold snapshot, given the files of its parent.
// size must know the delete files.
//
// Unlike the manifests of a served snapshot, they say exactly what changed: a file that the parent
// lacks is added by this snapshot, and one that only the parent has is deleted by it.
// So their bytes depend on the parent, which their names include.
func (t Table) RenderCold(s *table.Snapshot, parent []Listed, size Sizer) (ColdSnapshot, error) {
	out := ColdSnapshot{Totals: s.Lists[t.Namespace].Totals()}
	var records avro
	for _, m := range t.coldManifests(s, parent) {
		contents, err := t.manifestFile(m, t.Namespace.Schema(s.Schema), size)
		if err != nil {
			return out, err
		}
		l := m.listing()
		kind := "deletes"
		if m.file.Kind == DataManifest {
			kind = "data"
			out.Totals.AddedChunks, out.Totals.AddedRows = l.addedFiles, l.addedRows
			out.Totals.RemovedChunks, out.Totals.RemovedRows = l.deletedFiles, l.deletedRows
		}
		path := fmt.Sprintf("metadata/%s%s-%s-%d-after-%d.avro", t.Cold.Tag, renderer, kind, s.ID, s.Parent)
		out.Manifests = append(out.Manifests, Rendered{path, contents})
		t.appendListing(&records, l, t.Location+"/"+path, int64(len(contents)))
	}
	out.List = Rendered{t.Path(File{Kind: ManifestList, Commit: s.ID}), t.listFile(s, len(out.Manifests), records)}
	return out, nil
}

// coldManifests returns a manifest of data files and one of delete files, unless either would be empty.
func (t Table) coldManifests(s *table.Snapshot, parent []Listed) []manifest {
	data := manifest{file: File{Kind: DataManifest, Commit: s.ID}}
	deletes := manifest{file: File{Kind: DeleteManifest, Commit: s.ID}}
	unmatched := make(map[string]Listed, len(parent))
	for _, f := range parent {
		unmatched[f.URL] = f
	}
	add := func(to *manifest, e entry, url string) {
		e.added = s.ID
		if before, ok := unmatched[url]; ok {
			e.added = before.Snapshot
		}
		delete(unmatched, url)
		to.entries = append(to.entries, e)
	}
	for _, p := range s.Lists[t.Namespace].Parts {
		add(&data, entry{file: File{Kind: Data, Of: p.ID}, part: p, rows: p.Rows}, t.dataURL(p))
		for _, e := range t.deletes(p) {
			add(&deletes, e, t.URL(e.file))
		}
	}
	for _, f := range parent {
		_, gone := unmatched[f.URL]
		switch {
		case !gone:
		case !f.IsDelete:
			data.deleted = append(data.deleted, f)
		case t.Version == V3 || !strings.EqualFold(f.Format, "puffin"): // v2 cannot name a deletion vector
			deletes.deleted = append(deletes.deleted, f)
		}
	}
	isEmpty := func(m manifest) bool { return len(m.entries)+len(m.deleted) == 0 }
	return slices.DeleteFunc([]manifest{data, deletes}, isEmpty)
}

// appendDeleted appends the entry of a file that the snapshot with the id deletes.
// It has no bounds, which would keep values of rows that may have been erased.
func (t Table) appendDeleted(a *avro, f Listed, id uint64) {
	a.long(statusDeleted)
	a.optionalLong(int64(id), true)
	a.optionalLong(int64(f.Snapshot), true) // a snapshot's id is its sequence number
	a.optionalLong(int64(f.Snapshot), true)
	if f.IsDelete {
		a.long(contentDeletes)
	} else {
		a.long(contentData)
	}
	a.string(f.URL)
	a.string(f.Format)
	a.long(f.Rows)
	a.long(f.Bytes)
	appendStats(a, nil, f.Rows)
	a.present(f.IsDelete)
	if f.IsDelete {
		a.string(f.Target)
	}
	if t.Version == V3 {
		for _, n := range []*int64{f.FirstRow, f.Offset, f.Length} {
			a.present(n != nil)
			if n != nil {
				a.long(*n)
			}
		}
	}
}
