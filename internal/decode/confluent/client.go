package confluent

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/twmb/franz-go/pkg/sr"

	"github.com/frazil-io/frazil/internal/decode/encryption"
	"github.com/frazil-io/frazil/internal/decode/registry"
)

// notFoundCodes are the registry's error codes for a missing subject, version and schema. A 404 without one is from
// a proxy or a wrong path, and says nothing of the schema.
var notFoundCodes = []int{sr.ErrSubjectNotFound.Code, sr.ErrVersionNotFound.Code, sr.ErrSchemaNotFound.Code}

// client fetches schemas, and tells outages, which the caller waits out, from other failures.
type client struct {
	api  *sr.Client
	http registry.Client
	host string
}

func newClient(o Options) (*client, error) {
	address, err := o.Address()
	if err != nil {
		return nil, err
	}
	c := &client{http: registry.NewClient(o), host: address.Host}
	authorize := func(request *http.Request) error {
		c.http.Authorize(request)
		return nil
	}
	c.api, err = sr.NewClient(
		sr.URLs(address.String()), sr.UserAgent("frazil"), sr.PreReq(authorize), sr.HTTPClient(c.http.Client))
	return c, err
}

// answer is a schema with its contract. The library's own type leaves out some kinds of rules.
type answer struct {
	sr.SubjectSchema
	Metadata encryption.Metadata `json:"metadata"`
	RuleSet  encryption.RuleSet  `json:"ruleSet"`
}

// byName returns a schema, with the subject that the registry found it under if it says so.
func (c *client) byName(ctx context.Context, name registry.Name) (s answer, err error) {
	switch {
	case name.ID.IsUUID:
		err = c.api.Do(ctx, http.MethodGet, "/schemas/guids/"+name.ID.Text(), nil, &s)
	case name.ID.Number < 0:
		return s, registry.ErrNotFound
	default:
		s, err = c.byNumber(ctx, int(name.ID.Number), name.Subject)
	}
	s.Schema, err = c.check(s.Schema, err)
	return s, err
}

// byNumber asks under the subject first. Confluent's registry then tries that subject in each
// context, and at last the default context. It does not if the URL names a context, and other
// registries may insist on the subject or refuse the parameter, so the id is then asked for alone.
func (c *client) byNumber(ctx context.Context, id int, subject string) (s answer, err error) {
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
	var alone answer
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

func (c *client) check(s sr.Schema, err error) (sr.Schema, error) {
	if err == nil && s.Schema != "" {
		return s, nil
	}
	return s, c.failure(err, notFoundCodes)
}

// failure classifies an error of the API. A nil one stands for an answer that is not a schema.
func (c *client) failure(err error, notFoundCodes []int) error {
	response, answered := errors.AsType[*sr.ResponseError](err)
	switch {
	case !answered:
		return registry.Failed(c.host, err)
	case response.StatusCode != http.StatusNotFound:
		return registry.Refused(c.host, response.StatusCode)
	case slices.Contains(notFoundCodes, response.ErrorCode):
		return registry.ErrNotFound
	default:
		return &NoRouteError{registry.Refused(c.host, response.StatusCode)}
	}
}

// NoRouteError is the outage of a server that lacks Confluent's API. It may be another kind of registry.
type NoRouteError struct{ error }

func (e *NoRouteError) Unwrap() error { return e.error }
