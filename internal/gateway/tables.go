package gateway

import (
	"context"

	"github.com/frazil-io/frazil/internal/ingest"
)

// startTables opens the stored tables, and starts to read their topics.
func (g *Gateway) startTables(ctx context.Context) (err error) {
	o := ingest.Options{
		Config: g.config, Memory: g.memory, Store: g.store, Kafka: g.kafka, Registry: g.registries,
		Lake: g.lake, NewOwner: g.newLakeOwner, Log: g.log, OnBarrier: g.metrics.ObserveBarrier,
	}
	if g.node != nil {
		o.Share = g.node
	}
	if g.tables, err = ingest.Start(ctx, o); err != nil {
		return err
	}
	g.onClose(g.tables.Close)
	return nil
}
