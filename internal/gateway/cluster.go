package gateway

import (
	"context"
	"time"

	"github.com/frazil-io/frazil/internal/cluster"
	"github.com/frazil-io/frazil/internal/serve"
	"github.com/frazil-io/frazil/internal/table"
)

// prepareNode finds this node's address and the cluster's secret, if the gateway is one of a cluster.
func (g *Gateway) prepareNode(ctx context.Context) (err error) {
	if g.config.ClusterName == "" {
		return nil
	}
	if g.nodeAddress, err = g.peerAddress(); err != nil {
		return err
	}
	g.clusterSecret, err = cluster.LoadSecret(ctx, g.lake, g.store, g.config.ClusterName)
	return err
}

// joinCluster starts the node, and routes the requests of parts to whichever node owns their table.
// It returns the tables of all nodes, for SQL.
func (g *Gateway) joinCluster(parts *serve.Parts) (_ table.Source, err error) {
	if g.config.ClusterName == "" {
		return g.tables, nil
	}
	local := cluster.Local{
		Tables: g.tables, Lookup: parts.Lookup, Changes: parts.Changes, SQL: &g.sql, Reload: g.reloadHere,
		LearnViews: g.views.Learn,
	}
	if g.authority != nil {
		local.SignOuts = g.authority.SignOuts()
	}
	g.node, err = cluster.Join(local, cluster.Options{
		Name: g.config.ClusterName, Timeout: time.Duration(g.config.ClusterTimeout), Listen: g.nodeAddress,
		Secret: g.clusterSecret, Kafka: g.kafka, Store: g.store, Lake: g.lake.Bucket, Memory: g.memory.Serving,
		Log: g.log,
	})
	if err != nil {
		return nil, err
	}
	g.onClose(g.node.Leave)
	g.views.SetPeers(g.node.AnnounceViews)
	parts.Lookup, parts.Changes, parts.Overview = g.node.Lookup, g.node.Changes, g.node.Overview
	if g.authority != nil {
		parts.AnnounceSignOut = g.node.AnnounceSignOut
	}
	g.routes.Forward(g.node.Forward)
	g.server.Handler = g.node.Handler(g.routes)
	return g.node.Source(), nil
}
