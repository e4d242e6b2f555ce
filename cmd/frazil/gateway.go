package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/disk"
	"github.com/frazil-io/frazil/internal/ingest"
	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/serve/catalog"
	"github.com/frazil-io/frazil/internal/serve/objects"
	"github.com/frazil-io/frazil/internal/serve/s3"
	"github.com/frazil-io/frazil/internal/table"
)

// drainTime is how long requests under way may take to end at a stop.
const drainTime = 5 * time.Second

// gateway is all the parts of a running Frazil, wired together.
type gateway struct {
	url      string
	listener net.Listener
	server   *http.Server
	closers  []func() // in the order of opening
}

func openGateway(ctx context.Context, c *config.Config, log *slog.Logger) (_ *gateway, err error) {
	g := &gateway{}
	defer func() {
		if err != nil {
			g.close()
		}
	}()
	registry, err := c.OpenRegistry()
	if err != nil {
		return nil, err
	}
	store, err := table.OpenStore(disk.OS{}, c.Data, time.Now)
	if err != nil {
		return nil, err
	}
	g.closers = append(g.closers, func() { _ = store.Close() })
	if err := g.listen(ctx, c.Listen); err != nil {
		return nil, err
	}
	client, err := c.OpenKafka(ctx)
	if err != nil {
		return nil, err
	}
	g.closers = append(g.closers, client.Close)

	metrics := api.NewMetrics()
	tables, err := ingest.Start(ctx, ingest.Options{
		Config: c, Store: store, Kafka: client, Registry: registry, Log: log, OnBarrier: metrics.ObserveBarrier,
	})
	if err != nil {
		return nil, err
	}
	g.closers = append(g.closers, tables.Close)

	mux := http.NewServeMux()
	files := objects.New(tables, "frazil-"+store.ID(), int64(c.RenderCache))
	catalog.New(tables, files, c.Advertise).Register(mux)
	s3.New(files).Register(mux)
	api.New(tables).Register(mux)
	metrics.Register(mux, tables)
	g.server = &http.Server{
		Handler: mux, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	return g, nil
}

func (g *gateway) listen(ctx context.Context, address string) (err error) {
	g.listener, err = new(net.ListenConfig).Listen(ctx, "tcp", address)
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		return fmt.Errorf("address %s is already in use: stop what listens there, or choose another port with --listen", address)
	case err != nil:
		return fmt.Errorf("%w: choose another address with --listen", err)
	}
	g.url = "http://" + g.listener.Addr().String()
	g.closers = append(g.closers, func() { _ = g.listener.Close() })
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
