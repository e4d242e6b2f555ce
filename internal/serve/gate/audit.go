package gate

import (
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
)

// Audit records that a caller was given something.
func (g *Gate) Audit(r *http.Request, caller auth.Caller, event string, details ...slog.Attr) {
	g.audit(r.RemoteAddr, slog.LevelInfo, caller, event, details...)
}

// AuditSeldom is Audit for events that may happen thousands of times a second. It records
// an event once a minute for each caller and table.
func (g *Gate) AuditSeldom(r *http.Request, caller auth.Caller, event, table string) {
	g.auditSeldom(r.RemoteAddr, caller, event, table)
}

func (g *Gate) auditSeldom(from string, caller auth.Caller, event, table string) {
	table = fmt.Sprintf("%.249s", table)
	key := [3]string{caller.Name(), event, table}
	if last, _ := g.audited.Get(key); time.Since(last) >= time.Minute {
		g.audited.Add(key, time.Now())
		g.audit(from, slog.LevelInfo, caller, event, slog.String("table", table))
	}
}

// auditRefusal leaves out the query and the headers, which may hold credentials.
func (g *Gate) auditRefusal(r *http.Request, caller auth.Caller, why error) {
	g.audit(r.RemoteAddr, slog.LevelWarn, caller, "refused",
		slog.String("request", fmt.Sprintf("%.16s %.512s", r.Method, r.URL.Path)), slog.String("reason", why.Error()))
}

func (g *Gate) audit(from string, level slog.Level, caller auth.Caller, event string, details ...slog.Attr) {
	who := []slog.Attr{slog.String("event", event), slog.String("caller", caller.Name()), slog.String("from", from)}
	g.log.LogAttrs(context.Background(), level, "audit", append(who, details...)...)
}
