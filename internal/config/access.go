package config

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"os"
	"path"
	"regexp"
	"strings"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
)

// Access says who may reach the gateway, and how. docs/security.md explains it.
type Access struct {
	Insecure        bool   `yaml:"insecure" help:"Allow an address other than loopback without auth. Anyone who can connect can then read every table."`
	Hosts           List   `yaml:"hosts" placeholder:"NAME,..." help:"Add host names by which clients may address a gateway that has no auth."`
	TLSCert         string `yaml:"tls_cert" placeholder:"FILE" help:"Turn on TLS for every port, with this PEM certificate chain."`
	TLSKey          string `yaml:"tls_key" placeholder:"FILE" help:"Read the key of --tls-cert from this PEM file."`
	MaxWaitingLoads int    `yaml:"max_waiting_loads" default:"1024" help:"Limit how many loadTable requests can wait at once for their tables to catch up. One table may have half of them. Further requests get 503."`

	// Auth is nil if there is no authentication.
	Auth *Auth `yaml:"auth" kong:"-"`
}

// Auth is the clients, and what each may do.
type Auth struct {
	Clients       []Client `yaml:"clients"`
	OIDC          *OIDC    `yaml:"oidc"`
	TokenLifetime Duration `yaml:"token_lifetime"`
}

const defaultTokenLifetime = Duration(time.Hour)

// Client is one entry under auth.clients.
type Client struct {
	ID     string `yaml:"id"`
	Secret Secret `yaml:"secret"`
	Grant  `yaml:",inline"`
}

// Grant is an auth.Grant as the file has it.
type Grant struct {
	Read    List `yaml:"read"`
	Admin   bool `yaml:"admin"`
	Monitor bool `yaml:"monitor"`
}

// OIDC is the provider whose tokens are trusted, and the grants of its groups.
type OIDC struct {
	Issuer      string           `yaml:"issuer"`
	Audience    string           `yaml:"audience"`
	GroupsClaim string           `yaml:"groups_claim"`
	CA          string           `yaml:"ca"`
	Groups      map[string]Grant `yaml:"groups"`
}

func (a *Access) check() error {
	switch {
	case (a.TLSCert == "") != (a.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together")
	case a.MaxWaitingLoads < 1:
		return errors.New("max_waiting_loads must be at least 1")
	case a.Auth == nil:
		return nil
	}
	return a.Auth.check()
}

// clientID allows only what needs no escaping in "id:secret", in a form, or in the credential of a SigV4 header.
var clientID = regexp.MustCompile(`^[A-Za-z0-9_.@-]{1,128}$`)

func (a *Auth) check() error {
	switch {
	case len(a.Clients) == 0 && a.OIDC == nil:
		return errors.New("auth lets nobody in: give it clients, or oidc")
	case a.TokenLifetime != 0 && time.Duration(a.TokenLifetime) < time.Second:
		return errors.New("auth.token_lifetime must be at least 1s")
	}
	seen := map[string]bool{}
	for i, c := range a.Clients {
		switch {
		case !clientID.MatchString(c.ID):
			return fmt.Errorf("auth.clients: entry %d needs an id of letters, digits and any of _ . @ -", i+1)
		case seen[c.ID]:
			return fmt.Errorf("auth.clients: %s is there twice", c.ID)
		case c.Secret == "":
			return fmt.Errorf(`auth.clients: %s needs a secret, such as "${NAME}" or "${file:PATH}"`, c.ID)
		}
		if err := c.check(); err != nil {
			return fmt.Errorf("auth.clients: %s: %w", c.ID, err)
		}
		seen[c.ID] = true
	}
	if a.OIDC == nil {
		return nil
	}
	return a.OIDC.check()
}

var tablePattern = regexp.MustCompile(`^[A-Za-z0-9_*?]*(\[[A-Za-z0-9_^-]+\][A-Za-z0-9_*?]*)*$`)

// check refuses a pattern that can match no table, such as a topic's name or a name with its namespace.
func (g Grant) check() error {
	for _, pattern := range g.Read {
		if _, err := path.Match(pattern, ""); err != nil || !tablePattern.MatchString(pattern) {
			return fmt.Errorf("read: %q can match no table: names have only a-z, 0-9 and _, "+
				"so topic shop.orders is shop_orders", pattern)
		}
	}
	return nil
}

func (g Grant) toAuth() auth.Grant {
	out := auth.Grant{Admin: g.Admin, Monitor: g.Monitor}
	for _, pattern := range g.Read {
		out.Read = append(out.Read, strings.ToLower(pattern))
	}
	return out
}

func (o *OIDC) check() error {
	issuer, err := url.Parse(o.Issuer)
	switch {
	case err != nil || issuer.Host == "" || issuer.User != nil:
		return errors.New("auth.oidc.issuer must be a URL, such as https://login.example.com")
	case issuer.Scheme != "https" && (issuer.Scheme != "http" || !isLoopback(issuer.Hostname())):
		return errors.New("auth.oidc.issuer must use https: " +
			"anyone who can change its keys in transit could sign in as any user")
	case o.Audience == "":
		return errors.New("auth.oidc.audience is needed: without it, a token for any other service would be accepted")
	}
	for name, grant := range o.Groups {
		if err := grant.check(); err != nil {
			return fmt.Errorf("auth.oidc.groups.%s: %w", name, err)
		}
	}
	return nil
}

func isLoopback(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// Options returns the settings as the options of an authority, without its key, clock and provider.
func (a *Auth) Options() auth.Options {
	options := auth.Options{Lifetime: time.Duration(cmp.Or(a.TokenLifetime, defaultTokenLifetime))}
	for _, c := range a.Clients {
		options.Clients = append(options.Clients, auth.Client{ID: c.ID, Secret: c.Secret.Reveal(), Grant: c.toAuth()})
	}
	return options
}

// Provider returns the settings as a description of the provider, without its TLS settings and log.
func (o *OIDC) Provider() *auth.Provider {
	groups := map[string]auth.Grant{}
	for name, grant := range o.Groups {
		groups[name] = grant.toAuth()
	}
	return &auth.Provider{
		Issuer: o.Issuer, Audience: o.Audience, GroupsClaim: cmp.Or(o.GroupsClaim, "groups"), Groups: groups,
	}
}

// ExposesCredentials reports whether clients would send their credentials over the network unencrypted.
func (c *Config) ExposesCredentials() bool {
	exposed := func(address string) bool {
		host, _, _ := net.SplitHostPort(address)
		return address != "" && !isLoopback(host)
	}
	proxied := strings.HasPrefix(c.Advertise, "https:")
	httpExposed := exposed(cmp.Or(c.Listen, ":0")) && !proxied
	othersExposed := exposed(c.SQLListen) || exposed(c.RedisListen) || exposed(c.FlightListen)
	return c.Auth != nil && c.TLSCert == "" && (httpExposed || othersExposed)
}

// HostNames returns patterns of the names that the gateway goes by: those that
// it was given, and those that no stranger can register.
func (c *Config) HostNames() []string {
	names := append([]string{"localhost", "*.localhost", "*.docker.internal"}, c.Hosts...)
	if host, _, _ := net.SplitHostPort(c.Listen); host != "" {
		names = append(names, host)
	}
	if advertised, err := url.Parse(c.Advertise); err == nil && advertised.Host != "" {
		names = append(names, advertised.Hostname())
	}
	if c.Insecure {
		names = append(names, "*", "*.*.svc", "*.*.svc.cluster.local", "*.*.*.svc.cluster.local")
		if own, err := os.Hostname(); err == nil {
			names = append(names, own)
		}
	}
	return names
}
