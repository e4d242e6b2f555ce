// Command frazil serves Kafka topics as live, deduplicated Iceberg tables.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/alecthomas/kong"
)

type commands struct {
	Demo      demoCommand      `cmd:"" help:"Run a broker, a stream of shop orders and the gateway, with nothing else installed."`
	Serve     serveCommand     `cmd:"" help:"Serve the topics of a Kafka cluster as Iceberg tables."`
	Status    statusCommand    `cmd:"" help:"Show what a running gateway's tables are doing."`
	Get       getCommand       `cmd:"" help:"Print the current rows of some keys."`
	Tail      tailCommand      `cmd:"" help:"Print a table's changes as they happen."`
	SQL       sqlCommand       `cmd:"" name:"sql" help:"Run a query over the tables."`
	Roll      rollCommand      `cmd:"" help:"Bring the lake up to date with tables, now."`
	Verify    verifyCommand    `cmd:"" help:"Compare tables with their files, and with what Kafka still holds."`
	AcceptGap acceptGapCommand `cmd:"" help:"Let a table go on past records that were lost. It stays marked incomplete."`
	Rebuild   rebuildCommand   `cmd:"" help:"Empty a table, and read its topic again."`
}

// Exit codes.
const (
	exitFailure = 1
	exitUsage   = 2
)

func main() {
	parser := kong.Must(&commands{},
		kong.Name("frazil"),
		kong.Description("Frazil serves Kafka topics as live, deduplicated Apache Iceberg tables."),
		kong.DefaultEnvars("FRAZIL"),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	parsed, err := parser.Parse(args)
	if err != nil {
		exit(exitUsage, fmt.Errorf("%w (see frazil --help)", err))
	}

	// The first signal drains. A second one ends the process at once.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	parsed.BindTo(ctx, (*context.Context)(nil))
	if err := parsed.Run(); err != nil {
		exit(exitFailure, err)
	}
}

func exit(code int, err error) {
	fmt.Fprintln(os.Stderr, "frazil:", strings.ReplaceAll(err.Error(), "\n", "; "))
	os.Exit(code)
}
