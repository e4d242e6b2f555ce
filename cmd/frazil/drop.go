package main

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/view"
)

type dropCommand struct {
	client
	Tables []string `arg:"" name:"table" help:"Tables or views to drop."`
	Force  bool     `env:"-" help:"Go ahead even if that loses rows which Kafka no longer has, or may not have."`
}

func (c *dropCommand) Run(ctx context.Context) error {
	for _, name := range readersFirst(c.Tables, c.viewInputs(ctx)) {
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

// viewInputs returns what each view reads. Without an answer it returns nothing, and the drop says what is wrong.
func (c *dropCommand) viewInputs(ctx context.Context) map[string][]string {
	if len(c.Tables) < 2 {
		return nil
	}
	all, _ := call[status.Tables](ctx, c.client, http.MethodGet, "")
	inputs := map[string][]string{}
	for _, t := range all.Tables {
		if t.View != nil {
			inputs[t.Name] = t.View.Inputs
		}
	}
	return inputs
}

// readersFirst keeps the order of the names, except that a view comes before what it reads.
func readersFirst(names []string, inputs map[string][]string) (ordered []string) {
	for left := slices.Clone(names); len(left) > 0; {
		isUnread := func(name string) bool {
			return !slices.ContainsFunc(left, func(reader string) bool {
				return slices.Contains(inputs[strings.ToLower(reader)], strings.ToLower(name))
			})
		}
		next := max(slices.IndexFunc(left, isUnread), 0)
		ordered = append(ordered, left[next])
		left = slices.Delete(left, next, next+1)
	}
	return ordered
}

func printWarningsOf(t status.Table) {
	for _, warning := range t.Warnings {
		fmt.Fprintln(os.Stderr, "frazil:", escapeControls(t.Name+": "+warning))
	}
}
