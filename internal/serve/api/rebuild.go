package api

import (
	"context"
	"net/http"
	"strings"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/status"
)

// Corrections is what makes a table's rows again.
type Corrections interface {
	Rebuild(ctx context.Context, name string, force bool) error
	RebuildFromStored(ctx context.Context, name string, force bool) (status.Correction, error)
	PreviewRebuildFromStored(ctx context.Context, name string) (status.Correction, error)
	Retry(ctx context.Context, name string) (status.Retry, error)
}

func registerCorrections(g *gate.Gate, slots *gate.Slots, tables Tables) {
	handleAction(g, slots, "retry", func(r *http.Request, _ auth.Caller, name string) (status.Retry, error) {
		return tables.Retry(r.Context(), name)
	})
	// It answers with a status.Table, or for the stored rows with a status.Correction.
	handleAction(g, slots, "rebuild", func(r *http.Request, _ auth.Caller, name string) (any, error) {
		ctx, query := r.Context(), r.URL.Query()
		force := query.Get("force") == "true"
		isDryRun, err := flagIn(query, "dry_run", false)
		from := strings.ToLower(strings.TrimSpace(query.Get("from")))
		switch {
		case err != nil:
			return nil, err
		case from == "stored" && isDryRun:
			return tables.PreviewRebuildFromStored(ctx, name)
		case from == "stored":
			return tables.RebuildFromStored(ctx, name, force)
		case from != "" && from != "kafka":
			return nil, failure.New(failure.Invalid, "from must be kafka or stored")
		case isDryRun:
			return nil, failure.New(failure.Invalid, "dry_run needs from=stored")
		}
		if err := tables.Rebuild(ctx, name, force); err != nil {
			return nil, err
		}
		return tables.Status(ctx, name)
	})
}
