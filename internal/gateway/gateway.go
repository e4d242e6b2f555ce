// Package gateway builds a running Frazil from its settings: it opens each part, and wires them together.
package gateway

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

	"github.com/frazil-io/frazil/internal/cluster"
	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/ingest"
	"github.com/frazil-io/frazil/internal/read/changes"
	"github.com/frazil-io/frazil/internal/read/lookup"
	"github.com/frazil-io/frazil/internal/serve"
	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/serve/catalog"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/serve/objects"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/disk"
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

// Gateway is all the parts of a running Frazil, wired together.
type Gateway struct {
	version string
	config  *config.Config
	log     *slog.Logger
	secure  *tls.Config   // nil without TLS
	node    *cluster.Node // nil outside a cluster
	routes  *gate.Gate

	url string
	// addresses holds where each protocol listens, by its flag.
	addresses map[string]string
	listener  net.Listener
	server    *http.Server
	// serving ends the streams and the other protocols' connections.
	serving     context.Context
	stopServing context.CancelFunc
	closers     []func() // in the order of opening
}

// Open starts the tables, and listens on every address. version is what the API says of this build.
func Open(ctx context.Context, c *config.Config, version string, log *slog.Logger) (*Gateway, error) {
	debug.SetMemoryLimit(min(debug.SetMemoryLimit(-1), c.Memory.Heap)) // GOMEMLIMIT may be lower
	g := &Gateway{version: version, config: c, log: log, addresses: map[string]string{}, server: &http.Server{
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTime, ReadTimeout: requestTime, IdleTimeout: idleTime,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}}
	g.serving, g.stopServing = context.WithCancel(context.WithoutCancel(ctx))
	metrics := api.NewMetrics()
	o := ingest.Options{Config: c, Log: log, OnBarrier: metrics.ObserveBarrier}
	err := g.openInputs(ctx, &o)
	if err == nil {
		err = g.openOutputs(ctx, o, metrics)
	}
	if err != nil {
		g.close()
		return nil, err
	}
	return g, nil
}

// openInputs gives the options all that ingest works with.
func (g *Gateway) openInputs(ctx context.Context, o *ingest.Options) (err error) {
	c := g.config
	if o.Registry, err = c.OpenRegistry(); err != nil {
		return err
	}
	if g.secure, err = c.OpenTLS(g.log); err != nil {
		return err
	}
	if o.Store, err = table.OpenStore(disk.OS{}, c.Data, time.Now); err != nil {
		return err
	}
	g.closers = append(g.closers, func() { _ = o.Store.Close() })
	if o.Lake, err = g.openLake(ctx, o.Store); err != nil {
		return err
	}
	if g.listener, err = g.listen(ctx, "--listen", c.Listen); err != nil {
		return err
	}
	if g.url = "http://" + g.listener.Addr().String(); g.secure != nil {
		g.url = "https://" + g.listener.Addr().String()
	}
	if o.Kafka, err = c.OpenKafka(ctx); err != nil {
		return err
	}
	g.closers = append(g.closers, o.Kafka.Close)
	return g.openNode(ctx, o)
}

// openOutputs starts ingest, and puts every interface over it.
func (g *Gateway) openOutputs(ctx context.Context, o ingest.Options, metrics *api.Metrics) error {
	c := g.config
	authority, err := g.openAuthority(o.Store)
	if err != nil {
		return err
	}
	if c.ExposesCredentials() {
		g.log.Warn("secrets, tokens and rows cross the network unencrypted: give --tls-cert and --tls-key, or put a TLS proxy in front")
	}
	tables, err := ingest.Start(ctx, o)
	if err != nil {
		return err
	}
	g.closers = append(g.closers, tables.Close)

	g.routes = gate.New(authority, c.HostNames(), g.log)
	g.server.Handler = g.routes
	parts := serve.Parts{
		Tables: tables, Files: objects.New(tables, "frazil-"+o.Store.ID(), c.Memory.Rendered),
		Overview: func(context.Context) status.Tables { return status.Tables{Tables: tables.Statuses()} },
		Lookup:   lookup.New(tables, c.Memory.Lookups, c.Memory.Serving.Readers).Lookup, Memory: c.Memory.Serving,
		Changes: changes.Over(tables, c.Memory.Serving), Streams: gate.NewSlots("change streams", maxStreams),
		Metrics: metrics, Catalog: catalog.Options{Advertise: c.Advertise, MaxWaitingLoads: c.MaxWaitingLoads},
		About: api.Gateway{Version: g.version, Advertise: c.Advertise},
	}
	if parts.SQL, err = g.openSQL(g.joinCluster(tables, &parts)); err != nil {
		return err
	}
	serve.Register(g.serving, g.routes, parts)
	return g.openProtocols(parts)
}

// listen opens the address that a flag gave, until the gateway closes.
func (g *Gateway) listen(ctx context.Context, flag, address string) (net.Listener, error) {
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

// URL returns the address of the catalog and the API.
func (g *Gateway) URL() string { return g.url }

// Address returns where the protocol listens that a flag such as --sql-listen has turned on, or "".
func (g *Gateway) Address(flag string) string { return g.addresses[flag] }

// Serve answers requests until the context ends. Then it hands its tables over,
// lets requests under way finish, commits what is buffered, and closes everything.
func (g *Gateway) Serve(ctx context.Context) error {
	defer g.close()
	listeners := g.listeners()
	failed := make(chan error, len(listeners))
	for _, l := range listeners {
		go func() { failed <- g.server.Serve(l) }()
	}
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	if g.node != nil {
		g.node.Leave()
	}
	g.stopServing()
	drain, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTime)
	defer cancel()
	if g.server.Shutdown(drain) != nil {
		_ = g.server.Close()
	}
	return nil
}

func (g *Gateway) close() {
	g.stopServing()
	for _, closer := range slices.Backward(g.closers) {
		closer()
	}
}
