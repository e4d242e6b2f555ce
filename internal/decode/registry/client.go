package registry

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"
)

const requestTimeout = 10 * time.Second

var (
	errURL = errors.New("the schema registry's URL must be like https://user:password@host:8081/path, " +
		"with any / ? # or % in the password escaped")
	errTwoAuths = errors.New("the schema registry has both a user and a token: give one")
)

// Options say how to reach a registry.
type Options struct {
	// URL may hold a user and a password, and a path.
	URL string
	// Username and Password are for basic auth, and replace any in the URL.
	Username, Password string
	// Token is a bearer token. It cannot be used with a user.
	Token string
	// TLS is for an https URL. If it is nil, the system's roots are trusted.
	TLS *tls.Config
	// MaxLag is how long a node of the registry may take to learn of a new schema.
	// It is by default 15 seconds.
	MaxLag time.Duration
}

// Address checks the options and returns the URL. It moves any user and password from that to the options.
func (o *Options) Address() (*url.URL, error) {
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
	if o.HasUser() && o.Token != "" {
		return nil, errTwoAuths
	}
	address.User = nil
	return address, nil
}

// HasUser reports whether the options ask for basic auth.
func (o *Options) HasUser() bool { return o.Username != "" || o.Password != "" }

// Client is an HTTP client that bounds the time and the size of each answer.
type Client struct {
	*http.Client
	access *atomic.Pointer[access]
}

// access is how requests reach the registry and sign in to it, until the credentials change.
type access struct {
	transport *http.Transport
	options   Options
}

// NewClient returns a client with the credentials and the TLS settings of the options.
func NewClient(o Options) Client {
	current := &atomic.Pointer[access]{}
	c := Client{&http.Client{Transport: bounded{current}, Timeout: requestTimeout}, current}
	c.UseCredentials(o)
	return c
}

// UseCredentials gives later requests the credentials and the TLS settings of the options.
// Options.Address must have been called, if the URL may hold a user.
func (c Client) UseCredentials(o Options) {
	transport := &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: o.TLS, IdleConnTimeout: time.Minute,
	}
	if last := c.access.Swap(&access{transport, o}); last != nil {
		last.transport.CloseIdleConnections()
	}
}

// Authorize adds the credentials, if there are any, to a request.
func (c Client) Authorize(request *http.Request) {
	switch o := c.access.Load().options; {
	case o.HasUser():
		request.SetBasicAuth(o.Username, o.Password)
	case o.Token != "":
		request.Header.Set("Authorization", "Bearer "+o.Token)
	}
}

// Reconnect lets a balancer give the next request to another node.
func (c Client) Reconnect() { c.access.Load().transport.CloseIdleConnections() }

// Answer is a response with all of its body.
type Answer struct {
	Status int
	Header http.Header
	Body   []byte
}

// Send returns the answer to a request, whatever its status. Its errors come from Failed.
func (c Client) Send(request *http.Request) (Answer, error) {
	request.Header.Set("User-Agent", "frazil")
	response, err := c.Do(request)
	if err != nil {
		return Answer{}, Failed(request.URL.Host, err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return Answer{}, Failed(request.URL.Host, err)
	}
	return Answer{response.StatusCode, response.Header, body}, nil
}

// bounded limits the size of each response.
type bounded struct{ access *atomic.Pointer[access] }

func (b bounded) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.access.Load().transport.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, 2*maxSchemaBytes) // quoting makes a schema longer
	}
	return response, err
}

// These errors never quote a response, since a proxy may echo the credentials in one.

// Unavailable returns the outage of the registry at the host.
func Unavailable(host, why string) error {
	return fmt.Errorf("%w at %s: %s", ErrUnavailable, host, why)
}

// Refused returns the outage of a registry that answered with the status.
func Refused(host string, status int) error {
	return Unavailable(host, fmt.Sprintf("it answered %d %s%s", status, http.StatusText(status), advice[status]))
}

var advice = map[int]string{
	http.StatusUnauthorized: ": check the credentials",
	http.StatusForbidden:    ": check that the credentials may read schemas",
	http.StatusNotFound:     ": check the URL",
}

// Failed returns the error for a request that got no answer, or an answer that is not a schema. cause may be nil.
func Failed(host string, cause error) error {
	var (
		request  *url.Error
		network  net.Error
		tooLarge *http.MaxBytesError
	)
	switch {
	case errors.As(cause, &tooLarge):
		return ErrTooLarge
	case errors.As(cause, &request):
		return Unavailable(host, request.Err.Error())
	case errors.As(cause, &network):
		return Unavailable(host, network.Error())
	default:
		return Unavailable(host, "its answer is not a schema: check the URL")
	}
}
