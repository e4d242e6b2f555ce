package cluster

import (
	"context"
	"crypto/ed25519"
	"crypto/hkdf"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"time"

	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/lake/bucket"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	secretKey  = "_frazil/cluster.json"
	secretFile = "cluster.json"
	secretTime = 10 * time.Second
)

// Secret is what the nodes of a cluster share. Anyone who can read the lake has it.
type Secret struct {
	Cluster string `json:"cluster"`
	// ID names the bucket that all nodes serve.
	ID  string `json:"id"`
	Key []byte `json:"key"`
}

// LoadSecret returns the lake's secret, which the first node makes. The data
// directory keeps a copy, so that a node can start while the lake is unavailable.
func LoadSecret(ctx context.Context, l *lake.Lake, store *table.Store, cluster string) (s Secret, err error) {
	ctx, cancel := context.WithTimeout(ctx, secretTime)
	defer cancel()
	proposal := Secret{Cluster: cluster, Key: []byte(rand.Text() + rand.Text())}
	var text []byte
	if proposal.ID, err = l.Identify(ctx); err == nil {
		text, _ = json.Marshal(proposal)
		text, err = l.Settle(ctx, secretKey, text)
	}
	if err == nil {
		err = store.WriteFile(secretFile, text)
	} else if text, _ = store.ReadFile(secretFile); text != nil {
		err = nil
	}
	if err != nil {
		return s, fmt.Errorf("a node needs the lake for its first start: %w", err)
	}
	switch {
	case json.Unmarshal(text, &s) != nil || len(s.Key) == 0:
		return s, errors.New(secretKey + " in the lake is damaged: stop every node, and remove it")
	case s.Cluster != cluster:
		return s, s.otherClusterError()
	}
	return s, store.SetID(s.ID)
}

// CheckUnshared refuses a cluster's lake to a lone gateway, which would take the
// tables from their nodes. It returns nil if the lake is unavailable.
func CheckUnshared(ctx context.Context, l *lake.Lake) error {
	var s Secret
	if text, err := bucket.Read(ctx, l.Bucket, secretKey); err == nil && json.Unmarshal(text, &s) == nil {
		return s.otherClusterError()
	}
	return nil
}

func (s Secret) otherClusterError() error {
	return fmt.Errorf("the lake belongs to cluster %q: give that as --cluster, or choose another --lake", s.Cluster)
}

// Derive returns 32 bytes for one purpose.
func (s Secret) Derive(purpose string) []byte {
	key, _ := hkdf.Key(sha256.New, s.Key, nil, purpose, sha256.Size) // fails only for a far longer key
	return key
}

// peerName is the name by which a node's TLS handshake differs from a client's.
const peerName = "peer.frazil.invalid"

// tls returns settings under which each side proves that it has the secret. All
// nodes derive the same certificate from it, and trust only that.
func (s Secret) tls() (*tls.Config, error) {
	key := ed25519.NewKeyFromSeed(s.Derive("peers"))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(1), DNSNames: []string{peerName},
		NotBefore: time.Unix(0, 0), NotAfter: time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	leaf, err := x509.ParseCertificate(der)
	if err != nil {
		return nil, err
	}
	trusted := x509.NewCertPool()
	trusted.AddCert(leaf)
	return &tls.Config{
		MinVersion: tls.VersionTLS13, ServerName: peerName,
		Certificates: []tls.Certificate{{Certificate: [][]byte{der}, PrivateKey: key}},
		RootCAs:      trusted, ClientCAs: trusted, ClientAuth: tls.RequireAndVerifyClientCert, SessionTicketsDisabled: true,
	}, nil
}
