package keyindex

import (
	"errors"
	"path/filepath"

	"github.com/frazil-io/frazil/internal/system/disk"
)

// draft is a file that is still to be written.
type draft struct {
	label
	items source
	// keys is about how many items there are, and spans covers them all.
	keys  int64
	spans spans
}

// writeFile writes a file durably, and opens it. After an error the caller must remove the path.
func writeFile(files disk.FS, path string, d draft) (*file, error) {
	created, err := files.Create(path)
	if err != nil {
		return nil, err
	}
	width := bucketWidthFor(d.keys)
	w := fileWriter{
		footer: footer{label: d.label, BucketWidth: width, Packed: d.spans, Actual: emptySpans()},
		layout: newLayout(width, d.spans), pages: pageWriter{file: created},
	}
	w.headers = make([]byte, w.layout.bucketsIn(0)*headerBytes)
	if err := errors.Join(w.writeAll(d.items), created.Close()); err != nil {
		return nil, err
	}
	if err := files.SyncDir(filepath.Dir(path)); err != nil {
		return nil, err
	}
	return openFile(files, path)
}

// fileWriter holds one block of a file in memory at a time.
type fileWriter struct {
	footer
	layout layout
	pages  pageWriter

	entries bitWriter
	count   uint // of the block's entries
	headers []byte
}

var errBucketFull = errors.New("too many keys have nearly the same hash")

func (w *fileWriter) writeAll(next source) error {
	for {
		items, err := next()
		if err != nil {
			return err
		}
		if len(items) == 0 {
			return w.finish()
		}
		if err := w.add(items); err != nil {
			return err
		}
	}
}

func (w *fileWriter) add(items []item) error {
	for i := range items {
		it := &items[i]
		bucket := w.layout.bucketOf(it.hash)
		for len(w.Headers) < bucket/bucketsPerBlock {
			if err := w.endBlock(); err != nil {
				return err
			}
		}
		if !(*header)(w.headers[bucket%bucketsPerBlock*headerBytes:]).add(it.hash, w.count) {
			return errBucketFull
		}
		w.layout.pack(&w.entries, bucket, it)
		w.Actual.add(&it.Entry)
		w.count++
	}
	return nil
}

func (w *fileWriter) endBlock() error {
	// The padding keeps each header within one cache line.
	for w.entries.used > 0 || len(w.entries.bytes)%headerBytes != 0 {
		w.entries.put(0, 64-w.entries.used)
	}
	headers := w.headers[:w.layout.bucketsIn(len(w.Headers))*headerBytes]
	w.Headers = append(w.Headers, w.pages.written+len(w.entries.bytes))
	w.entries.bytes = append(w.entries.bytes, headers...)
	err := w.pages.write(w.entries.bytes)

	w.Entries += int64(w.count)
	w.count = 0
	w.entries.bytes = w.entries.bytes[:0]
	clear(headers)
	return err
}

func (w *fileWriter) finish() error {
	for len(w.Headers) < w.layout.blocks() {
		if err := w.endBlock(); err != nil {
			return err
		}
	}
	if err := w.pages.finish(); err != nil {
		return err
	}
	tail, err := encodeTail(w.pages.sums, &w.footer)
	if err != nil {
		return err
	}
	if _, err := w.pages.file.Write(tail); err != nil {
		return err
	}
	return w.pages.file.Sync()
}
