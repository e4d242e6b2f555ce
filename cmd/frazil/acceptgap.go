package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/frazil-io/frazil/internal/status"
)

type acceptGapCommand struct {
	client
	Tables []string `arg:"" name:"table" help:"Tables to resume."`
}

func (c *acceptGapCommand) Run(ctx context.Context) error {
	for _, name := range c.Tables {
		t, err := call[status.Table](ctx, c.client, http.MethodPost, tablePath(name, "/accept-gap"))
		if err != nil {
			return err
		}
		fmt.Printf("%s goes on, and is marked incomplete until it is rebuilt or marked complete:\n", t.Name)
		for _, gap := range t.Gaps {
			fmt.Println("  " + escapeControls(gap))
		}
	}
	return nil
}
