package config

import (
	"fmt"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/apicurio"
	"github.com/frazil-io/frazil/internal/decode/confluent"
	"github.com/frazil-io/frazil/internal/decode/glue"
	"github.com/frazil-io/frazil/internal/decode/registry"
	"github.com/frazil-io/frazil/internal/decode/serde"
)

// Registry says how to reach the schema registries.
type Registry struct {
	SchemaRegistry         string `yaml:"schema_registry" placeholder:"URL" help:"Confluent or Apicurio registry for Avro, Protobuf and JSON Schema."`
	SchemaRegistryUser     string `yaml:"schema_registry_user" placeholder:"NAME" help:"User for basic authentication."`
	SchemaRegistryPassword Secret `yaml:"schema_registry_password" placeholder:"SECRET" help:"Password for basic authentication."`
	SchemaRegistryToken    Secret `yaml:"schema_registry_token" placeholder:"SECRET" help:"Bearer token."`
	SchemaRegistryCA       string `yaml:"schema_registry_ca" placeholder:"FILE" help:"PEM certificates to trust in place of the system's."`
	SchemaRegistryCert     string `yaml:"schema_registry_cert" placeholder:"FILE" help:"PEM certificate for mutual TLS."`
	SchemaRegistryKey      string `yaml:"schema_registry_key" placeholder:"FILE" help:"PEM key of that certificate."`

	GlueRegion   string `yaml:"glue_region" placeholder:"REGION" help:"AWS region of the Glue Schema Registry, for tables that set registry: glue."`
	GlueEndpoint string `yaml:"glue_endpoint" placeholder:"URL" help:"Its endpoint. The default is AWS's, or --schema-registry without the AWS credentials if that is set."`
}

// RegistryClients are what all tables share. The zero value has none.
type RegistryClients struct {
	Confluent *confluent.Registry
	apicurio  *apicurio.Registry
	glue      *glue.Registry
	// urlIsGlue is set if tables that use Glue take --schema-registry for its endpoint, and so for nothing else.
	urlIsGlue bool
}

// Supply gives a table's options the clients that its settings ask for.
func (c RegistryClients) Supply(o *decode.Options) {
	usesGlue := o.RegistryKind == serde.RegistryGlue
	if usesGlue {
		o.Glue = c.glue
	}
	if !usesGlue || !c.urlIsGlue {
		o.Registry, o.Apicurio = c.Confluent, c.apicurio
	}
}

// OpenRegistry returns the clients. It sends no request.
func (r *Registry) OpenRegistry() (clients RegistryClients, err error) {
	o := registry.Options{
		URL: r.SchemaRegistry, Username: r.SchemaRegistryUser, Password: r.SchemaRegistryPassword.Reveal(),
		Token: r.SchemaRegistryToken.Reveal(),
	}
	if o.URL != "" {
		o.TLS, err = certificates{ca: r.SchemaRegistryCA, cert: r.SchemaRegistryCert, key: r.SchemaRegistryKey}.config()
		if err == nil {
			clients.Confluent, err = confluent.New(o)
		}
		if err == nil {
			clients.apicurio, err = apicurio.New(o, clients.Confluent)
		}
		if err != nil {
			return clients, fmt.Errorf("--schema-registry: %w", err)
		}
	}
	if _, err := parseGlueEndpoint(r.GlueEndpoint); err != nil && r.GlueEndpoint != "" {
		return clients, fmt.Errorf("--glue-endpoint: %w", err)
	}
	signer := &glueSigner{region: r.GlueRegion, endpoint: r.GlueEndpoint, registryURL: r.SchemaRegistry}
	toGlue := glue.Options{Prepare: signer.prepare}
	clients.urlIsGlue = signer.usesRegistryURL()
	if clients.urlIsGlue {
		toGlue.TLS = o.TLS
	}
	clients.glue = glue.New(toGlue)
	return clients, nil
}
