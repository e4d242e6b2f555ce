package gate

import (
	"fmt"
	"strings"
	"sync"

	"github.com/frazil-io/frazil/internal/auth"
)

// Slots bounds the requests of one kind that are under way. One table gets at
// most half of them, so that a table that is stuck does not shut out the rest.
type Slots struct {
	kind  string
	limit int

	mu      sync.Mutex
	taken   int
	byTable map[string]int
}

// NewSlots returns that many slots. kind is a plural, such as "loads".
func NewSlots(kind string, limit int) *Slots {
	return &Slots{kind: kind, limit: limit, byTable: map[string]int{}}
}

// Take returns a function that gives the slot back, or at once an error that wraps auth.ErrBusy.
func (s *Slots) Take(table string) (release func(), err error) {
	table = strings.ToLower(table)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken >= s.limit || 2*s.byTable[table] >= s.limit {
		return nil, fmt.Errorf("too many %s are under way: %w", s.kind, auth.ErrBusy)
	}
	s.taken++
	s.byTable[table]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.taken--
		if s.byTable[table]--; s.byTable[table] == 0 {
			delete(s.byTable, table)
		}
	}, nil
}
