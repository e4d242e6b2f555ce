package gate

import (
	"errors"
	"net/http"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	// maxForwarded bounds the requests that are with another node, or wait for one.
	maxForwarded = 4096
	// maxMoves is how many times a read may find its table here, and then see it leave.
	maxMoves = 3
)

// Forwarder passes a request about a table to the node that has it, and reports
// whether it did. If it fails, it has written nothing.
type Forwarder func(w http.ResponseWriter, r *http.Request, table string) (answered bool, err error)

// Forward offers f every request about a table from a caller with any right to it.
func (g *Gate) Forward(f Forwarder) { g.forward, g.forwarded = f, NewSlots("requests", maxForwarded) }

// TableHasLeft reports whether an error says that this node no longer serves the table. A Handler returns
// such an error and does not send it, so that the gate can pass the request to the table's next owner.
func TableHasLeft(err error) bool {
	return errors.Is(err, table.ErrNotOwner) || errors.Is(err, errStopping)
}

// answer has a request answered by the node that has its table, or else by handle.
// A read follows a table that leaves this node before the answer has begun.
func (g *Gate) answer(w http.ResponseWriter, r *http.Request, p Protocol, caller auth.Caller, handle Handler) error {
	if p.OutlastsSession {
		return handle(w, r, caller)
	}
	name := p.tableOf(r)
	mayFollow := g.forward != nil && name != "" && (r.Method == http.MethodGet || r.Method == http.MethodHead)
	for moves := 0; ; moves++ {
		answered, err := g.answerElsewhere(w, r, name, caller)
		if answered || err != nil {
			return err
		}
		whileAllowed(w, r, caller, name, false, func(r *http.Request) { err = handle(w, r, caller) })
		if !mayFollow || !TableHasLeft(err) || moves == maxMoves {
			return err
		}
	}
}

func (g *Gate) answerElsewhere(
	w http.ResponseWriter, r *http.Request, name string, caller auth.Caller,
) (answered bool, err error) {
	if g.forward == nil {
		return false, nil
	}
	// The other node hears of a sign-out or a reload too, and has the time to end its answer with the reason.
	whileAllowed(w, r, caller, name, true, func(passed *http.Request) {
		answered, err = g.tryForward(w, passed, name, caller)
		r.Body = passed.Body // the forwarder replaces a body that it has read
	})
	return answered, err
}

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
