package config

import (
	"github.com/frazil-io/frazil/internal/decode/registries"
	"github.com/frazil-io/frazil/internal/system/certs"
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

// RegistryOptions returns the settings as the options of the registries' clients.
func (r *Registry) RegistryOptions() registries.Options {
	return registries.Options{
		URL:          r.SchemaRegistry,
		Username:     r.SchemaRegistryUser,
		Password:     r.SchemaRegistryPassword.Reveal(),
		Token:        r.SchemaRegistryToken.Reveal(),
		Certificates: certs.Client{CA: r.SchemaRegistryCA, Cert: r.SchemaRegistryCert, Key: r.SchemaRegistryKey},
		GlueRegion:   r.GlueRegion,
		GlueEndpoint: r.GlueEndpoint,
	}
}
