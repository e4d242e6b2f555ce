package gateway

import (
	"context"

	"github.com/frazil-io/frazil/internal/gateway/viewset"
	"github.com/frazil-io/frazil/internal/lake/bucket"
	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/duck"
	"github.com/frazil-io/frazil/internal/view/refresh"
	"github.com/frazil-io/frazil/internal/view/registry"
)

// openViews reads the definitions of the materialized views. They have their own
// pool of DuckDB's workers, so that queries and views do not wait for each other.
func (g *Gateway) openViews(ctx context.Context) (err error) {
	options := viewset.Options{
		Config: g.current.Load, IsClustered: g.config.ClusterName != "", Memory: g.memory, Log: g.log,
	}
	if options.IsClustered {
		options.AskOwner = func(ctx context.Context, q refresh.Question) (refresh.Answer, error) {
			return g.node.AskForView(ctx, q)
		}
	}
	var lake bucket.Bucket
	if g.lake != nil {
		lake = g.lake.Bucket
	}
	if options.Registry, err = registry.Open(g.store, lake); err != nil {
		return err
	}
	if duck.Linked {
		if options.SQL, err = query.OpenEvaluator(g.sqlOptions("sql-views")); err != nil {
			return err
		}
		g.onClose(options.SQL.Close)
	}
	g.views, err = viewset.Open(ctx, options)
	return err
}
