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

// client fetches schemas, and sorts failures into those to wait out and the rest.
type client struct {
	http    registry.Client
	options registry.Options
	host    string
	named   namedAPI
	// candidates are the APIs that the server may have, and found is the first that has answered.
	candidates []*api
	found      atomic.Pointer[api]
}

func newClient(o registry.Options) (*client, error) {
	address, err := o.Address()
	if err != nil {
		return nil, err
	}
	c := &client{http: registry.NewClient(o.TLS), options: o, host: address.Host}
	path, rest := address.EscapedPath()+"/", ""
	if at := strings.LastIndex(path, "/apis/"); at >= 0 {
		path, rest = path[:at], path[at+len("/apis/"):]
	}
	root := address.Scheme + "://" + address.Host + strings.TrimRight(path, "/") + "/apis/registry/"
	c.candidates = []*api{{url: root + "v3", content: "/content"}, {url: root + "v2"}}
	switch {
	case strings.HasPrefix(rest, "registry/v2"):
		c.named = ownAPI
		slices.Reverse(c.candidates)
	case strings.HasPrefix(rest, "registry/"):
		c.named = ownAPI
	case strings.HasPrefix(rest, "ccompat/"):
		c.named = compatibleAPI
	}
	return c, nil
}

// find returns the text at a path of whichever API the server has.
func (c *client) find(ctx context.Context, path string) (string, error) {
	if found := c.found.Load(); found != nil {
		return c.text(ctx, found.url+path)
	}
	for _, candidate := range c.candidates {
		answer, err := c.get(ctx, candidate.url+path)
		if err == nil && answer.isNoRoute() {
			// A server that describes itself here is Apicurio, however it says that it lacks a schema.
			var info reply
			info, err = c.get(ctx, candidate.url+"/system/info")
			if err == nil && !info.isContent() {
				continue
			}
		}
		if err != nil {
			return "", err
		}
		text, err := c.textOf(answer)
		if !errors.Is(err, registry.ErrUnavailable) {
			c.found.CompareAndSwap(nil, candidate)
		}
		return text, err
	}
	return "", errNoAPI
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

// version and references may be called only after find has succeeded.
func (c *client) version(ctx context.Context, ref reference) (string, error) {
	found := c.found.Load()
	return c.text(ctx, found.url+ref.path()+found.content)
}

// references returns those of the schema at the path. Releases before 2.2 have neither them nor the route.
func (c *client) references(ctx context.Context, path string) (references []reference, err error) {
	answer, err := c.get(ctx, c.found.Load().url+path+"/references")
	if err != nil || answer.Status == http.StatusNotFound && answer.isNoRoute() {
		return nil, err
	}
	text, err := c.textOf(answer)
	if err == nil && json.Unmarshal([]byte(text), &references) != nil {
		return nil, registry.Failed(c.host, nil)
	}
	return references, err
}

func (c *client) text(ctx context.Context, address string) (string, error) {
	answer, err := c.get(ctx, address)
	if err != nil {
		return "", err
	}
	return c.textOf(answer)
}

func (c *client) textOf(a reply) (string, error) {
	switch {
	case a.isContent():
		return string(bytes.TrimPrefix(a.Body, []byte("\ufeff"))), nil
	case a.Status == http.StatusOK:
		return "", registry.Failed(c.host, nil)
	case a.isNotFound():
		return "", registry.ErrNotFound
	default:
		return "", registry.Refused(c.host, a.Status)
	}
}

func (c *client) get(ctx context.Context, address string) (reply, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return reply{}, registry.Failed(c.host, err)
	}
	if c.options.HasUser() {
		request.SetBasicAuth(c.options.Username, c.options.Password)
	} else if c.options.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.options.Token)
	}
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

// isNotFound reports Apicurio's own word that it lacks an artifact, a version or a content. It names
// the exception, and that for a route which it lacks is NotFoundException itself.
func (a reply) isNotFound() bool {
	var problem struct{ Name, Message, Title string }
	if a.Status != http.StatusNotFound || json.Unmarshal(a.Body, &problem) != nil {
		return false
	}
	if problem.Name == "" { // Some releases leave it out.
		message := problem.Message + problem.Title
		return strings.HasPrefix(message, "No artifact") || strings.HasPrefix(message, "No content")
	}
	return strings.HasSuffix(problem.Name, "NotFoundException") && problem.Name != "NotFoundException"
}

// isNoRoute reports the answers that a server may give for a path which it does not have.
func (a reply) isNoRoute() bool {
	switch a.Status {
	case http.StatusOK:
		return !a.isContent()
	case http.StatusNotFound, http.StatusBadRequest, http.StatusMethodNotAllowed, http.StatusNotImplemented:
		return !a.isNotFound()
	default:
		return false
	}
}
