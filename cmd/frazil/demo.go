package main

import (
	"context"
	"os"

	"github.com/alecthomas/kong"
	"golang.org/x/sync/errgroup"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/demo"
)

type demoCommand struct {
	Listen   string      `default:"127.0.0.1:8181" help:"Address of the catalog, the S3 endpoint and the API."`
	Insecure bool        `help:"Listen beyond loopback, where anyone who connects can read every table."`
	Hosts    config.List `placeholder:"NAME,..." help:"More names that the gateway answers to."`
}

func (c *demoCommand) Run(ctx context.Context) error {
	data, err := os.MkdirTemp("", "frazil-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(data)
	broker, err := demo.Start(ctx)
	if err != nil {
		return err
	}
	defer broker.Close()

	var settings config.Config
	if err := kong.ApplyDefaults(&settings); err != nil {
		return err
	}
	settings.Brokers, settings.Data, settings.LogLevel = config.List{broker.Address()}, data, "warn"
	settings.Listen, settings.Insecure, settings.Hosts = c.Listen, c.Insecure, c.Hosts
	if err := settings.Check(); err != nil {
		return err
	}
	g, err := openGateway(ctx, &settings, newLogger(&settings))
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return g.serve(ctx) })
	group.Go(func() error { return broker.Trade(ctx) })
	group.Go(func() error { return broker.Watch(ctx, g.url, os.Stdout) })
	return group.Wait()
}
