package apicurio

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/decode/registry"
)

var errNoAPI = errors.New("it has no API of Apicurio's under /apis/registry: check the URL")

// namedAPI is the API that the path of the URL names.
type namedAPI uint8

const (
	noAPI namedAPI = iota
	ownAPI
	compatibleAPI
)

// api is one version of Apicurio's own API.
type api struct {
	url string
	// content follows the path of an artifact's version, for its text.
	content string
}

// client fetches schemas, and tells outages, which the caller waits out, from other failures.
type client struct {
	http  registry.Client
	host  string
	named namedAPI
	// apis are those that the server may have.
	apis []api
	// answered is set once one of them has given a schema.
	answered atomic.Bool
}

func newClient(o registry.Options) (*client, error) {
	address, err := o.Address()
	if err != nil {
		return nil, err
	}
	c := &client{http: registry.NewClient(o), host: address.Host}
	path, rest := address.EscapedPath()+"/", ""
	if at := strings.LastIndex(path, "/apis/"); at >= 0 {
		path, rest = path[:at], path[at+len("/apis/"):]
	}
	root := address.Scheme + "://" + address.Host + strings.TrimRight(path, "/") + "/apis/registry/"
	v3, v2 := api{url: root + "v3", content: "/content"}, api{url: root + "v2"}
	c.apis = []api{v3, v2}
	switch {
	case strings.HasPrefix(rest, "registry/v2/"):
		c.named, c.apis = ownAPI, []api{v2}
	case strings.HasPrefix(rest, "registry/v3/"):
		c.named, c.apis = ownAPI, []api{v3}
	case strings.HasPrefix(rest, "registry/"):
		c.named = ownAPI
	case strings.HasPrefix(rest, "ccompat/"):
		c.named = compatibleAPI
	}
	return c, nil
}

// find returns the text at a path, and the first API that has it. All of them count ids alike.
func (c *client) find(ctx context.Context, path string) (string, api, error) {
	failure := errNoAPI
	for _, candidate := range c.apis {
		answer, err := c.get(ctx, candidate.url+path)
		switch {
		case err != nil:
			return "", api{}, err
		case answer.isContent():
			c.answered.Store(true)
			return answer.text(), candidate, nil
		case answer.isNotFound(c.answered.Load()):
			failure = registry.ErrNotFound
		case !answer.mayBeNoRoute():
			return "", api{}, registry.Refused(c.host, answer.Status)
		}
	}
	return "", api{}, failure
}

// reference is a schema's name for a version of another artifact.
type reference struct {
	Name       string `json:"name"`
	GroupID    string `json:"groupId"`
	ArtifactID string `json:"artifactId"`
	Version    string `json:"version"`
}

func (ref reference) path() string {
	return "/groups/" + url.PathEscape(cmp.Or(ref.GroupID, "default")) +
		"/artifacts/" + url.PathEscape(ref.ArtifactID) + "/versions/" + url.PathEscape(ref.Version)
}

// version returns the text that a reference stands for.
func (c *client) version(ctx context.Context, from api, ref reference) (string, error) {
	answer, err := c.get(ctx, from.url+ref.path()+from.content)
	switch {
	case err != nil:
		return "", err
	case answer.isContent():
		return answer.text(), nil
	case answer.isNotFound(true):
		return "", registry.ErrNotFound
	default:
		return "", c.outage(answer)
	}
}

// references returns the references of the schema at the path. Releases before 2.2 have neither references nor the
// route.
func (c *client) references(ctx context.Context, from api, path string) (references []reference, err error) {
	answer, err := c.get(ctx, from.url+path+"/references")
	switch {
	case err != nil || answer.Status == http.StatusNotFound:
		return nil, err
	case !answer.isContent() || json.Unmarshal(answer.Body, &references) != nil:
		return nil, c.outage(answer)
	default:
		return references, nil
	}
}

// outage returns the error for an answer that is not what was asked for.
func (c *client) outage(a reply) error {
	if a.Status == http.StatusOK {
		return registry.Failed(c.host, nil)
	}
	return registry.Refused(c.host, a.Status)
}

func (c *client) get(ctx context.Context, address string) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return reply{}, registry.Failed(c.host, err)
	}
	c.http.Authorize(request)
	answer, err := c.http.Send(request)
	return reply(answer), err
}

// reply is a server's answer, which need not be Apicurio's.
type reply registry.Answer

// isContent reports an answer that is not empty, nor a web page such as a proxy's for signing in, nor
// one of Confluent's API, which holds the schema in a string.
func (a reply) isContent() bool {
	body := bytes.TrimSpace(a.Body)
	if a.Status != http.StatusOK || len(body) == 0 || body[0] == '<' {
		return false
	}
	var confluents struct{ Schema, Type string }
	return json.Unmarshal(body, &confluents) != nil || confluents.Schema == "" || confluents.Type != ""
}

func (a reply) text() string { return string(bytes.TrimPrefix(a.Body, []byte("\ufeff"))) }

// isNotFound reports whether the registry itself says that it lacks an artifact, a version or a content. Apicurio
// names the exception. For a route that it lacks, the name is just NotFoundException. If the server is known to
// have the route, any 404 with a registry's error code will do. A proxy's has none.
func (a reply) isNotFound(hasRoute bool) bool {
	var problem struct {
		Name, Message, Title string
		Code                 int `json:"error_code"`
	}
	switch {
	case a.Status != http.StatusNotFound || json.Unmarshal(a.Body, &problem) != nil:
		return false
	case problem.Name != "":
		return strings.HasSuffix(problem.Name, "NotFoundException") && problem.Name != "NotFoundException"
	default: // Some releases leave the name out.
		message := problem.Message + problem.Title
		return hasRoute && problem.Code != 0 ||
			strings.HasPrefix(message, "No artifact") || strings.HasPrefix(message, "No content")
	}
}

// mayBeNoRoute reports whether a server might answer so for a path that it does not have.
func (a reply) mayBeNoRoute() bool {
	return slices.Contains([]int{
		http.StatusOK, http.StatusBadRequest, http.StatusNotFound, http.StatusMethodNotAllowed,
		http.StatusNotImplemented,
	}, a.Status)
}
