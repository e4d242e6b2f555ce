package kafka

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/sasl"
)

// Credentials are what a new connection trusts and signs in with.
type Credentials struct {
	// TLS and SASL are nil if the listener has none.
	TLS  *tls.Config
	SASL sasl.Mechanism
}

// ReadCredentials reads the certificates, and checks the login. It sends no request.
func (s Settings) ReadCredentials(ctx context.Context) (c Credentials, err error) {
	if s.UseTLS {
		if c.TLS, err = s.Certificates.Config(); err != nil {
			return c, fmt.Errorf("TLS to Kafka: %w", err)
		}
	}
	if s.Login.Mechanism != "" {
		c.SASL, err = s.Login.SASL(ctx)
	}
	return c, err
}

// UseCredentials applies to the connections that are made from now on. Those that are open stay so.
// The SASL mechanism must be the one that the client was made with.
func (c *Client) UseCredentials(next Credentials) { c.connections.credentials.Store(&next) }

func (c *connections) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: dialTimeout}
	if config := c.credentials.Load().TLS; config != nil {
		return (&tls.Dialer{NetDialer: dialer, Config: config}).DialContext(ctx, network, address)
	}
	return dialer.DialContext(ctx, network, address)
}

// currentLogin is a mechanism that signs in with the latest credentials.
type currentLogin struct{ connections *connections }

func (l currentLogin) Name() string { return l.connections.credentials.Load().SASL.Name() }

func (l currentLogin) Authenticate(ctx context.Context, host string) (sasl.Session, []byte, error) {
	return l.connections.credentials.Load().SASL.Authenticate(ctx, host)
}
