package main

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/status"
)

type reloadCommand struct {
	client
	JSON bool `env:"-" help:"Print what happened as one line of JSON."`
}

func (c *reloadCommand) Run(ctx context.Context) error {
	// An answer other than 200 may still say what happened on each node.
	response, err := c.send(ctx, http.MethodPost, "/api/v1/reload", nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var outcome status.Reload
	if json.NewDecoder(response.Body).Decode(&outcome) != nil || len(outcome.Nodes) == 0 && outcome.Error == "" {
		return c.notAGatewayError(response.Status)
	}
	if c.JSON {
		err = printJSONLine(outcome)
	} else if len(outcome.Nodes) > 0 {
		_, err = fmt.Println(escapeControlsInLines(describeReload(outcome)))
	}
	return cmp.Or(reloadError(response.StatusCode, outcome.Error), err)
}

func reloadError(code int, message string) error {
	switch code {
	case http.StatusOK:
		return nil
	case http.StatusUnauthorized:
		return failure.New(failure.Unauthenticated, message+" (see --client-id, --client-secret and --token)")
	case http.StatusForbidden:
		return failure.New(failure.Forbidden, message)
	case http.StatusServiceUnavailable:
		return failure.New(failure.Unavailable, message)
	default:
		return failure.New(failure.Refused, message)
	}
}

// describeReload leaves out why a node was not reloaded, which the command's error says.
func describeReload(outcome status.Reload) string {
	isView := func(name string) bool { return slices.Contains(outcome.Views, name) }
	tablesOf := func(names []string) []string { return slices.DeleteFunc(slices.Clone(names), isView) }
	viewsOf := func(names []string) []string {
		return slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !isView(name) })
	}
	var out strings.Builder
	for _, node := range outcome.Nodes {
		if node.Address != "" {
			fmt.Fprintf(&out, "Node %s: ", node.Address)
		}
		switch {
		case !node.Reloaded:
			out.WriteString("Not reloaded.\n")
		case node.File == "":
			out.WriteString("Reloaded only the files of secrets and certificates: the gateway was given no --config.\n")
		default:
			fmt.Fprintf(&out, "Reloaded %s.\n", node.File)
		}
		list := func(title string, names []string) {
			if len(names) > 0 {
				fmt.Fprintf(&out, "  %s: %s\n", title, strings.Join(names, ", "))
			}
		}
		list("Tables added", tablesOf(node.Added))
		list("Tables no longer served", tablesOf(node.Removed))
		list("Tables with new settings", tablesOf(node.Changed))
		list("Views added", viewsOf(node.Added))
		if node.Address == "" {
			list("Views dropped", viewsOf(node.Removed))
		} else {
			list("Views stopped, and dropped within minutes", viewsOf(node.Removed))
		}
		list("Views with a new query or new settings", viewsOf(node.Changed))
		list("Not applied until a restart", node.NeedsRestart)
	}
	if len(tablesOf(outcome.Removed)) > 0 {
		out.WriteString("A table that is no longer served keeps its files. " +
			"The setting topics is one regular expression, such as 'orders|users'.\n")
	}
	if len(tablesOf(outcome.Changed)) > 0 {
		out.WriteString("A table pauses if its new settings contradict its rows: see `frazil status`.\n")
	}
	return out.String()
}
