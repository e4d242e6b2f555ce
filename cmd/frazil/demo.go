package main

import (
	"cmp"
	"context"
	"errors"
	"net"
	"os"

	"github.com/alecthomas/kong"
	"github.com/goccy/go-yaml"
	"golang.org/x/sync/errgroup"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/demo"
	"github.com/frazil-io/frazil/internal/gateway"
	"github.com/frazil-io/frazil/internal/query/duck"
)

type demoCommand struct {
	Listen   string      `default:"127.0.0.1:8181" help:"Address of the catalog, the S3 endpoint and the API."`
	Insecure bool        `help:"Listen beyond loopback, where anyone who connects can read every table."`
	Hosts    config.List `placeholder:"NAME,..." help:"More names that the gateway answers to."`

	SQLListen    string `placeholder:"ADDR" help:"Address of the PostgreSQL protocol. The default is port 5433 if --listen has port 8181, and otherwise any free port."`
	RedisListen  string `placeholder:"ADDR" help:"Address of the Redis protocol. The default is port 6380 if --listen has port 8181, and otherwise any free port."`
	FlightListen string `placeholder:"ADDR" help:"Address of Arrow Flight. The default is port 8815 if --listen has port 8181, and otherwise any free port."`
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
	settings.Brokers = config.List{broker.Address()}
	settings.Data = data
	settings.LogLevel = "warn"
	settings.Listen = c.Listen
	settings.Insecure = c.Insecure
	settings.Hosts = c.Hosts
	settings.SQLListen = cmp.Or(c.SQLListen, c.defaultAddress("5433"))
	settings.RedisListen = cmp.Or(c.RedisListen, c.defaultAddress("6380"))
	settings.FlightListen = cmp.Or(c.FlightListen, c.defaultAddress("8815"))
	if duck.Linked {
		if err := yaml.Unmarshal([]byte(demo.Views), &settings); err != nil {
			return err
		}
	}
	if err := settings.Check(); err != nil {
		return err
	}
	log, _ := newLogger(&settings)
	origin := gateway.Origin{Read: func() (*config.Config, error) {
		return nil, errors.New("the demo has no config file: use `frazil serve --config FILE`")
	}}
	g, err := gateway.Open(ctx, &settings, origin, version(), log)
	if err != nil {
		return withKafkaKind(err)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serveWithReloads(ctx, g) })
	group.Go(func() error { return broker.Trade(ctx) })
	group.Go(func() error {
		return broker.Watch(ctx, demo.Addresses{
			URL: g.URL(), SQL: g.Address("--sql-listen"),
			Redis: g.Address("--redis-listen"), Flight: g.Address("--flight-listen"),
		}, duck.Linked, os.Stdout)
	})
	return withKafkaKind(group.Wait())
}

// defaultAddress returns an address on the host of --listen. It has the usual port
// if that is free and --listen has its usual port too, so that several demos can run at once.
func (c *demoCommand) defaultAddress(usual string) string {
	host, port, _ := net.SplitHostPort(c.Listen) // Check reports a bad one
	address := net.JoinHostPort(host, usual)
	if port == "8181" {
		if trial, err := net.Listen("tcp", address); err == nil && trial.Close() == nil {
			return address
		}
	}
	return net.JoinHostPort(host, "0")
}
