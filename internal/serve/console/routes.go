package console

import (
	"cmp"
	"encoding/json"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/frazil-io/frazil/internal/auth"
	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/read/inspect"
	"github.com/frazil-io/frazil/internal/serve/api"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	maxInspections = 16
	maxSampleRows  = 200
	// rowsBytes is the memory for making a sample or a history: its cells, their JSON, and a batch of rows.
	rowsBytes = 12 << 20
)

// Register adds the page and its routes. about is what the gateway says of itself.
func Register(g *gate.Gate, tables table.Source, about api.Gateway, answers *memory.Lender) {
	registerPage(g)
	g.Handle("GET /api/v1/gateway", api.Protocol, func(w http.ResponseWriter, _ *http.Request, caller auth.Caller) error {
		answer := about
		answer.Caller = caller.Name()
		if expires := caller.Expires(); !expires.IsZero() {
			answer.ExpiresInMillis = max(time.Until(expires).Milliseconds(), 1)
		}
		api.Answer(w, answer, nil)
		return nil
	})
	s := inspector{g, tables, gate.NewSlots("inspections", maxInspections), answers}
	handle(s, "GET", "schema", 0, func(_ *http.Request, at table.Loaded) (inspect.Schema, error) {
		return inspect.DescribeSchema(at)
	})
	handle(s, "GET", "snapshots", 0, func(_ *http.Request, at table.Loaded) (inspect.Snapshots, error) {
		return inspect.ListSnapshots(at)
	})
	handle(s, "GET", "chunks", 0, chunks)
	handle(s, "GET", "sample", rowsBytes, sample)
	handle(s, "POST", "history", rowsBytes, history)
}

type inspector struct {
	gate    *gate.Gate
	tables  table.Source
	slots   *gate.Slots
	answers *memory.Lender
}

// handle adds a route for a table's readers. It looks at the last commit, and does not wait for the
// table to catch up, so an open page causes no commits. look takes up to workBytes of memory.
func handle[T any](
	s inspector, method, route string, workBytes int64, look func(*http.Request, table.Loaded) (T, error),
) {
	answer := func(w http.ResponseWriter, r *http.Request, caller auth.Caller) error {
		loan := s.answers.Loan()
		defer loan.Release()
		if err := loan.Wait(r.Context(), workBytes); err != nil {
			return err
		}
		at, err := s.tables.Peek(r.Context(), r.PathValue("table"), table.Moment{})
		if err != nil {
			return err
		}
		defer at.Release()
		s.gate.Audit(r, caller, route, slog.String("table", at.Name()), slog.Uint64("snapshot", at.Snapshot.ID))
		body, err := look(r, at)
		at.Release() // before a slow client is written to
		if err != nil {
			return err
		}
		text, err := json.Marshal(body)
		if err != nil {
			return err
		}
		loan.Shrink(int64(len(text)))
		w.Header().Set("Content-Type", "application/json")
		_, _ = api.NewSender(w, loan).Write(append(text, '\n')) // the client has gone
		return nil
	}
	api.HandleTable(s.gate, method, route, auth.Read, s.slots, answer)
}

func chunks(r *http.Request, at table.Loaded) (inspect.Chunks, error) {
	v, err := api.NamespaceIn(r)
	if err != nil {
		return inspect.Chunks{}, err
	}
	return inspect.ListChunks(at, v), nil
}

func sample(r *http.Request, at table.Loaded) (inspect.Sample, error) {
	v, err := api.NamespaceIn(r)
	if err != nil {
		return inspect.Sample{}, err
	}
	limit, err := strconv.Atoi(cmp.Or(r.URL.Query().Get("limit"), "50"))
	if err != nil || limit < 1 || limit > maxSampleRows {
		return inspect.Sample{}, failure.Errorf(failure.Invalid, "limit must be a number from 1 to %d", maxSampleRows)
	}
	return inspect.Newest(r.Context(), at, v, limit)
}

// history takes its key in the body, because proxies log URLs.
func history(r *http.Request, at table.Loaded) (inspect.History, error) {
	question, err := api.ReadBody[struct {
		Key *string `json:"key"`
	}](r)
	if err != nil || question.Key == nil {
		return inspect.History{}, failure.New(failure.Invalid, `send {"key": "…"}, with the text of a row's _kafka_key`)
	}
	return inspect.FindHistory(r.Context(), at, *question.Key)
}
