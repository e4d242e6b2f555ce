package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/frazil-io/frazil/internal/status"
)

// client is the flags of the commands that talk to a running gateway.
type client struct {
	URL string `default:"http://127.0.0.1:8181" help:"Address of the gateway."`
}

func tablePath(name, action string) string { return "/" + url.PathEscape(name) + action }

// call makes a request below /api/v1/tables. A 409 is returned as a status.Refusal.
func call[T any](ctx context.Context, c client, method, path string) (answer T, err error) {
	base := strings.TrimRight(c.URL, "/")
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	request, err := http.NewRequestWithContext(ctx, method, base+"/api/v1/tables"+path, nil)
	if err != nil {
		return answer, fmt.Errorf("--url: %w", err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return answer, fmt.Errorf("no gateway answers at %s (%w): start `frazil serve`, or give --url", c.URL, errors.Unwrap(err))
	}
	defer response.Body.Close()

	var problem status.Problem
	switch body := json.NewDecoder(response.Body); {
	case response.StatusCode == http.StatusOK && body.Decode(&answer) == nil:
		return answer, nil
	case body.Decode(&problem) != nil || problem.Error == "":
		return answer, fmt.Errorf("%s answered %s, and not as a gateway does: check --url", c.URL, response.Status)
	case response.StatusCode == http.StatusConflict:
		return answer, status.Refusal(problem.Error)
	default:
		return answer, errors.New(problem.Error)
	}
}
