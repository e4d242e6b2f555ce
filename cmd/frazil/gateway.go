package main

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"slices"
	"syscall"
	"time"

	"github.com/frazil-io/frazil/internal/changes"
	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/disk"
	"github.com/frazil-io/frazil/internal/ingest"
	"github.com/frazil-io/frazil/internal/lookup"
	"github.com/frazil-io/frazil/internal/serve"
	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/serve/catalog"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/serve/objects"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	// drainTime is how long requests under way may take to end at a stop.
	drainTime = 5 * time.Second

	// These bound what a client sends. The wait for the answer is not part of them.
	headerTime     = 10 * time.Second
	requestTime    = 30 * time.Second
	idleTime       = 5 * time.Minute
	maxHeaderBytes = 64 << 10

	maxStreams = 256
)

// gateway is all the parts of a running Frazil, wired together.
type gateway struct {
	config *config.Config
	log    *slog.Logger
	secure *tls.Config // nil without TLS
	routes *gate.Gate

	url string
	// addresses holds where each other protocol listens, by its flag.
	addresses map[string]string
	listener  net.Listener
	server    *http.Server
	closers   []func() // in the order of opening
}

func openGateway(ctx context.Context, c *config.Config, log *slog.Logger) (_ *gateway, err error) {
	g := &gateway{config: c, log: log, addresses: map[string]string{}}
	defer func() {
		if err != nil {
			g.close()
		}
	}()
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), c.Memory.Heap)) // GOMEMLIMIT may be lower
	registry, err := c.OpenRegistry()
	if err != nil {
		return nil, err
	}
	secure, err := c.OpenTLS(log)
	if err != nil {
		return nil, err
	}
	store, err := table.OpenStore(disk.OS{}, c.Data, time.Now)
	if err != nil {
		return nil, err
	}
	g.closers = append(g.closers, func() { _ = store.Close() })
	lake, err := g.openLake(ctx, store)
	if err != nil {
		return nil, err
	}
	authority, err := c.OpenAuthority(store, log)
	if err != nil {
		return nil, err
	}
	g.secure = secure
	if err := g.listenHTTP(ctx); err != nil {
		return nil, err
	}
	if c.ExposesCredentials() {
		log.Warn("secrets, tokens and rows cross the network unencrypted: give --tls-cert and --tls-key, or put a TLS proxy in front")
	}
	client, err := c.OpenKafka(ctx)
	if err != nil {
		return nil, err
	}
	g.closers = append(g.closers, client.Close)

	metrics := api.NewMetrics()
	tables, err := ingest.Start(ctx, ingest.Options{
		Config: c, Store: store, Kafka: client, Registry: registry, Lake: lake, Log: log, OnBarrier: metrics.ObserveBarrier,
	})
	if err != nil {
		return nil, err
	}
	g.closers = append(g.closers, tables.Close)

	parts := serve.Parts{
		Tables: tables, Files: objects.New(tables, "frazil-"+store.ID(), c.Memory.Rendered),
		Lookup: lookup.New(tables, c.Memory.Lookups).Lookup, Changes: changes.Over(tables), Streams: gate.NewSlots("change streams", maxStreams),
		Metrics: metrics, Catalog: catalog.Options{Advertise: c.Advertise, MaxWaitingLoads: c.MaxWaitingLoads},
		About: status.Gateway{Version: version(), Advertise: c.Advertise},
	}
	if parts.SQL, err = g.openSQL(tables); err != nil {
		return nil, err
	}
	g.routes = gate.New(authority, c.HostNames(), log)
	serve.Register(ctx, g.routes, parts)
	if err := g.openProtocols(ctx, parts); err != nil {
		return nil, err
	}
	g.server = &http.Server{
		Handler: g.routes, MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTime, ReadTimeout: requestTime, IdleTimeout: idleTime,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	return g, nil
}

// listen opens the address that a flag gave, until the gateway closes.
func (g *gateway) listen(ctx context.Context, flag, address string) (net.Listener, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return nil, fmt.Errorf("address %s is already in use: stop what listens there, or choose another port with %s", address, flag)
	case err != nil:
		return nil, fmt.Errorf("%w: choose another address with %s", err, flag)
	}
	g.addresses[flag] = listener.Addr().String()
	g.closers = append(g.closers, func() { _ = listener.Close() })
	return listener, nil
}

func (g *gateway) listenHTTP(ctx context.Context) (err error) {
	if g.listener, err = g.listen(ctx, "--listen", g.config.Listen); err != nil {
		return err
	}
	g.url = "http://" + g.listener.Addr().String()
	if g.secure != nil {
		// It offers only HTTP/1.1, as S3 does.
		g.listener, g.url = tls.NewListener(g.listener, g.secure), "https://"+g.listener.Addr().String()
	}
	return nil
}

// serve answers requests until the context ends. Then it lets those under way
// finish, commits what is buffered, and closes everything.
func (g *gateway) serve(ctx context.Context) error {
	defer g.close()
	failed := make(chan error, 1)
	go func() { failed <- g.server.Serve(g.listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if g.server.Shutdown(drain) != nil {
		return g.server.Close()
	}
	return nil
}

func (g *gateway) close() {
	for _, closer := range slices.Backward(g.closers) {
		closer()
	}
}
