package lake

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"strings"

	apache "github.com/apache/iceberg-go"

	"github.com/frazil-io/frazil/internal/iceberg"
	"github.com/frazil-io/frazil/internal/lake/bucket"
	"github.com/frazil-io/frazil/internal/table"
)

// readListed returns the data files and delete files of a cold table's current snapshot.
// Its error wraps fs.ErrNotExist if a manifest has gone from the lake, or is damaged.
func (o *Owner) readListed(ctx context.Context, t *table.Table, v table.Namespace, c *cold) ([]iceberg.Listed, error) {
	dir := viewDir(v, o.name)
	damaged := func(key string, err error) error {
		return fmt.Errorf("%s is as good as gone (%w): %w", key, fs.ErrNotExist, err)
	}
	key := dir + "/" + o.iceberg(t, v, c).Path(iceberg.File{Kind: iceberg.ManifestList, Commit: c.current().ID})
	contents, err := bucket.Read(ctx, o.lake.Bucket, key)
	if err != nil {
		return nil, err
	}
	manifests, err := apache.ReadManifestList(bytes.NewReader(contents))
	if err != nil {
		return nil, damaged(key, err)
	}
	var files []iceberg.Listed
	for _, m := range manifests {
		// The lake may have had another URL then.
		key = dir + "/metadata" + m.FilePath()[max(strings.LastIndex(m.FilePath(), "/"), 0):]
		contents, err = bucket.Read(ctx, o.lake.Bucket, key)
		if err != nil {
			return nil, err
		}
		entries, err := apache.ReadManifest(m, bytes.NewReader(contents), true)
		if err != nil {
			return nil, damaged(key, err)
		}
		for _, e := range entries {
			files = append(files, listed(e))
		}
	}
	return files, nil
}

func listed(e apache.ManifestEntry) iceberg.Listed {
	f := e.DataFile()
	out := iceberg.Listed{
		URL: f.FilePath(), Format: string(f.FileFormat()), IsDelete: f.ContentType() != apache.EntryContentData,
		Rows: f.Count(), Bytes: f.FileSizeBytes(), Snapshot: uint64(e.SnapshotID()),
		FirstRow: f.FirstRowID(), Offset: f.ContentOffset(), Length: f.ContentSizeInBytes(),
	}
	if target := f.ReferencedDataFile(); target != nil {
		out.Target = *target
	}
	return out
}

// putManifests writes the manifests of a cold snapshot and then their list, and returns their keys.
func (o *Owner) putManifests(ctx context.Context, dir string, s iceberg.ColdSnapshot) (keys []string, err error) {
	for _, m := range s.Manifests {
		key := dir + "/" + m.Path
		if err := o.put(ctx, key, bytes.NewReader(m.Contents), int64(len(m.Contents))); err != nil {
			return nil, err
		}
		keys = append(keys, key)
	}
	// A roll of the same commit may have failed before, with another parent. Its list was
	// never published, and may be replaced. If it is still on its way, it must find the key taken.
	key, size := dir+"/"+s.List.Path, int64(len(s.List.Contents))
	err = o.lake.Bucket.Create(ctx, key, s.List.Contents)
	switch {
	case errors.Is(err, fs.ErrExist):
		err = o.put(ctx, key, bytes.NewReader(s.List.Contents), size)
	case err != nil:
		err = fmt.Errorf("write %s/%s: %w", o.lake.Location, key, err)
	default:
		o.held[key] = size
	}
	return append(keys, key), err
}
