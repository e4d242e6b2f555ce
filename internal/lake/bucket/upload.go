package bucket

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

const looksPerTimeout = 10

// upload watches a call that sends bytes. A client takes whole parts from its reader
// long before it has sent them, so only its connections can tell a slow link from a dead one.
//
// It counts the looks that find nothing moved, and not the time. So a pause of
// this process, in which it can send nothing, is not held against the store.
type upload struct {
	ctx         context.Context
	cancel      context.CancelCauseFunc
	silentLooks atomic.Int32
	// reading is set while the client waits for its reader, which is not the store's silence.
	reading atomic.Bool
}

func watchUpload(ctx context.Context, timeout time.Duration) *upload {
	u, links := &upload{}, &uplinks{acknowledged: map[net.Conn]uint64{}}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: links.add})
	u.ctx, u.cancel = context.WithCancelCause(ctx)
	go func() {
		ticker := time.NewTicker(timeout / looksPerTimeout)
		defer ticker.Stop()
		for {
			select {
			case <-u.ctx.Done():
				return
			case <-ticker.C:
			}
			if links.advanced() || u.reading.Load() {
				u.silentLooks.Store(0)
			} else if u.silentLooks.Add(1) > looksPerTimeout {
				u.cancel(ErrStalled)
			}
		}
	}()
	return u
}

func (u *upload) end(err error) error {
	defer u.cancel(nil)
	return explain(u.ctx, err)
}

// sending is the reader of an upload. Each read shows that the store has taken what came before.
type sending struct {
	upload *upload
	from   io.Reader
}

func (s sending) Read(p []byte) (int, error) {
	s.upload.reading.Store(true)
	defer s.upload.reading.Store(false)
	s.upload.silentLooks.Store(0)
	return s.from.Read(p)
}

// uplinks are the connections that one upload has used.
type uplinks struct {
	mu sync.Mutex
	// acknowledged has the bytes that each one's peer had received at the last look.
	acknowledged map[net.Conn]uint64
}

func (u *uplinks) add(got httptrace.GotConnInfo) {
	conn := got.Conn
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.acknowledged[conn], _ = sendProgress(conn)
}

// advanced reports whether any has delivered bytes since the last look, and has more to send.
// One with nothing waiting proves nothing: it may have carried only pings, or others' requests.
func (u *uplinks) advanced() (advanced bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for conn, before := range u.acknowledged {
		now, waiting := sendProgress(conn)
		u.acknowledged[conn] = now
		advanced = advanced || now > before && waiting
	}
	return advanced
}
