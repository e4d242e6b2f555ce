package memory

import (
	"context"
	"fmt"
)

// Serving holds the shares of memory for reading rows for clients. In the zero value, none has a limit.
//
// Memory that waits for a client comes from a Lender. Memory that is held only
// while the gateway itself works comes from a Pool, so a wait for that always ends.
// A request takes them in the order of the fields, which rules out deadlock.
type Serving struct {
	// Relayed is for what a node passes on to another, or from one.
	Relayed *Lender
	// Requests is for the bodies and commands of lookups.
	Requests *Lender
	// Answers is for the rows of lookups, samples and histories.
	Answers *Lender
	// Streams is for the changes that streams are sending.
	Streams *Lender
	// Pairing is for the keys of the commits that streams are comparing.
	Pairing *Pool
	Readers Readers
}

// Readers is for the buffers of open chunks. There is a pool for each kind of
// read, so that a few rows do not wait behind many, nor the disk behind the lake.
type Readers struct {
	Few, Many, Remote *Pool
	// Refuse ends a wait after WaitTime. Otherwise only its context does.
	Refuse bool
}

var errNoReader = fmt.Errorf("%w, as reads of chunks have used their share of it, which a slow lake can cause: "+
	"try again, or raise memory_limit", ErrExhausted)

// Take waits for bytes of one of the pools.
func (r Readers) Take(ctx context.Context, pool *Pool, bytes int64) error {
	if pool.TryTake(bytes) {
		return nil
	}
	if r.Refuse {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, WaitTime, errNoReader)
		defer cancel()
	}
	if pool.Take(ctx, bytes) != nil {
		return context.Cause(ctx)
	}
	return nil
}

func divideServing(limit int64) Serving {
	return Serving{
		Relayed:  NewLender("requests for other nodes' tables", limit/64),
		Requests: NewLender("the keys of lookups", limit/64),
		Answers:  NewLender("the answers of lookups", limit/16),
		Streams:  NewLender("change streams", limit/32),
		Pairing:  NewPool(limit / 128),
		Readers:  Readers{Few: NewPool(limit / 64), Many: NewPool(limit / 64), Remote: NewPool(limit / 64)},
	}
}
