package main

import (
	"context"
	"fmt"
	"net/http"

	"github.com/frazil-io/frazil/internal/status"
)

type rebuildCommand struct {
	client
	Tables []string `arg:"" name:"table" help:"Tables to rebuild."`
	Force  bool     `env:"-" help:"Go ahead even if that drops rows which Kafka no longer has."`
}

func (c *rebuildCommand) Run(ctx context.Context) error {
	for _, name := range c.Tables {
		t, err := call[status.Table](ctx, c.client, http.MethodPost, tablePath(name, fmt.Sprintf("/rebuild?force=%t", c.Force)))
		if err != nil {
			return err
		}
		fmt.Printf("%s is reading %s again, as epoch %d. Loads wait until it has caught up.\n", t.Name, t.Topic, t.Epoch)
	}
	return nil
}
