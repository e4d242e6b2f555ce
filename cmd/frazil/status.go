package main

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/frazil-io/frazil/internal/status"
)

type statusCommand struct {
	client
	Tables []string `arg:"" optional:"" name:"table" help:"Tables to show. The default is all."`
}

func (c *statusCommand) Run(ctx context.Context) error {
	tables, err := c.fetch(ctx)
	if err != nil {
		return err
	}
	out := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(out, "TABLE\tSTATE\tMODE\tFORMAT\tROWS\tREJECTS\tLAG\tFILES\tSIZE")
	for _, t := range tables {
		state := string(t.State)
		if t.Incomplete {
			state += ", incomplete"
		}
		if t.EraseOverdue {
			state += ", erase overdue"
		}
		fmt.Fprintf(out, "%s\t%s\t%s\t%s\t%d\t%d\t%d\t%d\t%s\n", t.Name, state, cmp.Or(t.Mode, "-"), cmp.Or(t.Format, "-"),
			t.Rows, t.Rejects, t.Lag, t.Files, humanize.IBytes(uint64(t.Bytes)))
	}
	if err := out.Flush(); err != nil {
		return err
	}
	for _, t := range tables {
		for _, note := range slices.Concat([]string{t.Message}, t.Warnings, t.Gaps) {
			if note != "" {
				fmt.Printf("\n%s: %s\n", t.Name, note)
			}
		}
	}
	return nil
}

func (c *statusCommand) fetch(ctx context.Context) (tables []status.Table, err error) {
	if len(c.Tables) == 0 {
		all, err := call[status.Tables](ctx, c.client, http.MethodGet, "")
		return all.Tables, err
	}
	for _, name := range c.Tables {
		t, err := call[status.Table](ctx, c.client, http.MethodGet, tablePath(name, ""))
		if err != nil {
			return nil, err
		}
		tables = append(tables, t)
	}
	return tables, nil
}
