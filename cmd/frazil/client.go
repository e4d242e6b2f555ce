package main

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/failure/suggest"
	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/certs"
)

// client is the flags of the commands that talk to a running gateway.
type client struct {
	URL          string        `default:"http://127.0.0.1:8181" help:"Address of the gateway."`
	CA           string        `placeholder:"FILE" help:"PEM certificates to trust in place of the system's."`
	ClientID     string        `placeholder:"ID" help:"Id of a client under auth.clients."`
	ClientSecret config.Secret `placeholder:"SECRET" help:"That client's secret."`
	Token        config.Secret `placeholder:"TOKEN" help:"Bearer token, in place of a client's id and secret."`
}

func tablePath(name, action string) string { return "/" + url.PathEscape(name) + action }

// call makes a request below /api/v1/tables.
func call[T any](ctx context.Context, c client, method, path string) (T, error) {
	return exchange[T](ctx, c, method, "/api/v1/tables"+path, nil)
}

func post[T, Q any](ctx context.Context, c client, path string, question Q) (T, error) {
	body, _ := json.Marshal(question) // the API's own types always encode
	return exchange[T](ctx, c, http.MethodPost, path, body)
}

func exchange[T any](ctx context.Context, c client, method, path string, question []byte) (answer T, err error) {
	body, err := c.open(ctx, method, path, question)
	if err != nil {
		return answer, err
	}
	defer body.Close()
	if json.NewDecoder(body).Decode(&answer) != nil {
		return answer, c.notAGatewayError("200 OK")
	}
	return answer, nil
}

// open sends JSON, if any, and returns the body of a 200. The error for another status has that status's kind.
func (c client) open(ctx context.Context, method, path string, body []byte) (io.ReadCloser, error) {
	response, err := c.send(ctx, method, path, body)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusOK {
		return response.Body, nil
	}
	defer response.Body.Close()
	var problem api.Problem
	if json.NewDecoder(response.Body).Decode(&problem) != nil || problem.Error == "" {
		return nil, c.notAGatewayError(response.Status)
	}
	switch response.StatusCode {
	case http.StatusConflict:
		return nil, failure.New(failure.Refused, problem.Error)
	case http.StatusUnauthorized:
		return nil, failure.New(failure.Unauthenticated, problem.Error+" (see --client-id, --client-secret and --token)")
	case http.StatusForbidden:
		return nil, failure.New(failure.Forbidden, c.suggestTable(ctx, path, problem.Error))
	case http.StatusNotFound:
		return nil, failure.New(failure.NotFound, c.suggestTable(ctx, path, problem.Error))
	case http.StatusServiceUnavailable:
		return nil, failure.New(failure.Unavailable, problem.Error)
	default:
		return nil, errors.New(problem.Error)
	}
}

// suggestTable adds to a message the table that the path may have meant, of those that the caller may see.
func (c client) suggestTable(ctx context.Context, path, message string) string {
	rest, ok := strings.CutPrefix(path, "/api/v1/tables/")
	if !ok {
		return message
	}
	escaped, _, _ := strings.Cut(strings.ReplaceAll(rest, "?", "/"), "/")
	typed, _ := url.PathUnescape(escaped) // tablePath escaped it
	if name, ok := suggest.Closest(typed, c.tableNames(ctx)); ok && !strings.EqualFold(name, typed) {
		return fmt.Sprintf("%s. Did you mean %s?", message, name)
	}
	return message
}

// tableNames returns none if the gateway is slow to answer, since they serve only as hints.
func (c client) tableNames(ctx context.Context) (names []string) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	all, _ := call[status.Tables](ctx, c, http.MethodGet, "")
	for _, t := range all.Tables {
		if t.Cause != status.NameClash {
			names = append(names, t.Name)
		}
	}
	return names
}

func (c client) notAGatewayError(answer string) error {
	return fmt.Errorf("%s answered %s, and not as a gateway does: check --url, and whether it needs https://",
		c.URL, answer)
}

func (c client) send(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	base := strings.TrimRight(c.URL, "/")
	if !strings.Contains(base, "://") {
		base = "http://" + base
	}
	if strings.Contains(base, "@") { // errors repeat the URL
		return nil, errors.New("--url must not hold a credential: give --client-id and --client-secret")
	}
	request, err := http.NewRequestWithContext(ctx, method, base+path, bytes.NewReader(body))
	if err != nil {
		return nil, fmt.Errorf("--url: %w", err)
	}
	request, eraseProgress := showGatewaysProgress(request)
	defer eraseProgress()
	switch {
	case c.Token != "":
		request.Header.Set("Authorization", "Bearer "+strings.TrimSpace(c.Token.Reveal()))
	case (c.ClientID == "") != (c.ClientSecret == ""):
		return nil, errors.New("--client-id and --client-secret go together")
	case c.ClientID != "":
		request.SetBasicAuth(c.ClientID, c.ClientSecret.Reveal())
	}
	secure, err := certs.TrustOnly(c.CA)
	if err != nil {
		return nil, fmt.Errorf("--ca: %w", err)
	}
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secure, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport}).Do(request)
	switch _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); {
	case untrusted:
		return nil, fmt.Errorf("%s is not trusted (%w): give its authority in --ca, "+
			"and a name from its certificate in --url", c.URL, errors.Unwrap(err))
	case err != nil && errors.Is(ctx.Err(), context.Canceled):
		return nil, errors.New("interrupted before the gateway answered")
	case errors.Is(err, io.EOF):
		return nil, failure.Errorf(failure.Unavailable, "the gateway at %s closed the connection before it answered. "+
			"If it has stopped, start it again: a rebuild, a rename or a drop that it had begun then goes on", c.URL)
	case err != nil:
		return nil, failure.Errorf(failure.Unavailable,
			"no gateway answers at %s (%w): start `frazil serve`, or give --url", c.URL, errors.Unwrap(err))
	}
	return response, nil
}
