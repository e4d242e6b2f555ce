package gate

import (
	"net/http"

	"github.com/frazil-io/frazil/internal/auth"
)

// maxForwarded bounds the requests that are with another node, or wait for one.
const maxForwarded = 4096

// Forwarder passes a request about a table to the node that has it, and reports
// whether it did. If it fails, it has written nothing.
type Forwarder func(w http.ResponseWriter, r *http.Request, table string) (answered bool, err error)

// Forward offers f every request about a table from a caller with any right to it.
func (g *Gate) Forward(f Forwarder) { g.forward, g.forwarded = f, NewSlots("requests", maxForwarded) }

func (g *Gate) tryForward(w http.ResponseWriter, r *http.Request, name string, caller auth.Caller) (bool, error) {
	if name == "" || !caller.May(auth.Read, name) && !caller.May(auth.Watch, name) {
		return false, nil
	}
	release, err := g.forwarded.Take(name)
	if err != nil {
		return false, err
	}
	defer release()
	return g.forward(w, r, name)
}
