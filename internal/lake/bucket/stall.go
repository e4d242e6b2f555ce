package bucket

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http/httptrace"
	"time"
)

const stallTime = 30 * time.Second

// ErrStalled means that a store went silent in the middle of a call.
var ErrStalled = errors.New("the store does not answer")

// WithStallTimeout returns b with calls that end once no byte has moved for so long.
// No deadline would suit both a large chunk and a dead connection. List and Delete
// have that long in all.
func WithStallTimeout(b Bucket, timeout time.Duration) Bucket { return stallGuard{b, timeout} }

type stallGuard struct {
	Bucket
	timeout time.Duration
}

// watch is one call.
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

// watchUpload is watch for a call that sends bytes. A client takes whole parts
// from its reader long before it has sent them, so only its connections can tell
// a slow link from a dead one.
func (b stallGuard) watchUpload(ctx context.Context) watch {
	const looksPerTimeout = 10
	w, links := b.watch(ctx), &uplinks{acknowledged: map[net.Conn]uint64{}}
	go func(ended <-chan struct{}) {
		ticker := time.NewTicker(b.timeout / looksPerTimeout)
		defer ticker.Stop()
		for {
			select {
			case <-ended:
				return
			case <-ticker.C:
			}
			// The timer is stopped while the client waits for its reader.
			if links.advanced() && w.timer.Stop() {
				w.timer.Reset(w.timeout)
			}
		}
	}(w.ctx.Done())
	w.ctx = httptrace.WithClientTrace(w.ctx, &httptrace.ClientTrace{GotConn: links.add})
	return w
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
	defer s.timer.Reset(s.timeout)
	return s.from.Read(p)
}

func (r receiving) Read(p []byte) (int, error) {
	r.timer.Reset(r.timeout)
	defer r.timer.Stop()
	n, err := r.from.Read(p)
	return n, r.explain(err)
}

func (r receiving) Close() error { return r.end(r.from.Close()) }

func (b stallGuard) Put(ctx context.Context, key string, contents io.Reader) error {
	w := b.watchUpload(ctx)
	return w.end(b.Bucket.Put(w.ctx, key, sending{w, contents}))
}

func (b stallGuard) Create(ctx context.Context, key string, contents []byte) error {
	w := b.watchUpload(ctx)
	return w.end(b.Bucket.Create(w.ctx, key, contents))
}

func (b stallGuard) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	w := b.watch(ctx)
	body, err := b.Bucket.Open(w.ctx, key, offset, length)
	if err != nil {
		return nil, w.end(err)
	}
	w.timer.Stop()
	return receiving{w, body}, nil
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
