package bucket

import (
	"context"
	"errors"
	"io"
	"time"
)

const stallTimeout = 30 * time.Second

// ErrStalled means that a store went silent in the middle of a call.
var ErrStalled = errors.New("the store does not answer")

// WithStallTimeout returns b with calls that end once no byte has moved for the timeout.
// No deadline would suit both a large chunk and a dead connection. List and Delete
// have that long in all.
func WithStallTimeout(b Bucket, timeout time.Duration) Bucket { return stallGuard{b, timeout} }

type stallGuard struct {
	Bucket
	timeout time.Duration
}

// watch times one call that is not an upload.
type watch struct {
	ctx     context.Context
	cancel  context.CancelCauseFunc
	timer   *time.Timer
	timeout time.Duration
}

func (b stallGuard) watch(ctx context.Context) watch {
	ctx, cancel := context.WithCancelCause(ctx)
	return watch{ctx, cancel, time.AfterFunc(b.timeout, func() { cancel(ErrStalled) }), b.timeout}
}

// explainStall replaces the error of a call that was ended for stalling.
func explainStall(ctx context.Context, err error) error {
	if err != nil && errors.Is(context.Cause(ctx), ErrStalled) {
		return ErrStalled
	}
	return err
}

func (w watch) end(err error) error {
	w.timer.Stop()
	defer w.cancel(nil)
	return explainStall(w.ctx, err)
}

// downloadBody runs the timer only while a read waits for the store.
type downloadBody struct {
	watch
	from io.ReadCloser
}

func (r downloadBody) Read(p []byte) (int, error) {
	r.timer.Reset(r.timeout)
	defer r.timer.Stop()
	n, err := r.from.Read(p)
	return n, explainStall(r.ctx, err)
}

func (r downloadBody) Close() error { return r.end(r.from.Close()) }

func (b stallGuard) Put(ctx context.Context, key string, contents io.Reader) error {
	u := watchUpload(ctx, b.timeout)
	return u.end(b.Bucket.Put(u.ctx, key, uploadBody{u, contents}))
}

func (b stallGuard) Create(ctx context.Context, key string, contents []byte) error {
	u := watchUpload(ctx, b.timeout)
	return u.end(b.Bucket.Create(u.ctx, key, contents))
}

func (b stallGuard) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	w := b.watch(ctx)
	body, err := b.Bucket.Open(w.ctx, key, offset, length)
	if err != nil {
		return nil, w.end(err)
	}
	w.timer.Stop()
	return downloadBody{w, body}, nil
}

func (b stallGuard) List(ctx context.Context, dir string) (map[string]int64, error) {
	w := b.watch(ctx)
	sizes, err := b.Bucket.List(w.ctx, dir)
	return sizes, w.end(err)
}

func (b stallGuard) Delete(ctx context.Context, key string) error {
	w := b.watch(ctx)
	return w.end(b.Bucket.Delete(w.ctx, key))
}
