package gateway

import (
	"cmp"
	"net"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/query"
	"github.com/frazil-io/frazil/internal/query/duck"
	"github.com/frazil-io/frazil/internal/serve"
	"github.com/frazil-io/frazil/internal/serve/flight"
	"github.com/frazil-io/frazil/internal/serve/postgres"
	"github.com/frazil-io/frazil/internal/serve/redis"
	"github.com/frazil-io/frazil/internal/table"
)

// openSQL returns nil in a build without DuckDB.
func (g *Gateway) openSQL(tables table.Source) (*query.Engine, error) {
	if !duck.Linked {
		return nil, nil
	}
	c := g.config
	engine, err := query.Open(tables, query.Options{
		Dir: filepath.Join(c.Data, "sql"), Timeout: time.Duration(c.SQLTimeout), MemoryBytes: int64(c.SQLMemoryLimit),
		Threads: cmp.Or(c.SQLThreads, runtime.GOMAXPROCS(0)), MaxQueries: c.SQLMaxQueries, Log: g.log,
	})
	if err == nil {
		g.closers = append(g.closers, engine.Close)
	}
	return engine, err
}

// openProtocols serves each protocol beside HTTP that was given an address.
func (g *Gateway) openProtocols(parts serve.Parts) error {
	ctx := g.serving
	var running sync.WaitGroup
	g.closers = append(g.closers, running.Wait)
	for _, p := range []struct {
		flag, address string
		serve         func(net.Listener)
	}{
		{"--sql-listen", g.config.SQLListen, func(l net.Listener) {
			postgres.Serve(ctx, l, postgres.Options{Secure: g.secure, Gate: g.routes, Engine: parts.SQL, MaxConnections: g.config.SQLMaxConnections})
		}},
		{"--redis-listen", g.config.RedisListen, func(l net.Listener) {
			redis.Serve(ctx, l, redis.Options{
				Secure: g.secure, Gate: g.routes, Lookup: parts.Lookup, Memory: parts.Memory,
			})
		}},
		{"--flight-listen", g.config.FlightListen, func(l net.Listener) {
			flight.Serve(ctx, l, flight.Options{Secure: g.secure, Gate: g.routes, Tables: parts.Tables, Stream: parts.Changes, Slots: parts.Streams})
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
