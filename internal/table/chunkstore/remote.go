package chunkstore

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/frazil-io/frazil/internal/table/chunk"
)

// Remote opens the copy of a chunk that is kept elsewhere, from an offset on, until the context
// ends. A length of -1 means to the end. Its error wraps fs.ErrNotExist if there is no copy.
type Remote func(ctx context.Context, table TableID, c *chunk.Chunk, offset, length int64) (io.ReadCloser, error)

// markUnavailable wraps ErrRemoteUnavailable around an error of the remote that says nothing about the chunk itself.
func markUnavailable(err error) error {
	for _, known := range []error{nil, fs.ErrNotExist, ErrNoChunk, chunk.ErrDamaged, ErrRemoteUnavailable} {
		if errors.Is(err, known) {
			return err
		}
	}
	return fmt.Errorf("%w: %w", ErrRemoteUnavailable, err)
}

// requestRange makes one request for a range of the remote copy.
func (f *file) requestRange(ctx context.Context, offset, length int64) (io.ReadCloser, error) {
	body, err := f.store.config.Remote(ctx, f.store.config.Table, f.chunk, offset, length)
	if err != nil {
		return nil, markUnavailable(err)
	}
	return body, nil
}

func (f *file) openRemote(ctx context.Context) *remoteFile { return &remoteFile{ctx: ctx, file: f} }

// remoteFile reads a chunk's remote copy as a file.
type remoteFile struct {
	ctx    context.Context
	file   *file
	offset int64
	body   io.ReadCloser // from offset on, or nil
}

func (r *remoteFile) Read(p []byte) (n int, err error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err // a lake in a directory does not watch the context
	}
	if r.body == nil {
		r.body, err = r.file.requestRange(r.ctx, r.offset, -1)
		if err != nil {
			return 0, err
		}
	}
	n, err = r.body.Read(p)
	r.offset += int64(n)
	if errors.Is(err, io.EOF) {
		return n, err
	}
	return n, markUnavailable(err)
}

func (r *remoteFile) ReadAt(p []byte, offset int64) (int, error) {
	body, err := r.file.requestRange(r.ctx, offset, int64(len(p)))
	if err != nil {
		return 0, err
	}
	defer body.Close()
	n, err := io.ReadFull(body, p)
	return n, markUnavailable(err)
}

func (r *remoteFile) Seek(offset int64, whence int) (int64, error) {
	r.offset = offset + [...]int64{io.SeekStart: 0, io.SeekCurrent: r.offset, io.SeekEnd: r.file.chunk.Bytes}[whence]
	return r.offset, r.Close()
}

func (r *remoteFile) Close() error {
	if r.body == nil {
		return nil
	}
	body := r.body
	r.body = nil
	return body.Close()
}
