package config

import (
	"github.com/frazil-io/frazil/internal/decode/registries"
	"github.com/frazil-io/frazil/internal/system/certs"
)

// Registry says how to reach the schema registries.
type Registry struct {
	SchemaRegistry         string `yaml:"schema_registry" placeholder:"URL" help:"Get Avro, Protobuf and JSON schemas from the Confluent or Apicurio registry at this URL."`
	SchemaRegistryUser     string `yaml:"schema_registry_user" placeholder:"NAME" help:"Sign in to the registry as this user, with Basic authentication."`
	SchemaRegistryPassword Secret `yaml:"schema_registry_password" placeholder:"SECRET" help:"Sign in to the registry with this password."`
	SchemaRegistryToken    Secret `yaml:"schema_registry_token" placeholder:"SECRET" help:"Sign in to the registry with this bearer token, instead of a user."`
	SchemaRegistryCA       string `yaml:"schema_registry_ca" placeholder:"FILE" help:"Trust these PEM certificates for the registry, instead of the system's."`
	SchemaRegistryCert     string `yaml:"schema_registry_cert" placeholder:"FILE" help:"Present this PEM certificate to the registry, for mutual TLS."`
	SchemaRegistryKey      string `yaml:"schema_registry_key" placeholder:"FILE" help:"Read the key of --schema-registry-cert from this PEM file."`

	GlueRegion   string `yaml:"glue_region" placeholder:"REGION" help:"Use the AWS Glue Schema Registry of this region, for tables that set registry: glue."`
	GlueEndpoint string `yaml:"glue_endpoint" placeholder:"URL" help:"Reach Glue at this URL. The default is --schema-registry if that is set, and otherwise AWS's endpoint."`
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
