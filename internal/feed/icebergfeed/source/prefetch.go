package source

import (
	"context"

	"github.com/frazil-io/frazil/internal/lake/bucket"
	"github.com/frazil-io/frazil/internal/system/tasks"
)

// A sink leaves many small files, and most of the time that one takes is the wait for the store's answer.
const (
	prefetchFiles = 16
	prefetchBytes = smallFileBytes
)

// prefetch downloads the small ones among the next files at once, unless it has done so for the first of
// them. It leaves any error for open to meet.
func prefetch[F any](ctx context.Context, s *storage, next []F, fileOf func(*F) *file) {
	if s.fetched[fileOf(&next[0]).path] != nil {
		return
	}
	type download struct {
		bucket    bucket.Bucket
		path, key string
		contents  []byte
	}
	var downloads []download
	bytes := int64(0)
	for i := range next[:min(len(next), prefetchFiles)] {
		f := fileOf(&next[i])
		bytes += f.bytes
		if _, isLocal := localPath(f.path); isLocal || bytes > prefetchBytes {
			break
		}
		b, key, err := s.bucketOf(ctx, f.path)
		if err != nil {
			break
		}
		downloads = append(downloads, download{bucket: b, path: f.path, key: key})
	}
	tasks.ForEach(len(downloads), prefetchFiles, func(i int) {
		if contents, err := bucket.Read(ctx, downloads[i].bucket, downloads[i].key); err == nil {
			downloads[i].contents = contents
		}
	})
	clear(s.fetched)
	for _, d := range downloads {
		s.fetched[d.path] = d.contents
	}
}
