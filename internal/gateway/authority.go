package gateway

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/system/certs"
	"github.com/frazil-io/frazil/internal/system/clock"
)

// saveSignOutsEvery is how soon a sign-out that could not be stored is tried again, and an expired one is dropped.
const saveSignOutsEvery = 2 * time.Second

// openAuthority makes g.authority, if the settings ask for authentication.
func (g *Gateway) openAuthority(context.Context) (err error) {
	settings := g.config.Auth
	if settings == nil {
		return nil
	}
	options := settings.Options()
	options.Now = time.Now
	if options.Key, err = g.tokenKey(); err != nil {
		return err
	}
	if settings.OIDC != nil {
		options.Provider = settings.OIDC.Provider()
		options.Provider.Log = g.log
		if options.Provider.TLS, err = certs.TrustOnly(settings.OIDC.CA); err != nil {
			return fmt.Errorf("auth.oidc.ca: %w", err)
		}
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
