// Package serve puts every HTTP route of a gateway behind its gate.
package serve

import (
	"context"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/read/changes"
	"github.com/frazil-io/frazil/internal/read/lookup"
	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/serve/catalog"
	"github.com/frazil-io/frazil/internal/serve/console"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/serve/objects"
	"github.com/frazil-io/frazil/internal/serve/s3"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

// Tables is all that the routes ask of the running tables.
type Tables interface {
	table.Source
	api.Tables
}

// Parts is what the routes, and the other protocols, answer from.
type Parts struct {
	Tables Tables
	// Overview describes every table, on whichever node.
	Overview func(context.Context) status.Tables
	Files    *objects.Store
	Lookup   lookup.Func
	Changes  changes.Func
	// Streams bounds the change streams of all protocols.
	Streams *gate.Slots
	// Memory is what lookups, streams and samples draw on.
	Memory  memory.Serving
	SQL     *query.Engine
	Metrics *api.Metrics
	Catalog catalog.Options
	// AnnounceSignOut is nil outside a cluster.
	AnnounceSignOut api.Announce
	Reload          api.Reload
	About           api.Gateway
}

// Register adds the routes. A new family of them belongs here, where the tests
// that walk every route will find it. Streams end with the context.
func Register(ctx context.Context, g *gate.Gate, p Parts) {
	catalog.Register(g, p.Tables, p.Files, p.Catalog)
	s3.Register(g, p.Files)
	api.Register(g, p.Tables, p.Overview)
	api.RegisterLookups(g, p.Metrics.Reads.Lookups("http", p.Lookup), p.Memory)
	api.RegisterChanges(ctx, g, p.Metrics.Reads.Streams("http", p.Changes), p.Streams)
	api.RegisterSQL(g, p.SQL)
	api.RegisterStats(g, p.Tables)
	p.Metrics.Reads.WatchQueues(p.SQL, p.Memory)
	p.Metrics.Register(g, p.Tables)
	console.Register(g, p.Tables, p.About, p.Memory.Answers)
	api.RegisterReload(g, p.Reload)
	api.RegisterSignOut(g, p.AnnounceSignOut)
}
