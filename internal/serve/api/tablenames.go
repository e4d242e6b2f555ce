package api

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"strings"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/status"
)

// TableNames is what drops and renames tables. It takes the caller only to leave
// out of a refusal the names that the caller may not see.
type TableNames interface {
	Drop(ctx context.Context, caller auth.Caller, name string, force bool) (status.Table, error)
	Rename(ctx context.Context, caller auth.Caller, oldName, newName string) (status.Table, error)
	// Dropped describes the dropped tables that a user may be looking for.
	Dropped() []status.Table
}

func registerTableNames(g *gate.Gate, slots *gate.Slots, tables TableNames) {
	handleAction(g, slots, "drop", func(r *http.Request, caller auth.Caller, name string) (status.Table, error) {
		return tables.Drop(r.Context(), caller, name, r.URL.Query().Get("force") == "true")
	})
	rename := func(w http.ResponseWriter, r *http.Request, caller auth.Caller) error {
		oldName, newName := r.PathValue("table"), strings.TrimSpace(r.URL.Query().Get("to"))
		g.Audit(r, caller, "rename",
			slog.String("table", fmt.Sprintf("%.249s", oldName)), slog.String("to", fmt.Sprintf("%.249s", newName)))
		if err := checkMayRename(caller, oldName, newName); err != nil {
			return err
		}
		renamed, err := tables.Rename(r.Context(), caller, oldName, newName)
		Answer(w, renamed, err)
		return nil
	}
	HandleTable(g, "POST", "rename", auth.Admin, slots, rename)
}

// checkMayRename is for an admin of the old name. Grants go by names, so
// an operator who sees no rows must not be able to move a table to where it can read them.
func checkMayRename(caller auth.Caller, oldName, newName string) error {
	if newName == "" {
		return failure.New(failure.Invalid, "give the table's new name in the parameter to")
	}
	if err := caller.Check(auth.Admin, newName); err != nil || !caller.May(auth.Read, newName) {
		return err
	}
	return caller.Check(auth.Read, oldName)
}
