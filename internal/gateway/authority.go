package gateway

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/system/certs"
	"github.com/frazil-io/frazil/internal/system/clock"
)

// saveSignOutsEvery is how soon a sign-out that could not be stored is tried again, and an expired one is dropped.
const saveSignOutsEvery = 2 * time.Second

// openAuthority makes g.authority, if the settings ask for authentication.
func (g *Gateway) openAuthority(context.Context) error {
	if g.config.Auth == nil {
		return nil
	}
	options, err := g.authOptions(g.config.Auth)
	if err != nil {
		return err
	}
	options.Now = time.Now
	if options.Key, err = g.tokenKey(); err != nil {
		return err
	}
	g.authority = auth.New(options)
	signOuts := g.authority.SignOuts()
	if err := signOuts.Load(g.store); err != nil {
		return err
	}
	var saving sync.WaitGroup
	saving.Go(func() { g.keepSaving(signOuts) })
	g.onClose(saving.Wait)

	if g.config.ExposesCredentials() {
		g.log.Warn("secrets, tokens and rows cross the network unencrypted: " +
			"give --tls-cert and --tls-key, or put a TLS proxy in front")
	}
	return nil
}

// authOptions returns the options of an authority, without its key and its clock.
func (g *Gateway) authOptions(settings *config.Auth) (options auth.Options, err error) {
	options = settings.Options()
	if settings.OIDC != nil {
		options.Provider = settings.OIDC.Provider()
		options.Provider.Log = g.log
		if options.Provider.TLS, err = certs.TrustOnly(settings.OIDC.CA); err != nil {
			return options, fmt.Errorf("auth.oidc.ca: %w", err)
		}
	}
	return options, nil
}

// tokenKey returns the key that signs tokens and vended credentials. All nodes of a cluster have the same.
func (g *Gateway) tokenKey() ([]byte, error) {
	if g.config.ClusterName != "" {
		return g.clusterSecret.Derive("tokens"), nil
	}
	return auth.LoadKey(g.store)
}

// keepSaving stores the sign-outs until the gateway stops, and once more then.
func (g *Gateway) keepSaving(signOuts *auth.SignOuts) {
	failing := false
	for g.serving.Err() == nil {
		clock.Sleep(g.serving, saveSignOutsEvery)
		err := signOuts.Save()
		if err != nil && !failing {
			g.log.Warn("cannot store sign-outs, so a restart could undo the latest", "error", err)
		}
		failing = err != nil
	}
}
