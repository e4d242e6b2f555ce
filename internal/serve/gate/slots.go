package gate

import (
	"context"
	"strings"
	"sync"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/table"
)

// Slots bounds the requests of one kind that are under way. One table gets at
// most half of them, so that a table that is stuck does not shut out the rest.
type Slots struct {
	kind  string
	limit int
	waits table.WaitHooks

	mu      sync.Mutex
	taken   int
	byTable map[string]int
}

// NewSlots returns that many slots. kind is a plural, such as "lookups".
func NewSlots(kind string, limit int) *Slots {
	return &Slots{kind: kind, limit: limit, waits: table.LimitWaits(limit), byTable: map[string]int{}}
}

// LimitWaits returns the context for a request that has a slot. Only half of the slots
// may be used to wait for tables to be filled, since that can take hours.
func (s *Slots) LimitWaits(ctx context.Context) context.Context {
	return table.WithWaitHooks(ctx, s.waits)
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
