package gate

import (
	"net/http"
	"os"
	"slices"
	"sync"
	"time"
)

// AnswerStallTime is how long a client may go without reading any of an answer that is not a stream.
const AnswerStallTime = time.Minute

// Sender writes an HTTP answer to a client that may have stopped reading.
type Sender struct {
	w     http.ResponseWriter
	stall time.Duration

	mu           sync.Mutex
	disconnected bool
}

// NewSender returns a sender whose writes fail once the client has taken nothing for so long.
func NewSender(w http.ResponseWriter, stall time.Duration) *Sender {
	return &Sender{w: w, stall: stall}
}

// Write gives each piece a deadline of its own, so that only a stall ends a long answer.
func (s *Sender) Write(p []byte) (written int, err error) {
	const pieceBytes = 64 << 10
	for piece := range slices.Chunk(p, pieceBytes) {
		if err := s.setDeadline(time.Now().Add(s.stall)); err != nil {
			return written, err
		}
		n, err := s.w.Write(piece)
		written += n
		if err != nil {
			return written, err
		}
	}
	return written, nil
}

// Flush sends what has been written. No deadline runs from then until the next write.
func (s *Sender) Flush() error {
	if err := http.NewResponseController(s.w).Flush(); err != nil {
		return err
	}
	return s.setDeadline(time.Time{})
}

// Disconnect fails the write under way, and all later ones. Any goroutine may
// call it, until the request's handler returns.
func (s *Sender) Disconnect() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.disconnected = true
	_ = http.NewResponseController(s.w).SetWriteDeadline(time.Now())
}

func (s *Sender) setDeadline(deadline time.Time) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.disconnected {
		return os.ErrDeadlineExceeded
	}
	_ = http.NewResponseController(s.w).SetWriteDeadline(deadline)
	return nil
}
