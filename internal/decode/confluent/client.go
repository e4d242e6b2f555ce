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
	api       *sr.Client
	transport *http.Transport
	host      string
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
	return &client{api: api, transport: transport, host: address.Host}, err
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

// reconnect lets a balancer give the next request to another node.
func (c *client) reconnect() { c.transport.CloseIdleConnections() }

// byName returns a schema, with the subject that the registry found it under if it says so.
func (c *client) byName(ctx context.Context, name schemaName) (s sr.SubjectSchema, err error) {
	switch {
	case name.id[0] == magicGUID:
		s, err = c.api.SchemaByGUID(ctx, name.id.String())
	case name.id.number() < 0:
		return s, errNotFound
	default:
		s, err = c.byNumber(ctx, name.id.number(), name.subject)
	}
	s.Schema, err = c.check(s.Schema, err)
	return s, err
}

// byNumber asks under the subject first. Confluent's registry then tries that subject in each
// context, and at last the default context. It does not if the URL names a context, and other
// registries may insist on the subject or refuse the parameter, so the id is then asked for alone.
func (c *client) byNumber(ctx context.Context, id int, subject string) (s sr.SubjectSchema, err error) {
	path := fmt.Sprintf("/schemas/ids/%d", id)
	if subject != "" {
		scoped := sr.WithParams(ctx, sr.Subject(subject))
		qualified := sr.WithParams(scoped, sr.RawParams(url.Values{"referenceFormat": {"qualified"}}))
		err = c.api.Do(qualified, http.MethodGet, path, nil, &s)
		if err == nil && s.Subject == "" && len(s.References) > 0 {
			s.Subject, err = c.subjectOf(scoped, id, subject)
		}
		if !mayBeTheSubject(err) {
			return s, err
		}
	}
	var alone sr.SubjectSchema
	err = c.api.Do(ctx, http.MethodGet, path, nil, &alone)
	return alone, err
}

// mayBeTheSubject reports whether a request might succeed without its subject.
func mayBeTheSubject(err error) bool {
	response, ok := errors.AsType[*sr.ResponseError](err)
	return ok && slices.Contains([]int{
		http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound, http.StatusUnprocessableEntity,
		http.StatusNotImplemented,
	}, response.StatusCode)
}

// subjectOf finds the context of a schema's references, in a registry that has contexts but is too
// old to name a schema's subject. It returns "" if the registry cannot say.
func (c *client) subjectOf(ctx context.Context, id int, asked string) (string, error) {
	versions, err := c.api.SchemaVersionsByID(sr.WithParams(ctx, sr.ShowDeleted), id)
	if _, unreachable := errors.AsType[*url.Error](err); unreachable {
		return "", err
	}
	for _, v := range versions {
		if _, name := splitSubject(v.Subject); name == asked {
			return v.Subject, nil
		}
	}
	return "", nil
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
