package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/frazil-io/frazil/internal/status"
)

type markCompleteCommand struct {
	client
	Tables []string `arg:"" name:"table" help:"Tables that you know to have the right rows."`
}

func (c *markCompleteCommand) Run(ctx context.Context) error {
	for _, name := range c.Tables {
		t, err := call[status.Table](ctx, c.client, http.MethodPost, tablePath(name, "/mark-complete"))
		if err != nil {
			return err
		}
		fmt.Printf("%s is marked complete, with %s.\n", t.Name, countOf(t.Rows, "row"))
	}
	return nil
}
