package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/alecthomas/kong"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/decode/envelope"
	"github.com/frazil-io/frazil/internal/failure/suggest"
	"github.com/frazil-io/frazil/internal/feed/preview"
	"github.com/frazil-io/frazil/internal/gateway"
	"github.com/frazil-io/frazil/internal/kafka"
	"github.com/frazil-io/frazil/internal/read/inspect"
	"github.com/frazil-io/frazil/internal/schema"
)

// previewCellRunes is how much of a value fits in a column of a terminal.
const previewCellRunes = 32

// previewCommand takes the settings of serve, and needs no running gateway.
type previewCommand struct {
	Topic   string `arg:"" help:"Topic to read."`
	Records int    `env:"-" default:"1000" help:"How many of its first records to read."`
	Rows    int    `env:"-" default:"10" help:"How many rows to show."`
	JSON    bool   `env:"-" help:"Print it as one line of JSON."`
	serveCommand
}

func (c *previewCommand) Run(ctx context.Context, parsed *kong.Context) error {
	if c.Records < 1 || c.Rows < 1 {
		return exitError{exitUsage, errors.New("--records and --rows must be at least 1")}
	}
	if err := c.readFile(parsed); err != nil {
		return err
	}
	c.Insecure = true // nothing listens
	if err := c.Check(); err != nil {
		return err
	}
	done := showWaiting("Reading " + c.Topic)
	p, err := c.read(ctx)
	done()
	if err != nil {
		return withKafkaKind(err)
	}
	if c.JSON {
		return printJSONLine(p)
	}
	var out strings.Builder
	writePreview(&out, p)
	_, err = fmt.Print(out.String())
	return err
}

func (c *previewCommand) read(ctx context.Context) (p preview.Preview, err error) {
	registry, err := gateway.OpenRegistries(&c.Config)
	if err != nil {
		return p, err
	}
	budgets := gateway.DivideMemory(&c.Config)
	cluster, err := gateway.OpenKafka(ctx, &c.Config, budgets)
	if err != nil {
		return p, err
	}
	defer cluster.Close()
	settings := c.Table(c.Topic)
	p, err = preview.Run(ctx, cluster, preview.Request{
		Topic: c.Topic, Decode: gateway.DecodeOptions(settings, registry, budgets),
		MaxRecords: c.Records, MaxRows: c.Rows, HasImport: settings.StartFrom != nil,
		SettingsWarnings: func(s decode.State) []string {
			otherTablesAreUnknown := func(schema.Mode) bool { return false }
			return slices.Concat(c.NearMisses(c.Topic), settings.UnusedFields(s.Schema, &s.Decoding),
				settings.UnusedInMode(s.Decoding.Mode, otherTablesAreUnknown))
		},
	})
	p.Table, p.Served = settings.Name, c.Serves(c.Topic)
	if !errors.Is(err, kafka.ErrNoTopic) {
		return p, err
	}
	topics, _ := cluster.Topics(ctx) // only for a hint
	var names []string
	for _, t := range topics {
		names = append(names, t.Name)
	}
	if name, ok := suggest.Closest(c.Topic, names); ok {
		err = fmt.Errorf("%w. Did you mean %s?", err, name)
	}
	return p, err
}

func writePreview(w io.Writer, p preview.Preview) {
	name := "live." + p.Table
	format := p.Format
	mode := p.Mode + ": " + p.Why
	key := strings.Join(p.Key, ", ")
	if !p.Served {
		name += ", once --topics matches the topic"
	}
	if p.Envelope != "" {
		format += ", " + envelope.Name(p.Envelope).Title() + " events"
	}
	switch p.Mode {
	case "":
		mode = "undecided until a value decodes"
	case "keyed":
		key = cmp.Or(key, "the record's key, in _kafka_key")
	}
	writeAligned(w, [][]string{
		{"Table", name}, {"Format", cmp.Or(format, "-")}, {"Mode", mode}, {"Key", cmp.Or(key, "-")},
		{"Read", fmt.Sprintf("%s: %s, %s, %s", countOf(p.Records, "record"),
			countOf(p.Upserts, "upsert"), countOf(p.Deletes, "delete"), countOf(p.Rejects, "reject"))},
	})
	if len(p.Fields) > 0 {
		rows := [][]string{{"COLUMN", "TYPE"}}
		for _, f := range p.Fields {
			rows = append(rows, []string{f.Name, f.Type})
		}
		fmt.Fprintln(w)
		writeAligned(w, rows)
	}
	own := func(name string) bool {
		return slices.ContainsFunc(p.Fields, func(f inspect.Field) bool { return f.Name == name })
	}
	writeSample(w, "First rows of log."+p.Table, p.Log, previewCellRunes, func(name string) bool {
		return own(name) || name == "_op" || name == "_kafka_key" && len(p.Key) == 0
	})
	writeSample(w, "First rows of rejected."+p.Table, p.Rejected, 10*previewCellRunes, func(name string) bool {
		return name == "reason" || name == "_kafka_partition" || name == "_kafka_offset"
	})
	writeProposal(w, p)
	for _, warning := range p.Warnings {
		fmt.Fprintf(w, "\nWarning: %s\n", escapeControls(warning))
	}
}

// writeProposal writes the proposed columns as a part of the configuration file.
func writeProposal(w io.Writer, p preview.Preview) {
	if len(p.ProposedColumns) == 0 {
		return
	}
	fmt.Fprintf(w, "\nThese events have no schemas, so some types can only be guessed from the values. "+
		"Check them against the source table:\n\ntables:\n  %q:\n    columns:\n", p.Topic)
	for _, c := range p.ProposedColumns {
		fmt.Fprintf(w, "      %q: %q", c.Field, c.Type)
		if c.Doubt != "" {
			fmt.Fprintf(w, " # %s", c.Doubt)
		}
		fmt.Fprintln(w)
	}
}

func writeSample(w io.Writer, title string, s inspect.Sample, cellRunes int, shown func(column string) bool) {
	if len(s.Rows) == 0 {
		return
	}
	rows := make([][]string, 1+len(s.Rows))
	for c, column := range s.Columns {
		if !shown(column.Name) {
			continue
		}
		rows[0] = append(rows[0], column.Name)
		for i, row := range s.Rows {
			text := string(row[c])
			_ = json.Unmarshal(row[c], &text) // only a string loses its quotes
			if runes := []rune(text); len(runes) > cellRunes {
				text = string(runes[:cellRunes-1]) + "…"
			}
			rows[1+i] = append(rows[1+i], text)
		}
	}
	fmt.Fprintf(w, "\n%s:\n", title)
	writeAligned(w, rows)
}
