package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/serve/gate"
)

// Announce tells the rest of a cluster of a sign-out.
type Announce func(context.Context, auth.SignOut) error

// RegisterSignOut adds the route that ends the caller's session. announce is nil outside a cluster.
func RegisterSignOut(g *gate.Gate, announce Announce) {
	protocol := Protocol
	protocol.OutlastsSession = true
	g.Handle("POST /api/v1/sign-out", protocol, func(w http.ResponseWriter, r *http.Request, caller auth.Caller) error {
		if !caller.HasSession() {
			reply(w, http.StatusOK, SignOut{})
			return nil
		}
		out, err := g.Authority().SignOut(caller)
		if err != nil && !errors.Is(err, auth.ErrNotStored) {
			return err
		}
		g.Audit(r, caller, "sign-out")
		if announce != nil {
			// The lake or the other nodes store it, even if this disk could not, and even if the client leaves.
			err = announce(context.WithoutCancel(r.Context()), out)
		}
		Answer(w, SignOut{Ended: true}, err)
		return nil
	})
}
