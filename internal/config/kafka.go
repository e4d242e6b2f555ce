package config

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/frazil-io/frazil/internal/kafka"
)

// Kafka says how to reach the cluster. Each setting beats KafkaConfig.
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

	connection connection
}

func (k *Kafka) check() (err error) {
	c := &k.connection
	if k.KafkaConfig != "" {
		if *c, err = readProperties(k.KafkaConfig); err != nil {
			return fmt.Errorf("--kafka-config %s: %w", k.KafkaConfig, err)
		}
	}
	if len(k.Brokers) > 0 {
		c.brokers = k.Brokers
	}
	for i, broker := range c.brokers {
		if _, address, ok := strings.Cut(broker, "://"); ok { // as in SASL_SSL://host:9092
			c.brokers[i] = address
		}
	}
	c.tls = c.tls || k.KafkaTLS || cmp.Or(k.KafkaCA, k.KafkaCert, k.KafkaKey) != ""
	for setting, value := range map[*string]string{
		&c.certs.ca: k.KafkaCA, &c.certs.cert: k.KafkaCert, &c.certs.key: k.KafkaKey,
		&c.login.Mechanism: k.KafkaSASL, &c.login.User: k.KafkaUser, &c.login.Password: k.KafkaPassword.Reveal(),
		&c.login.TokenURL: k.KafkaTokenURL, &c.login.Scope: k.KafkaScope, &c.rack: k.KafkaRack,
	} {
		*setting = cmp.Or(value, *setting)
	}
	switch {
	case len(c.brokers) == 0:
		return errors.New("no brokers: give --brokers HOST:PORT, or try `frazil demo`")
	case c.login.Mechanism == "" && c.login.User != "":
		return errors.New("--kafka-user needs --kafka-sasl, such as SCRAM-SHA-512 or PLAIN")
	}
	return nil
}

// OpenKafka returns a client of the cluster. It refuses brokers that belong to different clusters.
func (c *Config) OpenKafka(ctx context.Context) (*kafka.Client, error) {
	connection := c.connection
	options := kafka.Options{
		Brokers: connection.brokers, Rack: connection.rack,
		FetchBudgetBytes: int(c.Memory.Fetched), MaxRecordBytes: int(c.MemoryLimit / 16),
	}
	var err error
	if connection.tls {
		options.TLS, err = connection.certs.config()
		if err != nil {
			return nil, fmt.Errorf("TLS to Kafka: %w", err)
		}
	}
	if connection.login.Mechanism != "" {
		options.SASL, err = connection.login.SASL(ctx)
		if err != nil {
			return nil, err
		}
	}
	client, err := kafka.New(options)
	if err != nil {
		return nil, err
	}
	if err := client.CheckSeeds(ctx); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}
