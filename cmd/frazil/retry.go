package main

import (
	"context"
	"fmt"

	"github.com/dustin/go-humanize"

	"github.com/frazil-io/frazil/internal/status"
)

type retryCommand struct {
	client
	Tables []string `arg:"" name:"table" help:"Tables whose rejects to decode again."`
}

func (c *retryCommand) Run(ctx context.Context) error {
	for _, name := range c.Tables {
		r, err := postWithProgress[status.Retry](ctx, c.client, name, "/retry")
		if err != nil {
			return err
		}
		fmt.Printf("%s: accepted %s of %s.\n",
			r.Table, humanize.Comma(r.Accepted), countOf(r.Accepted+r.Rejected, "reject"))
		if r.Superseded > 0 {
			fmt.Printf("  Only in the log, since later records have their keys: %s.\n", countOf(r.Superseded, "row"))
		}
		for _, why := range r.Reasons {
			fmt.Printf("  Still rejected (%s): %s\n", humanize.Comma(why.Rejects), escapeControls(why.Reason))
		}
	}
	return nil
}
