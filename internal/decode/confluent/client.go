package confluent

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/sr"
)

const requestTimeout = 10 * time.Second

var (
	errURL      = errors.New("the schema registry's URL must be like https://user:password@host:8081/path, with any / ? # or % in the password escaped")
	errTwoAuths = errors.New("the schema registry has both a user and a token: give one")
	errNotFound = errors.New("the schema registry does not have it")
)

// notFoundCodes are the registry's own for a missing subject, version and schema.
// A 404 without one is from a proxy or a wrong path, and says nothing of the schema.
var notFoundCodes = []int{sr.ErrSubjectNotFound.Code, sr.ErrVersionNotFound.Code, sr.ErrSchemaNotFound.Code}

// client fetches schemas, and sorts failures into those to wait out and the rest.
type client struct {
	api  *sr.Client
	host string
}

func newClient(o Options) (*client, error) {
	// An @ after the host is the tail of a password that was not escaped.
	address, err := url.Parse(o.URL)
	if err != nil || address.Scheme != "http" && address.Scheme != "https" || address.Host == "" ||
		strings.Contains(address.Path, "@") || address.RawQuery != "" || address.Fragment != "" {
		return nil, errURL
	}
	if o.Username == "" {
		o.Username = address.User.Username()
	}
	if o.Password == "" {
		o.Password, _ = address.User.Password()
	}
	address.User = nil

	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: o.TLS, IdleConnTimeout: time.Minute}
	options := []sr.ClientOpt{
		sr.URLs(address.String()), sr.UserAgent("frazil"), sr.BearerToken(o.Token),
		sr.HTTPClient(&http.Client{Transport: bounded{transport}, Timeout: requestTimeout}),
	}
	if o.Username != "" || o.Password != "" {
		if o.Token != "" {
			return nil, errTwoAuths
		}
		options = append(options, sr.BasicAuth(o.Username, o.Password))
	}
	api, err := sr.NewClient(options...)
	return &client{api: api, host: address.Host}, err
}

// bounded limits the size of each response.
type bounded struct{ http.RoundTripper }

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, 2*maxSchemaBytes) // quoting makes a schema longer
	}
	return response, err
}

func (c *client) byID(ctx context.Context, id schemaID) (sr.Schema, error) {
	switch {
	case id[0] == magicGUID:
		s, err := c.api.SchemaByGUID(ctx, id.String())
		return c.check(s.Schema, err)
	case id.number() < 0:
		return sr.Schema{}, errNotFound
	default:
		return c.check(c.api.SchemaByID(ctx, id.number()))
	}
}

// byVersion also finds a version that is soft-deleted, since records outlive that.
func (c *client) byVersion(ctx context.Context, subject string, version int) (sr.Schema, error) {
	s, err := c.api.SchemaByVersion(sr.WithParams(ctx, sr.ShowDeleted), subject, version)
	return c.check(s.Schema, err)
}

// check never quotes a response, since a proxy may echo the credentials in one.
func (c *client) check(s sr.Schema, err error) (sr.Schema, error) {
	var (
		response *sr.ResponseError
		request  *url.Error
		network  net.Error
		tooLarge *http.MaxBytesError
		why      string
	)
	switch {
	case err == nil && s.Schema != "":
		return s, nil
	case errors.As(err, &tooLarge):
		return s, errTooLarge
	case errors.As(err, &response):
		if response.StatusCode == http.StatusNotFound && slices.Contains(notFoundCodes, response.ErrorCode) {
			return s, errNotFound
		}
		why = fmt.Sprintf("it answered %d %s%s", response.StatusCode, http.StatusText(response.StatusCode), advice[response.StatusCode])
	case errors.As(err, &request):
		why = request.Err.Error()
	case errors.As(err, &network):
		why = network.Error()
	default:
		why = "its answer is not a schema: check the URL"
	}
	return s, fmt.Errorf("%w at %s: %s", ErrUnavailable, c.host, why)
}

var advice = map[int]string{
	http.StatusUnauthorized: ": check the credentials",
	http.StatusForbidden:    ": check that the credentials may read schemas",
	http.StatusNotFound:     ": check the URL",
}
