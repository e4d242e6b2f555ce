package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/status"
)

type getCommand struct {
	client
	Table   string      `arg:"" help:"Table to look in."`
	Keys    []string    `arg:"" name:"key" help:"A key's text, its fields joined by colons, or a JSON object of them."`
	Columns config.List `env:"-" placeholder:"NAME,..." help:"Columns to print. The default is the table's own."`
	Fresh   bool        `env:"-" default:"true" negatable:"" help:"Wait for every record that Kafka has now."`
}

// Run prints a line of JSON for each key.
func (c *getCommand) Run(ctx context.Context) error {
	asked := api.Lookup{Columns: c.Columns, Fresh: c.Fresh}
	for _, key := range c.Keys {
		text, _ := json.Marshal(key)
		asked.Keys = append(asked.Keys, text)
	}
	found, err := post[api.Found](ctx, c.client, "/api/v1/tables"+tablePath(c.Table, "/lookup"), asked)
	if err != nil {
		return err
	}
	warnIfStale(found.Stale)
	if found.Incomplete {
		warnOfIncomplete(c.Table)
	}
	missing := 0
	for _, row := range found.Rows {
		if string(row) == "null" || string(row) == "[]" {
			missing++
		}
		if err := printJSONText(os.Stdout, row); err != nil {
			return err
		}
	}
	if missing > 0 {
		return failure.Errorf(failure.NotFound, "table %s has no row for %d of %s",
			c.Table, missing, countOf(len(c.Keys), "key"))
	}
	return nil
}

func warnIfStale(why string) {
	if why != "" {
		fmt.Fprintln(os.Stderr, "frazil: this may lack recent records:", escapeControls(why))
	}
}

func warnOfIncomplete(table string) {
	fmt.Fprintln(os.Stderr, "frazil:", escapeControls(status.IncompleteWarning(table)))
}
