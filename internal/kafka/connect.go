package kafka

import (
	"context"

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
	credentials, err := s.ReadCredentials(ctx)
	if err != nil {
		return nil, err
	}
	client, err := New(Options{
		Brokers: s.Brokers, TLS: credentials.TLS, SASL: credentials.SASL, Rack: s.Rack,
		FetchBudgetBytes: fetchBudgetBytes, MaxRecordBytes: maxRecordBytes,
	})
	if err != nil {
		return nil, err
	}
	if err := client.CheckSeeds(ctx); err != nil {
		client.Close()
		return nil, err
	}
	return client, nil
}
