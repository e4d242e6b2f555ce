package auth

import (
	"context"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/system/clock"
)

const (
	freeGuesses = 20
	guessEvery  = 200 * time.Millisecond
	longestWait = 2 * time.Second
	maxGuessers = 16384
)

// pacer slows the guessing of secrets, and holds up no other address. Wrong
// guesses put their address in debt for that client alone. Attempts from there
// then wait their turn, right or wrong alike, so that a quick answer tells nothing.
type pacer struct {
	now func() time.Time
	mu  sync.Mutex
	// paid holds when each guesser's debt will have run out.
	paid *simplelru.LRU[guesser, time.Time]
}

type guesser struct {
	network netip.Prefix
	client  string // empty for every unknown one
}

func newPacer(now func() time.Time) *pacer {
	paid, _ := simplelru.NewLRU[guesser, time.Time](maxGuessers, nil) // fails only for a size of 0
	return &pacer{now: now, paid: paid}
}

var errGuessing = failure.New(failure.Unavailable, "too many wrong secrets from this address: try again later")

// wait returns when the attempt's outcome may be told.
func (p *pacer) wait(ctx context.Context, from netip.Addr, client string, right bool) error {
	delay := p.turn(from, client, right)
	if delay <= 0 || delay <= longestWait && clock.Sleep(ctx, delay) {
		return nil
	}
	return errGuessing
}

// turn returns how long the attempt must wait, and charges a wrong one that will be answered.
func (p *pacer) turn(from netip.Addr, client string, right bool) time.Duration {
	from = from.Unmap()
	network, _ := from.Prefix(min(from.BitLen(), 64)) // one IPv6 host commonly has a whole /64
	who, now := guesser{network, client}, p.now()

	p.mu.Lock()
	defer p.mu.Unlock()
	paid, _ := p.paid.Get(who)
	if paid.Before(now) {
		paid = now
	}
	delay := paid.Sub(now) - freeGuesses*guessEvery
	if !right && delay <= longestWait {
		p.paid.Add(who, paid.Add(guessEvery))
	}
	return delay
}
