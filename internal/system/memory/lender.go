package memory

import (
	"fmt"
	"math"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/failure"
)

const (
	// FreeBytes is how much a loan may use before it draws on its lender. So the
	// smallest requests never wait, and the limits on their number bound them.
	FreeBytes = 32 << 10
	// WaitTime is how long a request waits for memory before it is refused.
	WaitTime = 10 * time.Second
	// HoldTime is how long a client may keep a loan that others wait for.
	HoldTime = 30 * time.Second

	// maxLargeWaiters keeps large requests that wait from taking every slot of their protocol.
	maxLargeWaiters = 128
	// stuckTime is how long no loan may come or go before the holders count as stalled.
	stuckTime = time.Second
)

// ErrExhausted means that a share of memory_limit has no room for a request now, and may have soon.
var ErrExhausted = failure.New(failure.Unavailable, "memory_limit has no room")

// Lender lends one share of memory_limit to requests, whose clients decide how
// long they last. A quarter of it is kept for small loans, so that no number of
// large ones can shut those out. A loan of more than the rest gets all of the
// rest, and so is the only large one.
type Lender struct {
	small, large tier
	exhausted    error
}

// tier is the part of a lender that is for small loans, or for large ones, and the demand for it.
type tier struct {
	*Pool
	waiters atomic.Int32
	// movedAt is when a loan last took from it or gave to it. missedAt is when a loan last found
	// no room in it, and went on with less.
	movedAt, missedAt atomicTime
}

// isStuck reports whether the tier's holders all seem to wait for their clients.
func (t *tier) isStuck() bool { return !t.movedAt.within(stuckTime) }

// isWanted reports whether a loan waits for the tier, or goes slowly for lack of it.
func (t *tier) isWanted() bool { return t.waiters.Load() > 0 || t.missedAt.within(stuckTime) }

// atomicTime is a time that any goroutine may set.
type atomicTime struct{ at atomic.Pointer[time.Time] }

func (m *atomicTime) set() { m.at.Store(new(time.Now())) }

func (m *atomicTime) within(d time.Duration) bool {
	at := m.at.Load()
	return at != nil && time.Since(*at) < d
}

// NewLender returns a lender of so many bytes. purpose is a plural for its
// errors, such as "the answers of lookups".
func NewLender(purpose string, bytes int64) *Lender {
	const advice = "try again, ask for less, or raise memory_limit"
	l := &Lender{exhausted: fmt.Errorf("%w, as %s have used their share of it: %s", ErrExhausted, purpose, advice)}
	l.small.Pool = NewPool(bytes / 4)
	l.large.Pool = NewPool(bytes - bytes/4)
	return l
}

// Size returns the lender's share.
func (l *Lender) Size() int64 {
	if l == nil {
		return math.MaxInt64
	}
	return l.small.Size() + l.large.Size()
}

// SmallBytes returns the most that a small loan has.
func (l *Lender) SmallBytes() int64 { return l.Size() / 16 }

func (l *Lender) isSmall(bytes int64) bool { return bytes <= l.SmallBytes() }

// Loan returns an empty loan. The caller must release it.
func (l *Lender) Loan() *Loan { return &Loan{lender: l} }
