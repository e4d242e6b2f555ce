package api

import (
	"context"
	"errors"
	"net/http"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/status"
)

// maxReloads is how many requests for a reload may be under way. They take turns.
const maxReloads = 64

// Reload applies the settings again, on every node. Its error is of kind failure.Refused
// if a file is bad. With any other, some nodes may have been reloaded.
type Reload func(context.Context) (status.Reload, error)

// RegisterReload adds the route that applies the config file again.
func RegisterReload(g *gate.Gate, reload Reload) {
	protocol := Protocol
	protocol.OutlastsSession = true                 // the reload may change its caller's own secret
	slots := gate.NewSlots("reloads", 2*maxReloads) // one name gets half of them
	g.Handle("POST /api/v1/reload", protocol, func(w http.ResponseWriter, r *http.Request, caller auth.Caller) error {
		if err := caller.CheckAdminOfAll(); err != nil {
			return err
		}
		release, err := slots.Take("")
		if err != nil {
			return err
		}
		defer release()
		g.Audit(r, caller, "reload")
		// A client that leaves must not leave a cluster with half of its nodes reloaded.
		outcome, err := reload(context.WithoutCancel(r.Context()))
		code := http.StatusOK
		if err != nil {
			outcome.Error = err.Error()
			code = http.StatusServiceUnavailable
		}
		if errors.Is(err, failure.Refused) {
			code = http.StatusConflict
		}
		reply(w, code, outcome)
		return nil
	})
}
