package api

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// Protocol is how every route of the JSON API takes credentials and refuses.
var Protocol = gate.Protocol{
	Identify: gate.BearerOrBasic,
	Refuse: func(w http.ResponseWriter, _ *http.Request, why error) {
		reply(w, gate.Challenge(w, why), status.Problem{Error: why.Error()})
	},
}

// Answer sends the body, or the error if there is one.
func Answer[T any](w http.ResponseWriter, body T, err error) {
	if err == nil {
		reply(w, http.StatusOK, body)
		return
	}
	code := http.StatusInternalServerError
	_, mistaken := errors.AsType[status.Mistake](err)
	switch _, refused := errors.AsType[status.Refusal](err); {
	case mistaken:
		code = http.StatusBadRequest
	case refused:
		code = http.StatusConflict
	case errors.Is(err, table.ErrNoTable):
		code = http.StatusNotFound
	case errors.Is(err, table.ErrNoSnapshot):
		code = http.StatusGone
	case errors.Is(err, table.ErrNotReady):
		code = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", "1")
	}
	reply(w, code, status.Problem{Error: err.Error()})
}

func reply[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}
