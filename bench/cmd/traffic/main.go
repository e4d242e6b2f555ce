// Command traffic is the part of the benchmark harness that Python would be too
// slow for. Each subcommand but dump prints one JSON object.
package main

import (
	"bufio"
	"context"
	"encoding/json"
	"iter"
	"os"
	"os/signal"

	"github.com/alecthomas/kong"

	"github.com/frazil-io/frazil/bench/workload"
)

// options are the flags that all subcommands share.
type options struct {
	Brokers  string
	Topics   []string
	Workload string `help:"A workload.Workload, as JSON."`
	Select   string `enum:"all,upserts,live" default:"all" help:"Which of its records to take."`

	workload workload.Workload
}

func (o *options) selected() iter.Seq[int] {
	switch o.Select {
	case "upserts":
		return o.workload.Upserts()
	case "live":
		return o.workload.Live()
	}
	return o.workload.All()
}

func main() {
	var cli struct {
		options
		Schema  schemaCommand  `cmd:"" help:"Print the columns and the Avro schemas."`
		Digest  digestCommand  `cmd:"" help:"Print the digest of the records' rows."`
		Dump    dumpCommand    `cmd:"" help:"Print the records' values, one a line."`
		Produce produceCommand `cmd:"" help:"Send the records to each topic, or as many as go before an interrupt."`
		Consume consumeCommand `cmd:"" help:"Fetch the records and drop them."`
		Loop    loopCommand    `cmd:"" help:"Send loadTable requests without pause, until an interrupt."`
		Probe   probeCommand   `cmd:"" help:"Send the records, and time how soon a table holds each."`
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	parsed := kong.Parse(&cli, kong.BindTo(ctx, (*context.Context)(nil)))
	parsed.FatalIfErrorf(json.Unmarshal([]byte(cli.Workload), &cli.workload))
	parsed.FatalIfErrorf(parsed.Run(&cli.options))
}

func answer(v any) error { return json.NewEncoder(os.Stdout).Encode(v) }

type schemaCommand struct{}

func (schemaCommand) Run(o *options) error {
	key, value := o.workload.AvroSchemas()
	return answer(map[string]any{"columns": o.workload.Schema(), "key": key, "value": value})
}

type digestCommand struct{}

func (digestCommand) Run(o *options) error { return answer(o.workload.Digest(o.selected())) }

type dumpCommand struct{}

func (dumpCommand) Run(o *options) error {
	out := bufio.NewWriterSize(os.Stdout, 1<<20)
	for i := range o.selected() {
		_, value := o.workload.Record(i)
		if _, err := out.Write(append(value, '\n')); err != nil {
			return err
		}
	}
	return out.Flush()
}
