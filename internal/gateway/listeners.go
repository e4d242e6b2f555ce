package gateway

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/soheilhy/cmux"

	"github.com/frazil-io/frazil/internal/system/tasks"
)

// listeners returns what the HTTP server accepts from. Nodes always speak TLS
// to each other, on the port that clients use with or without it.
func (g *Gateway) listeners() []net.Listener {
	switch {
	case g.node == nil && g.secure == nil:
		return []net.Listener{g.listener}
	case g.node == nil:
		return []net.Listener{tls.NewListener(g.listener, g.secure)} // it offers only HTTP/1.1, as S3 does
	case g.secure != nil:
		return []net.Listener{tls.NewListener(g.listener, g.node.TLS(g.secure))}
	}
	splitting := tasks.NewGroup(context.Background())
	split := cmux.New(closingListener{g.listener, splitting.Context()})
	split.SetReadTimeout(headerTimeout)
	both := []net.Listener{tls.NewListener(split.Match(cmux.TLS()), g.node.TLS(nil)), split.Match(cmux.Any())}
	splitting.Go(func(context.Context) { _ = split.Serve() }) // its listeners fail when it does
	g.onClose(func() {
		_ = g.listener.Close()
		splitting.Stop()
	})
	return both
}

// closingListener closes its connections when the context ends. Without that,
// a stop would wait for each client that has connected and sent nothing.
type closingListener struct {
	net.Listener
	ctx context.Context
}

func (l closingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return closingConn{conn, context.AfterFunc(l.ctx, func() { _ = conn.Close() })}, nil
}

type closingConn struct {
	net.Conn
	forget func() bool
}

func (c closingConn) Close() error {
	c.forget()
	return c.Conn.Close()
}
