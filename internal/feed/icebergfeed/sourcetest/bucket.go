package sourcetest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io/fs"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/apache/iceberg-go"
	icebergio "github.com/apache/iceberg-go/io"
	"github.com/apache/iceberg-go/table"
	"github.com/stretchr/testify/require"
)

// NewIn creates a table of version 2 at a location in a bucket, and keeps the bucket's objects in a map by key.
func NewIn(t testing.TB, location string, objects map[string][]byte, columns *iceberg.Schema) *Table {
	t.Helper()
	metadata, err := table.NewMetadata(columns, iceberg.UnpartitionedSpec, table.UnsortedSortOrder, location, nil)
	require.NoError(t, err)
	b := &bucket{objects: objects, metadata: metadata}
	return &Table{table.New([]string{"db", "orders"}, metadata, "", b.fileSystem, b), t}
}

// bucket is the file system of one table, and its catalog.
type bucket struct {
	mu       sync.Mutex
	objects  map[string][]byte
	metadata table.Metadata
	commits  int
}

func (b *bucket) fileSystem(context.Context) (icebergio.IO, error) { return b, nil }

func keyOf(location string) string { return strings.SplitN(location, "/", 4)[3] }

func (b *bucket) Open(location string) (icebergio.File, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return icebergio.FS(fstest.MapFS{"object": {Data: b.objects[keyOf(location)]}}).Open("object")
}

func (b *bucket) WriteFile(location string, contents []byte) error {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.objects[keyOf(location)] = contents
	return nil
}

func (b *bucket) Remove(string) error { return fs.ErrPermission }

func (b *bucket) Create(location string) (icebergio.FileWriter, error) {
	return &upload{bucket: b, location: location}, nil
}

type upload struct {
	bytes.Buffer
	bucket   *bucket
	location string
}

func (u *upload) Close() error { return u.bucket.WriteFile(u.location, u.Bytes()) }

func (b *bucket) LoadTable(_ context.Context, name table.Identifier) (*table.Table, error) {
	return table.New(name, b.metadata, b.metadataLocation(), b.fileSystem, b), nil
}

func (b *bucket) metadataLocation() string {
	return fmt.Sprintf("%s/metadata/%05d.metadata.json", b.metadata.Location(), b.commits)
}

func (b *bucket) CommitTable(
	_ context.Context, _ table.Identifier, _ []table.Requirement, updates []table.Update,
) (_ table.Metadata, location string, err error) {
	if b.metadata, err = table.UpdateTableMetadata(b.metadata, updates, ""); err != nil {
		return nil, "", err
	}
	b.commits++
	text, err := json.Marshal(b.metadata)
	if err != nil {
		return nil, "", err
	}
	return b.metadata, b.metadataLocation(), b.WriteFile(b.metadataLocation(), text)
}
