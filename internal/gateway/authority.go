package gateway

import (
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/table"
)

// saveSignOutsEvery is how soon a sign-out that could not be stored is tried again, and an expired one is dropped.
const saveSignOutsEvery = 2 * time.Second

// openAuthority returns nil if there is no authentication.
func (g *Gateway) openAuthority(store *table.Store) (*auth.Authority, error) {
	authority, err := g.config.OpenAuthority(func() ([]byte, error) { return g.tokenKey(store) }, g.log)
	if authority == nil || err != nil {
		return nil, err
	}
	if err := authority.SignOuts().Load(store); err != nil {
		return nil, err
	}
	var saving sync.WaitGroup
	saving.Go(func() { g.keepSaving(authority.SignOuts()) })
	g.closers = append(g.closers, saving.Wait)
	return authority, nil
}

// tokenKey returns what seals tokens and vended keys, which in a cluster hold on every node.
func (g *Gateway) tokenKey(store *table.Store) ([]byte, error) {
	if g.node != nil {
		return g.node.Secret.Derive("tokens"), nil
	}
	return auth.LoadKey(store)
}

// keepSaving stores the sign-outs until the gateway stops, and once more then.
func (g *Gateway) keepSaving(signOuts *auth.SignOuts) {
	for failing := false; g.serving.Err() == nil; {
		select {
		case <-g.serving.Done():
		case <-time.After(saveSignOutsEvery):
		}
		err := signOuts.Save()
		if err != nil && !failing {
			g.log.Warn("cannot store sign-outs, so a restart could undo the latest", "error", err)
		}
		failing = err != nil
	}
}
