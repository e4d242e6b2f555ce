package gateway

import (
	"context"
	"crypto/tls"
	"net"

	"github.com/soheilhy/cmux"

	"github.com/frazil-io/frazil/internal/cluster"
	"github.com/frazil-io/frazil/internal/ingest"
	"github.com/frazil-io/frazil/internal/serve"
	"github.com/frazil-io/frazil/internal/table"
)

// openNode makes g.node, if the gateway is one of a cluster.
func (g *Gateway) openNode(ctx context.Context) error {
	if g.config.ClusterName == "" {
		return nil
	}
	address, err := g.peerAddress()
	if err != nil {
		return err
	}
	secret, err := cluster.LoadSecret(ctx, g.lake, g.store, g.config.ClusterName)
	if err != nil {
		return err
	}
	g.node, err = cluster.New(cluster.Options{
		Config: g.config, Listen: address, Secret: secret, Kafka: g.kafka, Store: g.store, Lake: g.lake.Bucket,
		Memory: g.memory.Serving, Log: g.log,
	})
	return err
}

// joinCluster makes the parts answer for every node's tables. It returns those tables for SQL.
func (g *Gateway) joinCluster(tables *ingest.Service, parts *serve.Parts) table.Source {
	if g.node == nil {
		return tables
	}
	local := cluster.Local{Tables: tables, Lookup: parts.Lookup, Changes: parts.Changes}
	if authority := g.routes.Authority(); authority != nil {
		local.SignOuts, parts.AnnounceSignOut = authority.SignOuts(), g.node.AnnounceSignOut
	}
	g.node.Start(local)
	g.closers = append(g.closers, g.node.Leave)
	parts.Lookup, parts.Changes, parts.Overview = g.node.Lookup, g.node.Changes, g.node.Overview
	g.routes.Forward(g.node.Forward)
	g.server.Handler = g.node.Handler(g.routes)
	return g.node.Source()
}

// listeners returns what the HTTP server accepts from. Nodes always speak TLS
// to each other, on the port that clients use with or without it.
func (g *Gateway) listeners() []net.Listener {
	switch {
	case g.node == nil && g.secure == nil:
		return []net.Listener{g.listener}
	case g.node == nil:
		return []net.Listener{tls.NewListener(g.listener, g.secure)} // it offers only HTTP/1.1, as S3 does
	case g.secure != nil:
		return []net.Listener{tls.NewListener(g.listener, g.node.TLS(g.secure))}
	}
	split := cmux.New(g.listener)
	split.SetReadTimeout(headerTimeout)
	both := []net.Listener{tls.NewListener(split.Match(cmux.TLS()), g.node.TLS(nil)), split.Match(cmux.Any())}
	go func() { _ = split.Serve() }() // its listeners fail when it does
	return both
}
