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

// pacer slows the guessing of secrets, and holds up no other address. Each wrong guess adds
// guessEvery to a debt that its address has for that client alone, and the debt runs down with time.
// Past freeGuesses, every attempt waits, right or wrong alike, so that a quick answer tells nothing.
type pacer struct {
	now func() time.Time
	mu  sync.Mutex
	// debtEnds holds when each guesser's debt will have run out.
	debtEnds *simplelru.LRU[guesser, time.Time]
}

type guesser struct {
	network netip.Prefix
	client  string // empty for every unknown one
}

func newPacer(now func() time.Time) *pacer {
	debtEnds, _ := simplelru.NewLRU[guesser, time.Time](maxGuessers, nil) // fails only for a size of 0
	return &pacer{now: now, debtEnds: debtEnds}
}

var errTooManyGuesses = failure.New(failure.Unavailable, "too many wrong secrets from this address: try again later")

// wait returns when the attempt's outcome may be told.
func (p *pacer) wait(ctx context.Context, from netip.Addr, client string, right bool) error {
	delay := p.charge(from, client, right)
	if delay <= 0 || delay <= longestWait && clock.Sleep(ctx, delay) {
		return nil
	}
	return errTooManyGuesses
}

// charge adds to the debt for a wrong guess that will be answered. It returns how long the attempt must wait.
func (p *pacer) charge(from netip.Addr, client string, right bool) time.Duration {
	from = from.Unmap()
	network, _ := from.Prefix(min(from.BitLen(), 64)) // one IPv6 host commonly has a whole /64
	who := guesser{network, client}
	now := p.now()

	p.mu.Lock()
	defer p.mu.Unlock()
	debtEnds, _ := p.debtEnds.Get(who)
	if debtEnds.Before(now) {
		debtEnds = now
	}
	delay := debtEnds.Sub(now) - freeGuesses*guessEvery
	if !right && delay <= longestWait {
		p.debtEnds.Add(who, debtEnds.Add(guessEvery))
	}
	return delay
}
