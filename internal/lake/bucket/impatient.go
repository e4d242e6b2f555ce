package bucket

import (
	"context"
	"errors"
	"io"
	"time"
)

const stallTime = 30 * time.Second

// ErrStalled means that a store went silent in the middle of a call.
var ErrStalled = errors.New("the store does not answer")

// Impatient returns b with calls that end once no byte has moved for so long.
// No deadline would suit both a large chunk and a dead connection. Create, List
// and Delete have that long in all.
func Impatient(b Bucket, patience time.Duration) Bucket { return impatient{b, patience} }

type impatient struct {
	Bucket
	patience time.Duration
}

// watch is one call.
type watch struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	timer    *time.Timer
	patience time.Duration
}

func (b impatient) watch(ctx context.Context) watch {
	ctx, cancel := context.WithCancelCause(ctx)
	return watch{ctx, cancel, time.AfterFunc(b.patience, func() { cancel(ErrStalled) }), b.patience}
}

func (w watch) explain(err error) error {
	if err != nil && errors.Is(context.Cause(w.ctx), ErrStalled) {
		return ErrStalled
	}
	return err
}

func (w watch) end(err error) error {
	w.timer.Stop()
	defer w.cancel(nil)
	return w.explain(err)
}

// sending runs the timer while the store holds what was read, and receiving
// while it owes what is asked for.
type (
	sending struct {
		watch
		from io.Reader
	}
	receiving struct {
		watch
		from io.ReadCloser
	}
)

func (s sending) Read(p []byte) (int, error) {
	s.timer.Stop()
	defer s.timer.Reset(s.patience)
	return s.from.Read(p)
}

func (r receiving) Read(p []byte) (int, error) {
	r.timer.Reset(r.patience)
	defer r.timer.Stop()
	n, err := r.from.Read(p)
	return n, r.explain(err)
}

func (r receiving) Close() error { return r.end(r.from.Close()) }

func (b impatient) Put(ctx context.Context, key string, contents io.Reader) error {
	w := b.watch(ctx)
	return w.end(b.Bucket.Put(w.ctx, key, sending{w, contents}))
}

func (b impatient) Create(ctx context.Context, key string, contents []byte) error {
	w := b.watch(ctx)
	return w.end(b.Bucket.Create(w.ctx, key, contents))
}

func (b impatient) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	w := b.watch(ctx)
	body, err := b.Bucket.Open(w.ctx, key, offset, length)
	if err != nil {
		return nil, w.end(err)
	}
	w.timer.Stop()
	return receiving{w, body}, nil
}

func (b impatient) List(ctx context.Context, dir string) (map[string]int64, error) {
	w := b.watch(ctx)
	sizes, err := b.Bucket.List(w.ctx, dir)
	return sizes, w.end(err)
}

func (b impatient) Delete(ctx context.Context, key string) error {
	w := b.watch(ctx)
	return w.end(b.Bucket.Delete(w.ctx, key))
}
