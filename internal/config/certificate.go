package config

import (
	"crypto/tls"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"time"
)

// TrustOnly returns a client's TLS settings that trust the PEM certificates in
// the file ca, or the system's if ca is empty.
func TrustOnly(ca string) (*tls.Config, error) { return certificates{ca: ca}.config() }

// OpenTLS returns the TLS settings for the gateway's listeners, or nil if it has no certificate.
func (a *Access) OpenTLS(log *slog.Logger) (*tls.Config, error) {
	if a.TLSCert == "" {
		return nil, nil
	}
	c := &certificate{files: [2]string{a.TLSCert, a.TLSKey}, log: log}
	if err := c.refresh(); err != nil {
		return nil, fmt.Errorf("--tls-cert and --tls-key: %w", err)
	}
	return &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: c.get}, nil
}

// certificate follows its files, so that a renewal needs no restart.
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
