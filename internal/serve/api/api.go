// Package api serves the JSON API, the metrics and the probes.
package api

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// Tables is what the API asks of ingest. An error that wraps table.ErrNoTable
// is a 404, table.ErrNotReady a 503, and a status.Refusal a 409.
type Tables interface {
	Statuses() []status.Table
	Status(ctx context.Context, name string) (status.Table, error)
	Verify(ctx context.Context, name string) (status.Verdict, error)
	AcceptGap(ctx context.Context, name string) error
	Rebuild(ctx context.Context, name string, force bool) error
}

// Server serves /api/v1 and the probes.
type Server struct {
	tables Tables
}

// New returns a server of the tables.
func New(tables Tables) *Server { return &Server{tables} }

// Register adds the server's routes.
func (s *Server) Register(mux *http.ServeMux) {
	// The port opens only once the stored tables can be served. Neither probe
	// depends on Kafka: taking the gateway away would turn stale reads into none.
	alive := func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("ok\n")) }
	mux.HandleFunc("GET /healthz", alive)
	mux.HandleFunc("GET /readyz", alive)

	mux.Handle("GET /api/v1/tables", answer(func(*http.Request) (status.Tables, error) {
		return status.Tables{Tables: s.tables.Statuses()}, nil
	}))
	mux.Handle("GET /api/v1/tables/{table}", answer(s.status))
	mux.Handle("POST /api/v1/tables/{table}/verify", answer(func(r *http.Request) (status.Verdict, error) {
		return s.tables.Verify(r.Context(), r.PathValue("table"))
	}))
	mux.Handle("POST /api/v1/tables/{table}/accept-gap", answer(func(r *http.Request) (status.Table, error) {
		if err := s.tables.AcceptGap(r.Context(), r.PathValue("table")); err != nil {
			return status.Table{}, err
		}
		return s.status(r)
	}))
	mux.Handle("POST /api/v1/tables/{table}/rebuild", answer(func(r *http.Request) (status.Table, error) {
		if err := s.tables.Rebuild(r.Context(), r.PathValue("table"), r.URL.Query().Get("force") == "true"); err != nil {
			return status.Table{}, err
		}
		return s.status(r)
	}))
	mux.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
		reply(w, http.StatusNotFound, status.Problem{Error: "no such route: " + r.Method + " " + r.URL.Path})
	})
}

func (s *Server) status(r *http.Request) (status.Table, error) {
	return s.tables.Status(r.Context(), r.PathValue("table"))
}

func answer[T any](handle func(*http.Request) (T, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := handle(r)
		if err == nil {
			reply(w, http.StatusOK, body)
			return
		}
		code := http.StatusInternalServerError
		switch _, refused := errors.AsType[status.Refusal](err); {
		case refused:
			code = http.StatusConflict
		case errors.Is(err, table.ErrNoTable):
			code = http.StatusNotFound
		case errors.Is(err, table.ErrNotReady):
			code = http.StatusServiceUnavailable
		}
		reply(w, code, status.Problem{Error: err.Error()})
	}
}

func reply[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}
