package publish

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"strings"

	apache "github.com/apache/iceberg-go"

	"github.com/frazil-io/frazil/internal/iceberg"
	"github.com/frazil-io/frazil/internal/lake/bucket"
)

// readCurrentFiles returns the data files and delete files of a cold table's current snapshot.
// Its error wraps fs.ErrNotExist if a manifest has gone from the lake, or is damaged.
func readCurrentFiles(ctx context.Context, at site, c *coldTable) ([]iceberg.Listed, error) {
	damaged := func(key string, err error) error {
		return fmt.Errorf("%s is damaged, and counts as missing (%w): %w", key, fs.ErrNotExist, err)
	}
	key := at.key(at.renderer(c).Path(iceberg.File{Kind: iceberg.ManifestList, Commit: c.current().Header.ID}))
	contents, err := bucket.Read(ctx, at.lake.Bucket, key)
	if err != nil {
		return nil, err
	}
	manifests, err := apache.ReadManifestList(bytes.NewReader(contents))
	if err != nil {
		return nil, damaged(key, err)
	}
	var files []iceberg.Listed
	for _, m := range manifests {
		// The lake may have had another URL when the list was written, so only the name is used.
		key = metadataDir(at.dir()) + m.FilePath()[max(strings.LastIndex(m.FilePath(), "/"), 0):]
		contents, err = bucket.Read(ctx, at.lake.Bucket, key)
		if err != nil {
			return nil, err
		}
		entries, err := apache.ReadManifest(m, bytes.NewReader(contents), true)
		if err != nil {
			return nil, damaged(key, err)
		}
		for _, e := range entries {
			files = append(files, toListed(e))
		}
	}
	return files, nil
}

func toListed(e apache.ManifestEntry) iceberg.Listed {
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
