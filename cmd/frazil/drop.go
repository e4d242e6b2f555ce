package main

import (
	"context"
	"fmt"
	"net/http"
	"os"

	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/view"
)

type dropCommand struct {
	client
	Tables []string `arg:"" name:"table" help:"Tables or views to drop."`
	Force  bool     `env:"-" help:"Go ahead even if that loses rows which Kafka no longer has, or may not have."`
}

func (c *dropCommand) Run(ctx context.Context) error {
	for _, name := range c.Tables {
		done := showWaiting("Dropping " + name)
		path := tablePath(name, fmt.Sprintf("/drop?force=%t", c.Force))
		t, err := call[status.Table](ctx, c.client, http.MethodPost, path)
		done()
		if err != nil {
			return err
		}
		if _, isView := view.NameOf(t.Topic); isView {
			fmt.Printf("View %s is dropped.\n", t.Name)
		} else {
			fmt.Printf("Table %s is dropped. To make it again from topic %s, run `frazil rebuild %[1]s`.\n", t.Name, t.Topic)
		}
		printWarningsOf(t)
	}
	return nil
}

func printWarningsOf(t status.Table) {
	for _, warning := range t.Warnings {
		fmt.Fprintln(os.Stderr, "frazil:", escapeControls(t.Name+": "+warning))
	}
}
