package table

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/frazil-io/frazil/internal/table/chunk"
)

// Remote opens the copy of a chunk that is kept elsewhere, from an offset on, until the
// context ends. A length of -1 is to the end. Its error wraps fs.ErrNotExist if there is no copy.
type Remote func(ctx context.Context, t *Table, c *chunk.Chunk, offset, length int64) (io.ReadCloser, error)

// ErrRemoteUnavailable means that a chunk is not on disk, and its copy cannot be had for now.
var ErrRemoteUnavailable = fmt.Errorf("%w: a chunk is not on local disk, and cannot be fetched", ErrNotReady)

// remoteFile reads a chunk's remote copy as a file.
type remoteFile struct {
	ctx    context.Context
	table  *Table
	chunk  *chunk.Chunk
	offset int64
	body   io.ReadCloser // from offset on, or nil
}

// away marks the errors that say nothing about the chunk itself.
func away(err error) error {
	for _, known := range []error{nil, fs.ErrNotExist, ErrNoChunk, chunk.ErrDamaged, ErrRemoteUnavailable} {
		if errors.Is(err, known) {
			return err
		}
	}
	return fmt.Errorf("%w: %w", ErrRemoteUnavailable, err)
}

func (r *remoteFile) Read(p []byte) (n int, err error) {
	if err := r.ctx.Err(); err != nil {
		return 0, err // a lake in a directory does not watch the context
	}
	if r.body == nil {
		if r.body, err = r.table.remote(r.ctx, r.table, r.chunk, r.offset, -1); err != nil {
			r.body = nil
			return 0, away(err)
		}
	}
	n, err = r.body.Read(p)
	if r.offset += int64(n); errors.Is(err, io.EOF) {
		return n, err
	}
	return n, away(err)
}

func (r *remoteFile) ReadAt(p []byte, offset int64) (int, error) {
	body, err := r.table.remote(r.ctx, r.table, r.chunk, offset, int64(len(p)))
	if err != nil {
		return 0, away(err)
	}
	defer body.Close()
	n, err := io.ReadFull(body, p)
	return n, away(err)
}

func (r *remoteFile) Seek(offset int64, whence int) (int64, error) {
	r.offset = offset + [...]int64{io.SeekStart: 0, io.SeekCurrent: r.offset, io.SeekEnd: r.chunk.Bytes}[whence]
	return r.offset, r.Close()
}

func (r *remoteFile) Close() (err error) {
	if r.body != nil {
		err, r.body = r.body.Close(), nil
	}
	return err
}
