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

const checksPerTimeout = 10

// upload watches a call that sends bytes. A client takes whole parts from its reader
// long before it has sent them, so only its connections can tell a slow link from a dead one.
//
// It counts the checks that find nothing moved, and not the time. So a pause of
// this process, in which it can send nothing, is not held against the store.
type upload struct {
	ctx          context.Context
	cancel       context.CancelCauseFunc
	silentChecks atomic.Int32
	// reading is set while the client waits for its reader, which is not the store's silence.
	reading  atomic.Bool
	watching sync.WaitGroup
}

func watchUpload(ctx context.Context, timeout time.Duration) *upload {
	u := &upload{}
	conns := &connections{acknowledged: map[net.Conn]uint64{}}
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: conns.add})
	u.ctx, u.cancel = context.WithCancelCause(ctx)
	u.watching.Go(func() {
		ticker := time.NewTicker(timeout / checksPerTimeout)
		defer ticker.Stop()
		for {
			select {
			case <-u.ctx.Done():
				return
			case <-ticker.C:
			}
			if conns.haveAdvanced() || u.reading.Load() {
				u.silentChecks.Store(0)
			} else if u.silentChecks.Add(1) > checksPerTimeout {
				u.cancel(ErrStalled)
			}
		}
	})
	return u
}

func (u *upload) end(err error) error {
	err = explainStall(u.ctx, err)
	u.cancel(nil)
	u.watching.Wait()
	return err
}

// uploadBody is the reader of an upload. Each read shows that the store has taken what came before.
type uploadBody struct {
	upload *upload
	from   io.Reader
}

func (s uploadBody) Read(p []byte) (int, error) {
	s.upload.reading.Store(true)
	defer s.upload.reading.Store(false)
	s.upload.silentChecks.Store(0)
	return s.from.Read(p)
}

// connections are the connections that one upload has used.
type connections struct {
	mu sync.Mutex
	// acknowledged has the bytes that each one's peer had received at the last check.
	acknowledged map[net.Conn]uint64
}

func (u *connections) add(got httptrace.GotConnInfo) {
	conn := got.Conn
	if secure, ok := conn.(*tls.Conn); ok {
		conn = secure.NetConn()
	}
	u.mu.Lock()
	defer u.mu.Unlock()
	u.acknowledged[conn], _ = sendProgress(conn)
}

// haveAdvanced reports whether any connection has delivered bytes since the last check, and has more to send.
// One with nothing waiting proves nothing: it may have carried only pings, or others' requests.
func (u *connections) haveAdvanced() (advanced bool) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for conn, before := range u.acknowledged {
		now, waiting := sendProgress(conn)
		u.acknowledged[conn] = now
		advanced = advanced || now > before && waiting
	}
	return advanced
}
