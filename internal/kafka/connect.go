package kafka

import (
	"context"
	"fmt"

	"github.com/frazil-io/frazil/internal/system/certs"
)

// Settings say how to reach a cluster, as a user gives them.
type Settings struct {
	Brokers []string
	Rack    string
	// Certificates apply only if UseTLS is set.
	UseTLS       bool
	Certificates certs.Client
	// Login has no Mechanism if the listener has no SASL.
	Login Login
}

// Connect returns a client of the cluster. It refuses brokers that belong to different clusters.
// Options explains the two limits.
func Connect(ctx context.Context, s Settings, fetchBudgetBytes, maxRecordBytes int) (*Client, error) {
	o := Options{Brokers: s.Brokers, Rack: s.Rack, FetchBudgetBytes: fetchBudgetBytes, MaxRecordBytes: maxRecordBytes}
	var err error
	if s.UseTLS {
		if o.TLS, err = s.Certificates.Config(); err != nil {
			return nil, fmt.Errorf("TLS to Kafka: %w", err)
		}
	}
	if s.Login.Mechanism != "" {
		if o.SASL, err = s.Login.SASL(ctx); err != nil {
			return nil, err
		}
	}
	client, err := New(o)
	if err != nil {
		return nil, err
	}
	if err := client.CheckSeeds(ctx); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}
