package api

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/serve/gate"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// Protocol is how every route of the JSON API takes credentials and refuses.
var Protocol = gate.Protocol{
	Identify: gate.BearerOrBasic,
	Refuse: func(w http.ResponseWriter, _ *http.Request, why error) {
		reply(w, gate.Challenge(w, why), Problem{Error: why.Error()})
	},
}

// Answer sends the body, or the error if there is one.
func Answer[T any](w http.ResponseWriter, body T, err error) {
	if err == nil {
		reply(w, http.StatusOK, body)
	} else {
		Fail(w, err)
	}
}

// Fail sends an error, with the status of its kind.
func Fail(w http.ResponseWriter, err error) {
	code := http.StatusInternalServerError
	switch failure.KindOf(err) {
	case failure.Invalid:
		code = http.StatusBadRequest
	case failure.Refused:
		code = http.StatusConflict
	case failure.Unauthenticated, failure.Forbidden:
		code = gate.Challenge(w, err)
	case failure.NotFound:
		code = http.StatusNotFound
	case failure.Gone:
		code = http.StatusGone
	case failure.Unavailable:
		code = http.StatusServiceUnavailable
		w.Header().Set("Retry-After", "1")
	}
	reply(w, code, Problem{Error: err.Error()})
}

func reply[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body) // the client has gone
}

// NewSender returns a sender for an answer whose memory the loan counts. The
// client is disconnected if it keeps that memory from others, so release the loan before
// the handler returns.
func NewSender(w http.ResponseWriter, loan *memory.Loan) *gate.Sender {
	sender := gate.NewSender(w, gate.AnswerStallTime)
	loan.Trim()
	if loan.Holds() {
		loan.Watch(sender.Disconnect)
	}
	return sender
}

// Stream is an answer that is sent in pieces, for as long as it takes.
type Stream struct {
	w           http.ResponseWriter
	sender      *gate.Sender
	contentType string
	// Began is set once it is too late for a status.
	Began bool
}

// NewStream must be called after the request's body is read.
func NewStream(w http.ResponseWriter, contentType string) *Stream {
	_ = http.NewResponseController(w).SetReadDeadline(time.Time{}) // or the server would end the request then
	return &Stream{w: w, sender: gate.NewSender(w, gate.StallTime), contentType: contentType}
}

// Send sends a piece now.
func (s *Stream) Send(piece []byte) error {
	if !s.Began {
		s.w.Header().Set("Content-Type", s.contentType)
		s.w.Header().Set("Cache-Control", "no-store")
		s.Began = true
	}
	if _, err := s.sender.Write(piece); err != nil {
		return err
	}
	return s.sender.Flush()
}

// Disconnect fails the Send under way, and all later ones. Any goroutine may call it, until the handler returns.
func (s *Stream) Disconnect() { s.sender.Disconnect() }
