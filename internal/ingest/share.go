package ingest

import "context"

// Share says which tables are this gateway's, in a cluster.
type Share interface {
	// Confirm asks the cluster whether the table still is.
	Confirm(ctx context.Context, name string) error
}
