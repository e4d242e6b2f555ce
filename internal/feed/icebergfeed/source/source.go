// Package source reads the rows of an Iceberg table that another program wrote. It never writes to it.
//
// Apache's library reads the catalog, the metadata, the manifests and the deletion vectors. Its scanner is not
// used, for four reasons. It holds a whole row group, and every equality delete, in memory. It misses an equality
// delete whose column was promoted from int to long. It leaves out partition columns that a file does not store. And
// it does not say where a row was in its file, which a copy needs in order to resume.
package source

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	icebergtable "github.com/apache/iceberg-go/table"

	"github.com/frazil-io/frazil/internal/schema"
)

// Address says where a table is. It has either Metadata, or Table and Catalog.
type Address struct {
	// Metadata is the URL or the path of a metadata file. A URL may have the options that the lake's has.
	Metadata string
	// Table is the table's namespace and name.
	Table   []string
	Catalog Catalog
}

// String names the table. It holds no options, and so no credential.
func (a Address) String() string {
	if a.Metadata == "" {
		return "table " + strings.Join(a.Table, ".")
	}
	location, _ := splitOptions(a.Metadata)
	return location
}

// splitOptions cuts the query off a URL.
func splitOptions(text string) (location string, options url.Values) {
	location, query, _ := strings.Cut(text, "?")
	options, _ = url.ParseQuery(query) // The store's driver refuses what it does not know.
	return location, options
}

// Table is one version of a table's metadata.
type Table struct {
	metadata icebergtable.Metadata
	storage  *storage
}

// Open reads the table's metadata.
func Open(ctx context.Context, a Address) (*Table, error) {
	if a.Metadata == "" {
		return a.Catalog.load(ctx, a.Table)
	}
	location, options := splitOptions(a.Metadata)
	s := newStorage(location, options, nil)
	files := func(ctx context.Context) (icebergio.IO, error) { return s.wholeFiles(ctx), nil }
	loaded, err := icebergtable.NewFromLocation(ctx, nil, location, files, nil)
	if err != nil {
		return nil, fmt.Errorf("read its metadata file: %w", err)
	}
	return &Table{metadata: loaded.Metadata(), storage: s}, nil
}

// Version says which rows of a table are read, and with which columns.
type Version struct {
	// SnapshotID is noSnapshot for a table that has never had rows.
	SnapshotID int64
	SchemaID   int
}

const noSnapshot = -1

// Current returns the table's current snapshot with its current schema.
func (t *Table) Current() Version {
	v := Version{SnapshotID: noSnapshot, SchemaID: t.metadata.CurrentSchema().ID}
	if snapshot := t.metadata.CurrentSnapshot(); snapshot != nil {
		v.SnapshotID = snapshot.SnapshotID
	}
	return v
}

// ErrExpired means that a table no longer has a version.
var ErrExpired = errors.New("the snapshot that the import chose has expired, or the table was replaced")

// Snapshot is one version of a table.
type Snapshot struct {
	Version Version
	// Columns is the struct of the rows' columns.
	Columns schema.Type
	// Identifiers names the columns that the table declares as its key.
	Identifiers []string
	// UUIDs names the columns of that type, whose values are read as text in lower case.
	UUIDs []string
	// WrittenAt is when the table was last given rows.
	WrittenAt time.Time
	// IsIncomplete is set if Frazil wrote the table, and knew that it may lack records.
	IsIncomplete bool

	table  *Table
	schema *iceberg.Schema
	// files are in the order in which they were written, as far as the table knows it.
	files       []dataFile
	deleteFiles []deleteFile
}

// Progress is told how many rows some work has passed, and of how many.
type Progress func(doneRows, totalRows int64)

// Snapshot lists the files of a version.
func (t *Table) Snapshot(ctx context.Context, v Version, progress Progress) (*Snapshot, error) {
	schemas := t.metadata.Schemas()
	at := slices.IndexFunc(schemas, func(s *iceberg.Schema) bool { return s.ID == v.SchemaID })
	snapshot := t.metadata.SnapshotByID(v.SnapshotID)
	if at < 0 || snapshot == nil && v.SnapshotID != noSnapshot {
		return nil, ErrExpired
	}
	s := &Snapshot{
		Version: v, WrittenAt: time.UnixMilli(0), IsIncomplete: t.metadata.Properties()["frazil.incomplete"] == "true",
		table: t, schema: schemas[at],
	}
	var err error
	if s.Columns, err = structType(s.schema.Fields()); err != nil {
		return nil, err
	}
	for _, f := range s.schema.Fields() {
		if slices.Contains(s.schema.IdentifierFieldIDs, f.ID) {
			s.Identifiers = append(s.Identifiers, f.Name)
		}
		if _, isUUID := f.Type.(iceberg.UUIDType); isUUID {
			s.UUIDs = append(s.UUIDs, f.Name)
		}
	}
	if snapshot == nil {
		return s, nil
	}
	s.WrittenAt = time.UnixMilli(t.lastWrite(snapshot).TimestampMs)
	return s, s.listFiles(ctx, snapshot, progress)
}

// lastWrite returns the last snapshot up to s that may have added rows, or else the oldest that the table still has.
// Compactions and deletes of old rows go on after a sink has stopped, and say nothing of how far it has read.
func (t *Table) lastWrite(s *icebergtable.Snapshot) *icebergtable.Snapshot {
	for range t.metadata.Snapshots() { // Damaged metadata may have a circle of parents.
		addsNoRows := s.Summary != nil &&
			(s.Summary.Operation == icebergtable.OpReplace || s.Summary.Operation == icebergtable.OpDelete)
		if !addsNoRows || s.ParentSnapshotID == nil {
			break
		}
		parent := t.metadata.SnapshotByID(*s.ParentSnapshotID)
		if parent == nil {
			break
		}
		s = parent
	}
	return s
}

// Rows counts the rows of the snapshot's data files, including those that it has deleted.
func (s *Snapshot) Rows() (rows int64) {
	for i := range s.files {
		rows += s.files[i].rows
	}
	return rows
}
