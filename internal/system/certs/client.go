// Package certs makes TLS settings from PEM certificates and keys.
package certs

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"

	"github.com/youmark/pkcs8"
)

// Client is what a TLS client trusts and presents.
type Client struct {
	// CA, Cert and Key are each the path of a PEM file, or PEM text, or empty.
	CA, Cert, Key string
	KeyPassword   string
	// AnyHost accepts a trusted certificate whichever host it names.
	AnyHost bool
}

// TrustOnly returns a client's TLS settings that trust the PEM certificates in
// the file ca, or the system's certificates if ca is empty.
func TrustOnly(ca string) (*tls.Config, error) { return Client{CA: ca}.Config() }

// pemBlock also finds a block whose lines a properties file has joined.
var pemBlock = regexp.MustCompile(`(-----BEGIN [A-Z0-9 ]+-----)\s*([A-Za-z0-9+/=\s]+?)\s*(-----END [A-Z0-9 ]+-----)`)

// readPEM returns the blocks of a file or a text.
func readPEM(source string) (blocks []*pem.Block, err error) {
	text, name := []byte(source), "a PEM setting"
	if !bytes.Contains(text, []byte("-----BEGIN")) {
		name = source
		if text, err = os.ReadFile(source); err != nil {
			return nil, err
		}
	}
	for _, m := range pemBlock.FindAllSubmatch(text, -1) {
		if block, _ := pem.Decode(fmt.Appendf(nil, "%s\n%s\n%s\n", m[1], m[2], m[3])); block != nil {
			blocks = append(blocks, block)
		}
	}
	if len(blocks) == 0 {
		return nil, fmt.Errorf("%s is not PEM. A Java keystore cannot be read as it is: convert JKS with "+
			"`keytool -importkeystore -deststoretype PKCS12`, and PKCS12 with `openssl pkcs12 -nodes`", name)
	}
	return blocks, nil
}

// Config reads the certificates, and returns TLS settings that use them.
func (c Client) Config() (*tls.Config, error) {
	config := &tls.Config{MinVersion: tls.VersionTLS12}
	if c.CA != "" {
		blocks, err := readPEM(c.CA)
		if err != nil {
			return nil, err
		}
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(encodePEM(blocks)) {
			return nil, errors.New("the certificates to trust hold none that can be read")
		}
	}
	if c.Cert != "" || c.Key != "" {
		pair, err := c.readPair()
		if err != nil {
			return nil, fmt.Errorf("client certificate and key: %w", err)
		}
		config.Certificates = []tls.Certificate{pair}
	}
	if c.AnyHost {
		config.InsecureSkipVerify = true // the chain is verified below
		config.VerifyConnection = func(s tls.ConnectionState) error {
			options := x509.VerifyOptions{Roots: config.RootCAs, Intermediates: x509.NewCertPool()}
			for _, cert := range s.PeerCertificates[1:] {
				options.Intermediates.AddCert(cert)
			}
			_, err := s.PeerCertificates[0].Verify(options)
			return err
		}
	}
	return config, nil
}

// readPair reads the certificate and its key, which may share a file.
func (c Client) readPair() (tls.Certificate, error) {
	var blocks []*pem.Block
	for _, source := range slices.DeleteFunc([]string{c.Cert, c.Key}, func(s string) bool { return s == "" }) {
		read, err := readPEM(source)
		if err != nil {
			return tls.Certificate{}, err
		}
		blocks = append(blocks, read...)
	}
	for _, block := range blocks {
		if block.Type != "ENCRYPTED PRIVATE KEY" {
			continue
		}
		key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, []byte(c.KeyPassword))
		if err != nil {
			return tls.Certificate{}, errors.New("the key is encrypted, and ssl.key.password does not open it")
		}
		block.Type = "PRIVATE KEY"
		if block.Bytes, err = x509.MarshalPKCS8PrivateKey(key); err != nil {
			return tls.Certificate{}, err
		}
	}
	text := encodePEM(blocks)
	return tls.X509KeyPair(text, text)
}

func encodePEM(blocks []*pem.Block) (text []byte) {
	for _, block := range blocks {
		text = append(text, pem.EncodeToMemory(block)...)
	}
	return text
}
