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
	// SnapshotID is 0 for a table that has never had rows.
	SnapshotID int64
	SchemaID   int
}

// Current returns the table's current snapshot with its current schema.
func (t *Table) Current() Version {
	v := Version{SchemaID: t.metadata.CurrentSchema().ID}
	if snapshot := t.metadata.CurrentSnapshot(); snapshot != nil {
		v.SnapshotID = snapshot.SnapshotID
	}
	return v
}

// ErrExpired means that a table no longer has a version.
var ErrExpired = errors.New("the snapshot that the import chose has expired, or the table was replaced")

// Snapshot is one version of a table.
type Snapshot struct {
	// Columns is the struct of the rows' columns.
	Columns schema.Type
	// Identifiers names the columns that the table declares as its key.
	Identifiers []string
	// CommittedAt is when the table got these rows.
	CommittedAt time.Time

	table  *Table
	schema *iceberg.Schema
	// files are in the order in which they were written, as far as the table knows it.
	files       []dataFile
	deleteFiles []deleteFile
}

// Snapshot lists the files of a version.
func (t *Table) Snapshot(ctx context.Context, v Version) (*Snapshot, error) {
	schemas := t.metadata.Schemas()
	at := slices.IndexFunc(schemas, func(s *iceberg.Schema) bool { return s.ID == v.SchemaID })
	snapshot := t.metadata.SnapshotByID(v.SnapshotID)
	if at < 0 || snapshot == nil && v.SnapshotID != 0 {
		return nil, ErrExpired
	}
	s := &Snapshot{table: t, schema: schemas[at], CommittedAt: time.UnixMilli(0)}
	var err error
	if s.Columns, err = structType(s.schema.Fields()); err != nil {
		return nil, err
	}
	for _, f := range s.schema.Fields() {
		if slices.Contains(s.schema.IdentifierFieldIDs, f.ID) {
			s.Identifiers = append(s.Identifiers, f.Name)
		}
	}
	if snapshot == nil {
		return s, nil
	}
	s.CommittedAt = time.UnixMilli(snapshot.TimestampMs)
	return s, s.listFiles(ctx, snapshot)
}

// Rows counts the rows of the snapshot's data files, including those that it has deleted.
func (s *Snapshot) Rows() (rows int64) {
	for i := range s.files {
		rows += s.files[i].rows
	}
	return rows
}
