package publish

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"

	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/lake/bucket"
)

// These are the names that Iceberg's Hadoop tables use, which engines read with no catalog.
const (
	metadataSuffix = ".metadata.json"
	hintName       = "version-hint.text"
)

func metadataDir(dir string) string { return dir + "/metadata" }

func metadataKey(dir string, version int) string {
	return fmt.Sprintf("%s/v%d%s", metadataDir(dir), version, metadataSuffix)
}

// parseVersion returns the version in a key, and whether the key is a metadata file of the table at dir.
func parseVersion(dir, key string) (int, bool) {
	version, _ := strconv.Atoi(strings.TrimSuffix(strings.TrimPrefix(path.Base(key), "v"), metadataSuffix))
	return version, key == metadataKey(dir, version)
}

// metadataFiles writes the metadata files and the version hint of the cold table at dir.
type metadataFiles struct {
	bucket bucket.Bucket
	files  *lake.Inventory
	dir    string
}

// show makes c's metadata file the one that readers find. isPlaced says that the file is known to be there.
func (m metadataFiles) show(ctx context.Context, c *coldTable, isPlaced bool) error {
	if !isPlaced {
		if err := m.place(ctx, c); err != nil {
			return err
		}
	}
	later := metadataKey(m.dir, c.Version+1)
	_, err := bucket.Read(ctx, m.bucket, later)
	switch {
	case err == nil:
		return &lake.UnknownFileError{Key: later}
	case !errors.Is(err, fs.ErrNotExist):
		return err
	}
	return m.updateHint(ctx, c.Version)
}

// place writes c's metadata file, unless it is there.
func (m metadataFiles) place(ctx context.Context, c *coldTable) error {
	key := metadataKey(m.dir, c.Version)
	found, err := bucket.Read(ctx, m.bucket, key)
	if errors.Is(err, fs.ErrNotExist) {
		found = c.Metadata
		err = m.bucket.Create(ctx, key, c.Metadata)
	}
	switch {
	case errors.Is(err, fs.ErrExist):
		return lake.ErrRaced
	case err != nil:
		return err
	case !bytes.Equal(found, c.Metadata):
		return &lake.UnknownFileError{Key: key}
	}
	m.files.Note(key, int64(len(found)))
	return nil
}

// updateHint points the version hint at the latest metadata file. The hint is the one object that
// is overwritten, and not every store can make that conditional. So an owner that has been replaced
// may overwrite a later hint. It therefore looks again after each write, and puts the later one back.
func (m metadataFiles) updateHint(ctx context.Context, version int) error {
	key := metadataDir(m.dir) + "/" + hintName
	for {
		found, err := bucket.Read(ctx, m.bucket, key)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		hinted, _ := strconv.Atoi(string(found))
		if hinted == version {
			return nil
		}
		highest, err := m.highestVersion(ctx)
		if err != nil || hinted == highest {
			return err
		}
		if err := m.bucket.Put(ctx, key, strings.NewReader(strconv.Itoa(highest))); err != nil {
			return err
		}
		if version, err = m.highestVersion(ctx); err != nil || version == highest {
			return err
		}
	}
}

func (m metadataFiles) highestVersion(ctx context.Context) (highest int, err error) {
	keys, err := m.bucket.List(ctx, metadataDir(m.dir))
	for key := range keys {
		if version, ok := parseVersion(m.dir, key); ok {
			highest = max(highest, version)
		}
	}
	return highest, err
}
