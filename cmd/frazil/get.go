package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"os"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/read/lookup"
	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/status"
)

type getCommand struct {
	client
	Table   string      `arg:"" help:"Table to look in."`
	Keys    []string    `arg:"" optional:"" name:"key" help:"A key's text, its fields joined by colons, or a JSON object of them. With --by, a value."`
	Columns config.List `env:"-" placeholder:"NAME,..." help:"Columns to print. The default is the table's own."`
	Fresh   bool        `env:"-" default:"true" negatable:"" help:"Wait for every record that Kafka has now."`

	By         string  `env:"-" placeholder:"COLUMN" help:"Look up by this indexed column, and print a line for each row."`
	Min        *string `env:"-" placeholder:"VALUE" help:"With --by and no values, print the rows from this value on."`
	Max        *string `env:"-" placeholder:"VALUE" help:"With --by and no values, print the rows up to and including this value."`
	Descending bool    `env:"-" help:"With --by, start from the highest value."`
	Limit      uint    `env:"-" placeholder:"N" help:"With --by, print at most this many rows. The default is all of them."`
}

// Validate checks that the arguments go together.
func (c *getCommand) Validate() error {
	hasBounds := c.Min != nil || c.Max != nil
	switch {
	case c.By == "" && (hasBounds || c.Descending || c.Limit > 0):
		return errors.New("--min, --max, --descending and --limit go with --by")
	case c.By == "" && c.Table != "" && len(c.Keys) == 0:
		return errors.New(`expected "<key> ..."`)
	case hasBounds && len(c.Keys) > 0:
		return errors.New("give either values, or --min and --max")
	default:
		return nil
	}
}

// Run prints a line of JSON for each key, or with --by for each row.
func (c *getCommand) Run(ctx context.Context) error {
	if c.By != "" {
		return c.printPages(ctx)
	}
	asked := api.Lookup{Columns: c.Columns, Fresh: c.Fresh}
	for _, key := range c.Keys {
		text, _ := json.Marshal(key)
		asked.Keys = append(asked.Keys, text)
	}
	found, err := c.ask(ctx, asked)
	if err != nil {
		return err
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

// ask sends a lookup, and prints the warnings of a first page.
func (c *getCommand) ask(ctx context.Context, asked api.Lookup) (api.Found, error) {
	found, err := post[api.Found](ctx, c.client, "/api/v1/tables"+tablePath(c.Table, "/lookup"), asked)
	if err == nil && asked.After == "" {
		warnIfStale(found.Stale)
		if found.Incomplete {
			warnOfIncomplete(c.Table)
		}
	}
	return found, err
}

func (c *getCommand) printPages(ctx context.Context) error {
	condition, _ := json.Marshal(struct {
		Min *string `json:"gte,omitzero"`
		Max *string `json:"lte,omitzero"`
	}{c.Min, c.Max})
	if len(c.Keys) > 0 {
		condition, _ = json.Marshal(c.Keys)
	}
	asked := api.Lookup{
		Where: map[string]json.RawMessage{c.By: condition}, Descending: c.Descending, Columns: c.Columns, Fresh: c.Fresh,
	}
	wanted := cmp.Or(c.Limit, math.MaxUint)
	for left := wanted; left > 0; {
		asked.Limit = new(int(min(left, lookup.DefaultLimit)))
		found, err := c.ask(ctx, asked)
		if err != nil {
			return err
		}
		for _, row := range found.Rows {
			if err := printJSONText(os.Stdout, row); err != nil {
				return err
			}
		}
		left -= uint(len(found.Rows))
		if left == wanted {
			return failure.Errorf(failure.NotFound, "table %s has no row with such a value of %s", c.Table, c.By)
		}
		if found.Next == "" {
			break
		}
		asked.After, asked.Fresh = found.Next, false // no later snapshot is less fresh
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
