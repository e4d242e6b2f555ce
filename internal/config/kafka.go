package config

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/frazil-io/frazil/internal/kafka"
)

// Kafka says how to reach the cluster. A setting here overrides the same one in the file KafkaConfig.
type Kafka struct {
	Brokers       List   `yaml:"brokers" placeholder:"HOST:PORT,..." help:"Connect to Kafka through these brokers."`
	KafkaConfig   string `yaml:"kafka_config" placeholder:"FILE" help:"Read the brokers and the TLS and SASL settings from this client.properties file. The other flags override it."`
	KafkaTLS      bool   `yaml:"kafka_tls" help:"Connect to the brokers with TLS. Any of the next three flags turns it on too."`
	KafkaCA       string `yaml:"kafka_ca" placeholder:"FILE" help:"Trust these PEM certificates for the brokers, instead of the system's."`
	KafkaCert     string `yaml:"kafka_cert" placeholder:"FILE" help:"Present this PEM certificate to the brokers, for mutual TLS."`
	KafkaKey      string `yaml:"kafka_key" placeholder:"FILE" help:"Read the key of --kafka-cert from this PEM file."`
	KafkaSASL     string `yaml:"kafka_sasl" placeholder:"NAME" help:"Sign in with this SASL mechanism: PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM."`
	KafkaUser     string `yaml:"kafka_user" placeholder:"NAME" help:"Sign in as this SASL user, or with OAUTHBEARER as this OAuth client."`
	KafkaPassword Secret `yaml:"kafka_password" placeholder:"SECRET" help:"Sign in with this SASL password, or with OAUTHBEARER this client secret."`
	KafkaTokenURL string `yaml:"kafka_token_url" placeholder:"URL" help:"Get OAUTHBEARER tokens from this URL."`
	KafkaScope    string `yaml:"kafka_scope" placeholder:"SCOPE" help:"Ask for OAUTHBEARER tokens with this scope."`
	KafkaRack     string `yaml:"kafka_rack" placeholder:"NAME" help:"Name the gateway's rack or zone, so that it can fetch from the nearest replica."`

	MovedFromCluster string `yaml:"moved_from_cluster" placeholder:"ID" help:"Take over the lake's tables that were read from the Kafka cluster with this id, after a move to another."`

	fromFile kafka.Settings
	merged   kafka.Settings // the file's settings with these laid over them, once check has run
}

func (k *Kafka) check() (err error) {
	s := &k.merged
	if k.KafkaConfig != "" {
		if *s, err = readProperties(k.KafkaConfig); err != nil {
			return fmt.Errorf("--kafka-config %s: %w", k.KafkaConfig, err)
		}
	}
	k.fromFile = *s
	k.override(s)
	for i, broker := range s.Brokers {
		if _, address, ok := strings.Cut(broker, "://"); ok { // as in SASL_SSL://host:9092
			s.Brokers[i] = address
		}
	}
	switch {
	case len(s.Brokers) == 0:
		return errors.New("no brokers: give --brokers HOST:PORT, or try `frazil demo`")
	case s.Login.Mechanism == "" && s.Login.User != "":
		return errors.New("--kafka-user needs --kafka-sasl, such as SCRAM-SHA-512 or PLAIN")
	}
	return nil
}

// override replaces each part of s for which a setting was given.
func (k *Kafka) override(s *kafka.Settings) {
	if len(k.Brokers) > 0 {
		s.Brokers = k.Brokers
	}
	s.Rack = cmp.Or(k.KafkaRack, s.Rack)
	s.UseTLS = s.UseTLS || k.KafkaTLS || cmp.Or(k.KafkaCA, k.KafkaCert, k.KafkaKey) != ""
	s.Certificates.CA = cmp.Or(k.KafkaCA, s.Certificates.CA)
	s.Certificates.Cert = cmp.Or(k.KafkaCert, s.Certificates.Cert)
	s.Certificates.Key = cmp.Or(k.KafkaKey, s.Certificates.Key)
	s.Login.Mechanism = cmp.Or(k.KafkaSASL, s.Login.Mechanism)
	s.Login.User = cmp.Or(k.KafkaUser, s.Login.User)
	s.Login.Password = cmp.Or(k.KafkaPassword.Reveal(), s.Login.Password)
	s.Login.TokenURL = cmp.Or(k.KafkaTokenURL, s.Login.TokenURL)
	s.Login.Scope = cmp.Or(k.KafkaScope, s.Login.Scope)
}

// KafkaSettings returns how to reach the cluster. Config.Check must have passed.
func (k *Kafka) KafkaSettings() kafka.Settings { return k.merged }
