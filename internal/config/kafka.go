package config

import (
	"context"
	"errors"
	"strings"

	"github.com/frazil-io/frazil/internal/kafka"
)

// Kafka says how to reach the cluster.
type Kafka struct {
	Brokers List `yaml:"brokers" placeholder:"HOST:PORT,..." help:"Brokers to start from."`
}

func (k *Kafka) check() error {
	if len(k.Brokers) == 0 {
		return errors.New("no brokers: give --brokers HOST:PORT, or try `frazil demo`")
	}
	for i, broker := range k.Brokers {
		if _, address, ok := strings.Cut(broker, "://"); ok { // as in PLAINTEXT://host:9092
			k.Brokers[i] = address
		}
	}
	return nil
}

// OpenKafka returns a client of the cluster.
func (k *Kafka) OpenKafka(context.Context) (*kafka.Client, error) { return kafka.New(k.Brokers) }
