// Command frazil serves Kafka topics as live, deduplicated Iceberg tables.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/frazil-io/frazil/internal/query/duck"
	"github.com/frazil-io/frazil/internal/query/worker"
)

type commands struct {
	Demo      demoCommand      `cmd:"" help:"Run a broker, a stream of shop orders and the gateway, with nothing else installed."`
	Serve     serveCommand     `cmd:"" help:"Serve the topics of a Kafka cluster as Iceberg tables."`
	Preview   previewCommand   `cmd:"" help:"Show the table that a topic would become, and store nothing."`
	Status    statusCommand    `cmd:"" help:"Show what a running gateway's tables are doing."`
	Get       getCommand       `cmd:"" help:"Print the current rows of some keys."`
	Tail      tailCommand      `cmd:"" help:"Print a table's changes as they happen."`
	SQL       sqlCommand       `cmd:"" name:"sql" help:"Run a query over the tables."`
	Roll      rollCommand      `cmd:"" help:"Bring the lake up to date with tables, now."`
	Verify    verifyCommand    `cmd:"" help:"Compare tables with their files, and with what Kafka still holds."`
	AcceptGap acceptGapCommand `cmd:"" help:"Let a table go on past records that were lost. It stays marked incomplete."`
	Rebuild   rebuildCommand   `cmd:"" help:"Empty a table, and read its topic again."`

	MarkComplete markCompleteCommand `cmd:"" help:"Declare that a table which is marked incomplete has the right rows."`

	Completion completionCommand `cmd:"" help:"Print a script that completes commands, flags and tables in your shell."`
	Complete   completeCommand   `cmd:"" name:"__complete" hidden:"" passthrough:""`

	Version           kong.VersionFlag `env:"-" help:"Print the version."`
	DetailedExitCodes bool             `help:"Exit with 4, 5 or 6 in place of 1, where one fits."`
}

func newParser(all *commands) *kong.Kong {
	parser := kong.Must(all,
		kong.Name("frazil"),
		kong.Description(description),
		kong.DefaultEnvars("FRAZIL"),
		kong.Vars{"version": versionLine()},
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	improveHelp(parser.Model)
	return parser
}

func main() {
	if len(os.Args) == 2 && os.Args[1] == worker.Argument {
		os.Exit(duck.Work())
	}
	var all commands
	parsed, err := newParser(&all).Parse(spellOut(os.Args[1:]))
	if err != nil {
		hint := "see frazil --help"
		if slices.ContainsFunc(os.Args, dashed.MatchString) {
			hint = "put -- before an argument that starts with -"
		}
		exit(exitUsage, fmt.Errorf("%w (%s)", err, hint))
	}

	// The first signal drains. A second one ends the process at once.
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	parsed.BindTo(ctx, (*context.Context)(nil))
	if err := parsed.Run(); err != nil {
		exit(exitCode(err, all.DetailedExitCodes), err)
	}
}

// dashed matches what is taken for a flag and is none: a negative key, or SQL that starts with a comment.
var dashed = regexp.MustCompile(`^(-\d|--\s|--[^=]*\n)`)

// spellOut takes the forms that people try for help and the version.
func spellOut(args []string) []string {
	switch {
	case len(args) == 0:
		return []string{"--help"}
	case args[0] == "help" || args[0] == "version":
		return append(args[1:], "--"+args[0])
	default:
		return args
	}
}
