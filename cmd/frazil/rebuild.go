package main

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/clock"
)

type rebuildCommand struct {
	client
	Tables []string `arg:"" name:"table" help:"Tables to rebuild."`
	Force  bool     `env:"-" help:"Go ahead even if that drops rows which Kafka no longer has, or the disk lacks room."`
	Wait   bool     `env:"-" help:"Show the progress, and return once each table has caught up."`
}

func (c *rebuildCommand) Run(ctx context.Context) error {
	for _, name := range c.Tables {
		done := showWaiting("Emptying " + name)
		path := tablePath(name, fmt.Sprintf("/rebuild?force=%t", c.Force))
		t, err := call[status.Table](ctx, c.client, http.MethodPost, path)
		done()
		if err != nil {
			return err
		}
		fmt.Printf("Table %s is being rebuilt from topic %s, as epoch %d. Reads wait until it has caught up.\n",
			t.Name, t.Topic, t.Epoch)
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
