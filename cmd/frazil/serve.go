package main

import (
	"context"
	"log/slog"
	"os"
	"reflect"
	"slices"

	"github.com/alecthomas/kong"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/gateway"
)

type serveCommand struct {
	config.Config
	File string `name:"config" placeholder:"FILE" help:"YAML file with any of these settings, and those of single tables."`
}

func (c *serveCommand) Run(ctx context.Context, parsed *kong.Context) error {
	if err := c.readFile(parsed); err != nil {
		return err
	}
	if err := c.Check(); err != nil {
		return err
	}
	log := newLogger(&c.Config)
	g, err := gateway.Open(ctx, &c.Config, version(), log)
	if err != nil {
		if ctx.Err() != nil {
			return nil // stopped while starting
		}
		return withKafkaKind(err)
	}
	log.Info("serving", "url", g.URL(), "data", c.Data)
	return withKafkaKind(g.Serve(ctx))
}

// readFile applies the file, and then again what flags and variables gave.
func (c *serveCommand) readFile(parsed *kong.Context) error {
	if c.File == "" {
		return nil
	}
	given := map[*kong.Flag]any{}
	for _, flag := range parsed.Flags() {
		if slices.ContainsFunc(flag.Envs, func(name string) bool { return os.Getenv(name) != "" }) ||
			slices.ContainsFunc(parsed.Path, func(p *kong.Path) bool { return p.Flag == flag }) {
			given[flag] = flag.Target.Interface()
		}
	}
	err := c.Read(c.File)
	for flag, value := range given {
		flag.Target.Set(reflect.ValueOf(value))
	}
	return err
}

func newLogger(c *config.Config) *slog.Logger {
	var level slog.Level
	_ = level.UnmarshalText([]byte(c.LogLevel)) // Check has validated it
	options := &slog.HandlerOptions{Level: level}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options))
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options))
}
