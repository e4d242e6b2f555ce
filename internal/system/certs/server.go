package certs

import (
	"crypto/tls"
	"log/slog"
	"os"
	"sync"
	"time"
)

// Server returns a listener's TLS settings. The files are read again whenever
// they change, so that a renewed certificate needs no restart.
func Server(chainFile, keyFile string, log *slog.Logger) (*tls.Config, error) {
	c := &certificate{files: [2]string{chainFile, keyFile}, log: log}
	if err := c.refresh(); err != nil {
		return nil, err
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: c.get}, nil
}

// certificate is the last pair that could be read from its files.
type certificate struct {
	files [2]string // the chain and the key
	log   *slog.Logger

	mu       sync.Mutex
	modified [2]time.Time
	pair     *tls.Certificate
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if err := c.refresh(); err != nil {
		c.log.Warn("keeping the earlier TLS certificate", "error", err)
	}
	return c.pair, nil
}

// refresh reads the files once for each change to them.
func (c *certificate) refresh() error {
	var modified [2]time.Time
	for i, file := range c.files {
		if info, err := os.Stat(file); err == nil {
			modified[i] = info.ModTime()
		}
	}
	if c.pair != nil && modified == c.modified {
		return nil
	}
	c.modified = modified
	pair, err := tls.LoadX509KeyPair(c.files[0], c.files[1])
	if err == nil {
		c.pair = &pair
	}
	return err
}
