// Package registries opens the clients of the schema registries, which all tables share.
package registries

import (
	"crypto/tls"
	"fmt"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/apicurio"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/glue"
	"github.com/frazil-io/frazil/internal/decode/glue/gluesign"
	"github.com/frazil-io/frazil/internal/decode/registry"
	"github.com/frazil-io/frazil/internal/decode/serde"
	"github.com/frazil-io/frazil/internal/system/certs"
)

// Options say how to reach the registries.
type Options struct {
	// URL is the address of a Confluent or Apicurio registry, or "" if there is none.
	URL                       string
	Username, Password, Token string
	Certificates              certs.Client

	GlueRegion, GlueEndpoint string
}

// Clients has a client for each kind of registry. The zero value has none.
type Clients struct {
	Confluent *confluent.Registry
	apicurio  *apicurio.Registry
	glue      *glue.Registry
	// urlIsGlue is set if tables that use Glue take Options.URL as Glue's endpoint.
	// They then send it no request that is meant for another kind of registry.
	urlIsGlue bool
}

// Open returns the clients. It sends no request.
func Open(o Options) (Clients, error) {
	var clients Clients
	secure, err := clients.openURL(o)
	if err != nil {
		return Clients{}, fmt.Errorf("--schema-registry: %w", err)
	}
	signer, err := gluesign.New(o.GlueRegion, o.GlueEndpoint, o.URL)
	if err != nil {
		return Clients{}, fmt.Errorf("--glue-endpoint: %w", err)
	}
	toGlue := glue.Options{Prepare: signer.Prepare}
	clients.urlIsGlue = signer.UsesRegistryURL()
	if clients.urlIsGlue {
		toGlue.TLS = secure
	}
	clients.glue = glue.New(toGlue)
	return clients, nil
}

// openURL opens the clients of o.URL, if it is set, and returns their TLS settings.
func (c *Clients) openURL(o Options) (*tls.Config, error) {
	if o.URL == "" {
		return nil, nil
	}
	shared, err := o.readCredentials()
	if err != nil {
		return nil, err
	}
	if c.Confluent, err = confluent.New(shared); err != nil {
		return nil, err
	}
	c.apicurio, err = apicurio.New(shared, c.Confluent)
	return shared.TLS, err
}

// readCredentials returns the options of the clients of o.URL, with their certificates read.
func (o Options) readCredentials() (registry.Options, error) {
	secure, err := o.Certificates.Config()
	shared := registry.Options{URL: o.URL, Username: o.Username, Password: o.Password, Token: o.Token, TLS: secure}
	if err == nil {
		_, err = shared.Address()
	}
	return shared, err
}

// PrepareCredentials reads and checks other credentials for the same registries. Later requests have
// them once use has been called.
func (c Clients) PrepareCredentials(o Options) (use func(), err error) {
	if o.URL == "" {
		return func() {}, nil
	}
	shared, err := o.readCredentials()
	if err != nil {
		return nil, fmt.Errorf("--schema-registry: %w", err)
	}
	return func() {
		c.Confluent.UseCredentials(shared)
		c.apicurio.UseCredentials(shared)
		if c.urlIsGlue {
			c.glue.UseCredentials(registry.Options{TLS: shared.TLS})
		}
	}, nil
}

// Supply gives a table's options the clients that its settings ask for.
func (c Clients) Supply(o *decode.Options) {
	usesGlue := o.RegistryKind == serde.RegistryGlue
	if usesGlue {
		o.Glue = c.glue
	}
	if !usesGlue || !c.urlIsGlue {
		o.Registry, o.Apicurio = c.Confluent, c.apicurio
	}
}
