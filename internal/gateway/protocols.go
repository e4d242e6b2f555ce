package gateway

import (
	"cmp"
	"context"
	"net"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/dialect"
	"github.com/frazil-io/frazil/internal/query/duck"
	"github.com/frazil-io/frazil/internal/read/changes"
	"github.com/frazil-io/frazil/internal/read/lookup"
	"github.com/frazil-io/frazil/internal/serve"
	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/serve/catalog"
	"github.com/frazil-io/frazil/internal/serve/flight"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/serve/objects"
	"github.com/frazil-io/frazil/internal/serve/postgres"
	"github.com/frazil-io/frazil/internal/serve/redis"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

const maxChangeStreams = 256

// openInterfaces serves the tables over every protocol.
func (g *Gateway) openInterfaces(context.Context) (err error) {
	c, tables := g.config, g.tables
	g.routes = gate.New(g.authority, c.HostNames(), g.log)
	g.server.Handler = g.routes
	parts := serve.Parts{
		Tables:   g.views.Guard(tables),
		Files:    objects.New(tables, "frazil-"+g.store.ID(), g.memory.Rendered),
		Overview: func(context.Context) status.Tables { return status.Tables{Tables: tables.Statuses()} },
		Lookup:   lookup.New(tables, g.memory.Lookups, g.memory.Serving.Readers).Lookup,
		Memory:   g.memory.Serving,
		Changes:  changes.Over(tables, g.memory.Serving),
		Streams:  gate.NewSlots("change streams", maxChangeStreams),
		Metrics:  g.metrics,
		Catalog:  catalog.Options{Advertise: c.Advertise, MaxWaitingLoads: c.MaxWaitingLoads},
		Reload:   g.reload,
		About:    api.Gateway{Version: g.version, Advertise: c.Advertise},
	}
	allTables, err := g.joinCluster(&parts)
	if err != nil {
		return err
	}
	g.views.ReadFrom(allTables)
	if parts.SQL, err = g.openSQL(allTables); err != nil {
		return err
	}
	serve.Register(g.serving, g.routes, parts)
	return g.openProtocols(parts)
}

// openSQL returns nil in a build without DuckDB.
func (g *Gateway) openSQL(tables table.Source) (*query.Engine, error) {
	if !duck.Linked {
		return nil, nil
	}
	options := g.sqlOptions("sql")
	options.OnQuery, options.Views = g.metrics.Reads.OnQuery, g.views
	if g.node != nil {
		options.AskOwner = g.node.AskOwner
	}
	engine, err := query.Open(tables, options)
	if err == nil {
		g.sql.Store(engine)
		g.onClose(engine.Close)
	}
	return engine, err
}

// sqlOptions returns the settings of a pool of DuckDB's workers, which has a directory of that name to itself.
func (g *Gateway) sqlOptions(dir string) query.Options {
	c := g.config
	sqlDialect, _ := dialect.Parse(string(c.SQLDialect)) // Config.Check has parsed it
	return query.Options{
		Dir: filepath.Join(c.Data, dir), Timeout: time.Duration(c.SQLTimeout), MemoryBytes: int64(c.SQLMemoryLimit),
		Threads: cmp.Or(c.SQLThreads, runtime.GOMAXPROCS(0)), MaxQueries: c.SQLMaxQueries, Log: g.log,
		Dialect: sqlDialect, GatewayBytes: g.memory.Queries, Readers: g.memory.Serving.Readers,
	}
}

// openProtocols serves each protocol other than HTTP that was given an address.
func (g *Gateway) openProtocols(parts serve.Parts) error {
	ctx, reads := g.serving, g.metrics.Reads
	var running sync.WaitGroup
	g.onClose(running.Wait)
	for _, p := range []struct {
		flag, address string
		serve         func(net.Listener)
	}{
		{"--sql-listen", g.config.SQLListen, func(l net.Listener) {
			postgres.Serve(api.OverPostgres(ctx), l, postgres.Options{
				Secure: g.secure, Gate: g.routes, Engine: parts.SQL, MaxConnections: g.config.SQLMaxConnections,
			})
		}},
		{"--redis-listen", g.config.RedisListen, func(l net.Listener) {
			redis.Serve(ctx, l, redis.Options{
				Secure: g.secure, Gate: g.routes, Lookup: reads.Lookups("redis", parts.Lookup), Memory: parts.Memory,
			})
		}},
		{"--flight-listen", g.config.FlightListen, func(l net.Listener) {
			flight.Serve(ctx, l, flight.Options{
				Secure: g.secure, Gate: g.routes, Tables: parts.Tables, Slots: parts.Streams,
				Stream: reads.Streams("flight", parts.Changes),
			})
		}},
	} {
		if p.address == "" {
			continue
		}
		listener, err := g.listen(ctx, p.flag, p.address)
		if err != nil {
			return err
		}
		running.Go(func() { p.serve(listener) })
	}
	return nil
}
