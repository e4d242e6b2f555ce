package config

import (
	"net/url"
	"reflect"
	"slices"
)

// Every setting is in exactly one of these lists, or is a field of Defaults, which a reload always applies.
var (
	// reloadable are the settings that a reload applies.
	reloadable = []string{"topics", "tables", "views", "log_level", "auth"}

	// needRestart are the settings that the gateway's parts are built from once.
	needRestart = []string{
		"data", "listen", "advertise", "redis_listen", "flight_listen", "memory_limit", "log_format",
		"insecure", "hosts", "tls_cert", "tls_key", "max_waiting_loads",
		"lake", "cache_size", "lake_catalog", "lake_catalog_warehouse", "lake_catalog_prefix",
		"cluster", "cluster_address", "cluster_timeout",
		"sql_listen", "sql_timeout", "sql_memory_limit", "sql_threads", "sql_max_queries", "sql_max_connections",
		"sql_dialect",
		"brokers", "kafka_tls", "kafka_sasl", "kafka_rack", "moved_from_cluster",
		"glue_region", "glue_endpoint",
	}

	// A reload applies a service's credentials unless the service has moved too. They are then meant for
	// the new address, so they wait for the restart with it.
	kafkaCredentials = []string{
		"kafka_config", "kafka_ca", "kafka_cert", "kafka_key", "kafka_user", "kafka_password",
		"kafka_token_url", "kafka_scope",
	}
	registryCredentials = []string{
		"schema_registry", // its URL may hold a user and a password
		"schema_registry_user", "schema_registry_password", "schema_registry_token",
		"schema_registry_ca", "schema_registry_cert", "schema_registry_key",
	}
	catalogCredentials = []string{
		"lake_catalog_client_id", "lake_catalog_secret", "lake_catalog_scope", "lake_catalog_token_url",
		"lake_catalog_token", "lake_catalog_sigv4", "lake_catalog_ca",
	}
)

// DeferRestartOnly makes c fit to replace the settings of a running gateway. Each setting that cannot change
// without a restart gets back its running value. It returns the names of those that differed, sorted.
// Both must have passed Check.
func (c *Config) DeferRestartOnly(running *Config) (deferred []string) {
	held := slices.Clone(needRestart)
	if (c.Auth == nil) != (running.Auth == nil) {
		held = append(held, "auth")
	}
	if withoutUser(c.SchemaRegistry) != withoutUser(running.SchemaRegistry) {
		held = append(held, registryCredentials...)
	}
	if c.LakeCatalog != running.LakeCatalog {
		held = append(held, catalogCredentials...)
	}
	kafkaMoved := !c.connectsAs(&running.Kafka)
	if kafkaMoved {
		held = append(held, kafkaCredentials...)
	}

	for _, field := range reflect.VisibleFields(reflect.TypeFor[Config]()) {
		name := field.Tag.Get("yaml")
		if !slices.Contains(held, name) {
			continue
		}
		next := reflect.ValueOf(c).Elem().FieldByIndex(field.Index)
		last := reflect.ValueOf(running).Elem().FieldByIndex(field.Index)
		if digest(next.Interface()) != digest(last.Interface()) {
			deferred = append(deferred, name)
			next.Set(last)
		}
	}

	if c.propertiesNeedRestart(&running.Kafka) && !slices.Contains(deferred, "kafka_config") {
		deferred = append(deferred, "kafka_config")
	}
	if kafkaMoved {
		c.merged, c.fromFile = running.merged, running.fromFile
	}
	c.merged.Rack, c.fromFile.Rack = running.merged.Rack, running.fromFile.Rack
	slices.Sort(deferred)
	return deferred
}

// connectsAs reports whether both reach the same brokers in the same way, whatever their credentials.
func (k *Kafka) connectsAs(other *Kafka) bool {
	a, b := k.merged, other.merged
	return slices.Equal(a.Brokers, b.Brokers) && a.UseTLS == b.UseTLS && a.Login.Mechanism == b.Login.Mechanism
}

// propertiesNeedRestart reports whether the file kafka_config has a change that a reload cannot apply.
func (k *Kafka) propertiesNeedRestart(running *Kafka) bool {
	if k.connectsAs(running) {
		return k.fromFile.Rack != running.fromFile.Rack
	}
	return digest(k.fromFile) != digest(running.fromFile)
}

func withoutUser(address string) string {
	parsed, err := url.Parse(address)
	if err != nil {
		return address
	}
	parsed.User = nil
	return parsed.String()
}
