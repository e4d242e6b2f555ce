package gate

import (
	"strings"
	"sync"

	"github.com/frazil-io/frazil/internal/failure"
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

// NewSlots returns that many slots. kind is a plural, such as "lookups".
func NewSlots(kind string, limit int) *Slots {
	return &Slots{kind: kind, limit: limit, byTable: map[string]int{}}
}

// Take returns a function that gives the slot back, or at once an error of kind failure.Unavailable.
func (s *Slots) Take(table string) (release func(), err error) {
	table = strings.ToLower(table)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.taken >= s.limit || 2*s.byTable[table] >= s.limit {
		return nil, failure.Errorf(failure.Unavailable, "too many %s are under way: try again later", s.kind)
	}
	s.taken++
	s.byTable[table]++
	return func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.taken--
		s.byTable[table]--
		if s.byTable[table] == 0 {
			delete(s.byTable, table)
		}
	}, nil
}
