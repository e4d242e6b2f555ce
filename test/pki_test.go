package test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/youmark/pkcs8"
)

// identity is a self-signed certificate for an address, and its key.
type identity struct {
	tls.Certificate
	trusted                 *x509.CertPool
	cert, key, encryptedKey string // PEM text; the password is "open sesame"
}

func newIdentity(t *testing.T, ip net.IP) identity {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "frazil"}, IPAddresses: []net.IP{ip}, NotAfter: time.Now().Add(time.Hour),
		IsCA: true, BasicConstraintsValid: true,
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	require.NoError(t, err)
	text := func(kind string, password []byte) string {
		der, err := pkcs8.MarshalPrivateKey(key, password, nil)
		require.NoError(t, err)
		return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
	}
	id := identity{
		trusted: x509.NewCertPool(), cert: string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})),
		key: text("PRIVATE KEY", nil), encryptedKey: text("ENCRYPTED PRIVATE KEY", []byte("open sesame")),
	}
	id.trusted.AppendCertsFromPEM([]byte(id.cert))
	id.Certificate, err = tls.X509KeyPair([]byte(id.cert), []byte(id.key))
	require.NoError(t, err)
	return id
}

// tempFile returns the path of a new file with the text.
func tempFile(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}
