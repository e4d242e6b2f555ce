package gateway

import (
	"context"
	"time"

	// The drivers are linked here, so that no package's tests wait for them to build.
	_ "gocloud.dev/blob/azureblob"
	_ "gocloud.dev/blob/gcsblob"
	_ "gocloud.dev/blob/s3blob"

	"github.com/frazil-io/frazil/internal/cluster"
	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/table"
)

// identifyTime is how long the lake may hold up the start of a gateway that can do without it.
const identifyTime = 3 * time.Second

// openLake returns the lake, or nil if there is none. An empty data directory
// takes its id, so that restored tables keep their paths.
func (g *Gateway) openLake(ctx context.Context, store *table.Store) (*lake.Lake, error) {
	l, err := g.config.OpenLake(ctx, store.ID())
	if l == nil || err != nil {
		return nil, err
	}
	store.UseRemote(l.OpenChunk, l.CacheBytes)
	ctx, cancel := context.WithTimeout(ctx, identifyTime)
	defer cancel()
	if g.config.ClusterName == "" {
		if err := cluster.CheckUnshared(ctx, l); err != nil {
			return nil, err
		}
	}
	if names, err := store.Names(); err != nil || len(names) > 0 {
		return l, err
	}
	id, err := l.Identify(ctx)
	if err != nil {
		g.log.Warn("cannot use the lake for now", "lake", l.Location, "error", err)
		return l, nil
	}
	return l, store.SetID(id)
}
