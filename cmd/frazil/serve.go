package main

import (
	"context"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"os/signal"
	"reflect"
	"slices"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/gateway"
	"github.com/frazil-io/frazil/internal/system/tasks"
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
	log, level := newLogger(&c.Config)
	origin := gateway.Origin{
		File: c.File, LogLevel: level, Read: func() (*config.Config, error) { return readAgain(parsed.Args) },
	}
	g, err := gateway.Open(ctx, &c.Config, origin, version(), log)
	if err != nil {
		if ctx.Err() != nil {
			return nil // stopped while starting
		}
		return withKafkaKind(err)
	}
	log.Info("serving", "url", g.URL(), "data", c.Data)
	return withKafkaKind(serveWithReloads(ctx, g))
}

// hangups gets SIGHUP from before main starts, so that one which comes while the gateway opens
// waits for it. Signals that come during a reload make one more. Other commands still end with their terminal.
var hangups = catchHangups(os.Args[1:])

func catchHangups(args []string) <-chan os.Signal {
	signals := make(chan os.Signal, 1)
	command := slices.IndexFunc(args, func(arg string) bool { return !strings.HasPrefix(arg, "-") })
	if command >= 0 && (args[command] == "serve" || args[command] == "demo") {
		signal.Notify(signals, syscall.SIGHUP)
	}
	return signals
}

// serveWithReloads is Gateway.Serve, with a reload after each SIGHUP.
func serveWithReloads(ctx context.Context, g *gateway.Gateway) error {
	reloads := tasks.NewGroup(ctx)
	defer reloads.Stop()
	reloads.Go(func(ctx context.Context) {
		for {
			select {
			case <-hangups:
				g.ReloadOnSignal(ctx)
			case <-ctx.Done():
				return
			}
		}
	})
	return g.Serve(ctx)
}

// readAgain parses the command line anew. So a setting that has left the file gets its default,
// and a flag or a variable that names a secret's file gets what that holds now.
func readAgain(args []string) (*config.Config, error) {
	var all commands
	parsed, err := newParser(&all).Parse(args)
	if err != nil {
		return nil, err
	}
	c := &all.Serve
	if info, err := os.Stat(c.File); err == nil && info.Mode()&fs.ModeNamedPipe != 0 {
		return nil, fmt.Errorf("--config %s is a pipe, which can be read only once: restart with a file", c.File)
	}
	if err := c.readFile(parsed); err != nil {
		return nil, err
	}
	return &c.Config, c.Check()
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

func newLogger(c *config.Config) (*slog.Logger, *slog.LevelVar) {
	level := new(slog.LevelVar)
	level.Set(c.Level())
	options := &slog.HandlerOptions{Level: level}
	if c.LogFormat == "json" {
		return slog.New(slog.NewJSONHandler(os.Stderr, options)), level
	}
	return slog.New(slog.NewTextHandler(os.Stderr, options)), level
}
