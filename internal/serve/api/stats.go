package api

import (
	"log/slog"
	"net/http"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/read/inspect"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/table"
)

// maxStats is how many tables may be read for their statistics at once.
const maxStats = 4

// RegisterStats adds the route of a table's statistics. It needs the right to read, since their ranges show values.
func RegisterStats(g *gate.Gate, tables table.Source) {
	slots := gate.NewSlots("requests for statistics", maxStats)
	handle := func(w http.ResponseWriter, r *http.Request, caller auth.Caller) error {
		namespace, err := NamespaceIn(r)
		if err != nil {
			return err
		}
		loaded, err := tables.Load(r.Context(), r.PathValue("table"))
		if err != nil {
			return err
		}
		defer loaded.Release()
		g.Audit(r, caller, "stats", slog.String("table", namespace.String()+"."+loaded.Name()))
		answer, err := inspect.ComputeStats(r.Context(), loaded, namespace)
		Answer(w, answer, err)
		return nil
	}
	HandleTable(g, "GET", "stats", auth.Read, slots, handle)
}
