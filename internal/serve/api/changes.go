package api

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/read/changes"
	"github.com/frazil-io/frazil/internal/serve/gate"
)

// RegisterChanges adds the change stream. Its streams end with the context.
func RegisterChanges(ctx context.Context, g *gate.Gate, stream changes.Func, slots *gate.Slots) {
	handle := func(w http.ResponseWriter, r *http.Request, caller auth.Caller) error {
		asked, err := changesInQuery(r)
		if err != nil {
			return err
		}
		g.Audit(r, caller, "changes", slog.String("table", fmt.Sprintf("%.249s", asked.Table)))

		running, cancel := gate.While(r.Context(), ctx, caller, asked.Table)
		defer cancel()
		lines := NewStream(w, "application/x-ndjson")
		asked.Disconnect = lines.Disconnect
		err = stream(running, asked, func(b changes.Batch) error {
			return b.WriteLines(func(text []byte) error {
				if running.Err() != nil {
					return running.Err()
				}
				return lines.Send(text)
			})
		})
		if running.Err() != nil {
			err = context.Cause(running)
		}
		if err == nil || !lines.Began {
			return err
		}
		text, _ := json.Marshal(Mark{Error: err.Error()})
		_ = lines.Send(append(text, '\n'))
		return nil
	}
	HandleTable(g, "GET", "changes", auth.Read, slots, handle)
}

func changesInQuery(r *http.Request) (asked changes.Request, err error) {
	query := r.URL.Query()
	asked = changes.Request{
		Table: r.PathValue("table"), From: changes.Position(query.Get("from")), Columns: listIn(query, "columns"),
		Filter: query.Get("filter"), Follow: new(bool),
	}
	if asked.Before, err = flagIn(query, "before", false); err != nil {
		return asked, err
	}
	*asked.Follow, err = flagIn(query, "follow", true)
	for name := range query {
		switch name {
		case "from", "columns", "filter", "before", "follow":
		default:
			return asked, failure.Errorf(failure.Invalid, "%.40q is not one of from, columns, filter, before and follow", name)
		}
	}
	return asked, err
}
