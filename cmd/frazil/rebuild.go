package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/clock"
	"github.com/frazil-io/frazil/internal/view"
)

type rebuildCommand struct {
	client
	Tables []string `arg:"" name:"table" help:"Tables to rebuild."`
	From   string   `env:"-" default:"kafka" placeholder:"kafka|stored" help:"Read the topic again, or apply changed columns, mask, key, order_by or mode to the stored rows."`
	DryRun bool     `env:"-" help:"With --from stored, say what would change and which rows would not convert, and change nothing."`
	Force  bool     `env:"-" help:"Go ahead even if rows or their values would be lost, or the disk lacks room to read the topic again."`
	Wait   bool     `env:"-" help:"Show the progress, and return once each table has caught up. A rebuild from stored rows always waits."`
}

// Validate is called by the parser.
func (c *rebuildCommand) Validate() error {
	c.From = strings.ToLower(strings.TrimSpace(c.From))
	switch {
	case c.From != "kafka" && c.From != "stored":
		return errors.New("--from must be kafka or stored")
	case c.DryRun && c.From != "stored":
		return errors.New("--dry-run needs --from stored. For the topic, see `frazil preview`")
	default:
		return nil
	}
}

func (c *rebuildCommand) Run(ctx context.Context) error {
	if c.From != "stored" {
		return c.rebuildFromKafka(ctx)
	}
	for _, name := range c.Tables {
		if err := c.rebuildFromStored(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

func (c *rebuildCommand) rebuildFromKafka(ctx context.Context) error {
	for _, name := range c.Tables {
		done := showWaiting("Emptying " + name)
		path := tablePath(name, fmt.Sprintf("/rebuild?force=%t", c.Force))
		t, err := call[status.Table](ctx, c.client, http.MethodPost, path)
		done()
		if err != nil {
			return err
		}
		source := "topic " + t.Topic
		if _, isView := view.NameOf(t.Topic); isView {
			source = "its inputs"
		}
		fmt.Printf("Table %s is being rebuilt from %s, as epoch %d. It is not served until it has caught up.\n",
			t.Name, source, t.Epoch)
	}
	if !c.Wait {
		return nil
	}
	for _, name := range c.Tables {
		t, err := c.await(ctx, name)
		showProgress("")
		if err != nil {
			return err
		}
		fmt.Printf("%s has caught up, with %s.\n", t.Name, countOf(t.Rows, "row"))
	}
	return nil
}

func (c *rebuildCommand) await(ctx context.Context, name string) (status.Table, error) {
	var progress backfill
	for {
		t, err := call[status.Table](ctx, c.client, http.MethodGet, tablePath(name, ""))
		switch {
		case err != nil || t.State == status.Live:
			return t, err
		case t.State == status.Paused:
			return t, fmt.Errorf("%s is paused: %s", t.Name, describeFault(t))
		case t.State == status.Backfilling:
			showProgress(t.Name + " " + progress.describe(t, time.Now()))
		default:
			showProgress(fmt.Sprintf("%s is %s. %s", t.Name, t.State, t.Message))
		}
		if !clock.Sleep(ctx, pollEvery) {
			return t, fmt.Errorf("stopped waiting, and the rebuild goes on: see `frazil status %s --watch`", t.Name)
		}
	}
}
