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
	Brokers       List   `yaml:"brokers" placeholder:"HOST:PORT,..." help:"Brokers to start from."`
	KafkaConfig   string `yaml:"kafka_config" placeholder:"FILE" help:"A client.properties file with the brokers, TLS and SASL."`
	KafkaTLS      bool   `yaml:"kafka_tls" help:"Use TLS. Any of the next three implies it."`
	KafkaCA       string `yaml:"kafka_ca" placeholder:"FILE" help:"PEM certificates to trust in place of the system's."`
	KafkaCert     string `yaml:"kafka_cert" placeholder:"FILE" help:"PEM certificate for mutual TLS."`
	KafkaKey      string `yaml:"kafka_key" placeholder:"FILE" help:"PEM key of that certificate."`
	KafkaSASL     string `yaml:"kafka_sasl" placeholder:"NAME" help:"PLAIN, SCRAM-SHA-256, SCRAM-SHA-512, OAUTHBEARER or AWS_MSK_IAM."`
	KafkaUser     string `yaml:"kafka_user" placeholder:"NAME" help:"SASL user, or OAuth client id."`
	KafkaPassword Secret `yaml:"kafka_password" placeholder:"SECRET" help:"SASL password, or OAuth client secret."`
	KafkaTokenURL string `yaml:"kafka_token_url" placeholder:"URL" help:"Address that issues OAUTHBEARER tokens."`
	KafkaScope    string `yaml:"kafka_scope" placeholder:"SCOPE" help:"Scope of those tokens."`
	KafkaRack     string `yaml:"kafka_rack" placeholder:"NAME" help:"The gateway's rack or zone, to fetch from the nearest replica."`

	MovedFromCluster string `yaml:"moved_from_cluster" placeholder:"ID" help:"The id of the Kafka cluster that the lake's tables were read from, to take them over after a move."`

	merged kafka.Settings // the file's settings with these laid over them, once check has run
}

func (k *Kafka) check() (err error) {
	s := &k.merged
	if k.KafkaConfig != "" {
		if *s, err = readProperties(k.KafkaConfig); err != nil {
			return fmt.Errorf("--kafka-config %s: %w", k.KafkaConfig, err)
		}
	}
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
