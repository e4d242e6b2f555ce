package config

import (
	"fmt"

	"github.com/frazil-io/frazil/internal/decode/confluent"
)

// Registry says how to reach a Confluent-compatible schema registry.
type Registry struct {
	SchemaRegistry         string `yaml:"schema_registry" placeholder:"URL" help:"Registry for Avro, Protobuf and JSON Schema."`
	SchemaRegistryUser     string `yaml:"schema_registry_user" placeholder:"NAME" help:"User for basic authentication."`
	SchemaRegistryPassword Secret `yaml:"schema_registry_password" placeholder:"SECRET" help:"Password for basic authentication."`
	SchemaRegistryToken    Secret `yaml:"schema_registry_token" placeholder:"SECRET" help:"Bearer token."`
	SchemaRegistryCA       string `yaml:"schema_registry_ca" placeholder:"FILE" help:"PEM certificates to trust in place of the system's."`
	SchemaRegistryCert     string `yaml:"schema_registry_cert" placeholder:"FILE" help:"PEM certificate for mutual TLS."`
	SchemaRegistryKey      string `yaml:"schema_registry_key" placeholder:"FILE" help:"PEM key of that certificate."`
}

// OpenRegistry returns a client of the registry, or nil if none is set.
func (r *Registry) OpenRegistry() (*confluent.Registry, error) {
	if r.SchemaRegistry == "" {
		return nil, nil
	}
	secure, err := certificates{ca: r.SchemaRegistryCA, cert: r.SchemaRegistryCert, key: r.SchemaRegistryKey}.config()
	var registry *confluent.Registry
	if err == nil {
		registry, err = confluent.New(confluent.Options{
			URL: r.SchemaRegistry, Username: r.SchemaRegistryUser, Password: r.SchemaRegistryPassword.Reveal(),
			Token: r.SchemaRegistryToken.Reveal(), TLS: secure,
		})
	}
	if err != nil {
		return nil, fmt.Errorf("--schema-registry: %w", err)
	}
	return registry, nil
}
