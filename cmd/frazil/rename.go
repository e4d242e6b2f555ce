package main

import (
	"context"
	"fmt"
	"net/http"
	"net/url"

	"github.com/frazil-io/frazil/internal/status"
)

type renameCommand struct {
	client
	Table   string `arg:"" name:"table" help:"Table to rename."`
	NewName string `arg:"" name:"new-name" help:"Its new name, with only a-z, 0-9 and _."`
}

func (c *renameCommand) Run(ctx context.Context) error {
	done := showWaiting("Renaming " + c.Table)
	path := tablePath(c.Table, "/rename?to="+url.QueryEscape(c.NewName))
	t, err := call[status.Table](ctx, c.client, http.MethodPost, path)
	done()
	if err != nil {
		return err
	}
	fmt.Printf("The table of topic %s is now called %s, and has %s.\n", t.Topic, t.Name, countOf(t.Rows, "row"))
	printWarningsOf(t)
	return nil
}
