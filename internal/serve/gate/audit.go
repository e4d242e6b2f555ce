package gate

import (
	"fmt"
	"log/slog"
	"net/http"

	"github.com/frazil-io/frazil/internal/auth"
)

// Audit records that a caller was given something.
func (g *Gate) Audit(r *http.Request, caller auth.Caller, event string, details ...slog.Attr) {
	g.audit(r, slog.LevelInfo, caller, event, details...)
}

// auditRefusal leaves out the query and the headers, which may hold credentials.
func (g *Gate) auditRefusal(r *http.Request, caller auth.Caller, why error) {
	g.audit(r, slog.LevelWarn, caller, "refused",
		slog.String("request", fmt.Sprintf("%.16s %.512s", r.Method, r.URL.Path)), slog.String("reason", why.Error()))
}

func (g *Gate) audit(r *http.Request, level slog.Level, caller auth.Caller, event string, details ...slog.Attr) {
	who := []slog.Attr{slog.String("event", event), slog.String("caller", caller.Name()), slog.String("from", r.RemoteAddr)}
	g.log.LogAttrs(r.Context(), level, "audit", append(who, details...)...)
}
