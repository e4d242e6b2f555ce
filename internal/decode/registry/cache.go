package registry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

const (
	maxSchemas = 4096
	// failureTTL is how long an id stays unknown or broken. That avoids a request to the registry for each bad
	// record. It is short because the id may be about to be given out.
	failureTTL = 2 * time.Second
)

// Fetch asks a registry for a schema, and compiles it.
type Fetch func(context.Context, Name) (*Schema, error)

// Cache holds the schemas of one registry. It is safe for concurrent use.
type Cache struct {
	// Now and Sleep are the clock. A test may replace them before the first use.
	Now   func() time.Time
	Sleep func(context.Context, time.Duration) error

	fetch     Fetch
	reconnect func()
	maxLag    time.Duration
	flights   singleflight.Group

	mu       sync.RWMutex
	answers  map[Name]*answer
	subjects map[string]*subjectHistory
	// highestID is the highest id that has led to a schema.
	highestID int64
}

// answer is what an id leads to: a schema, or a reason to reject.
type answer struct {
	schema *Schema
	err    error
	// expires is when err stops being used.
	expires time.Time
}

// NewCache returns an empty cache. It calls reconnect before it asks again for an id that was not
// found. maxLag is as in Options.
func NewCache(fetch Fetch, reconnect func(), maxLag time.Duration) *Cache {
	return &Cache{
		Now: time.Now, Sleep: sleep, fetch: fetch, reconnect: reconnect, maxLag: cmp.Or(maxLag, defaultMaxLag),
		answers: map[Name]*answer{}, subjects: map[string]*subjectHistory{},
	}
}

// Find returns the schema of a record that has the id and the timestamp. If the registry does not
// know the id, Find may wait for up to the lag in case it learns of it.
func (r *Cache) Find(ctx context.Context, c *Cursor, id ID, timestampMillis int64) (_ *Schema, err error) {
	if c.schema != nil && c.id == id {
		return c.schema, nil
	}
	found := r.cached(c.name(id))
	if found == nil {
		found, err = r.load(ctx, c.name(id), nil)
	}
	if err == nil && found.mayBeStale() {
		found, err = r.askAgain(ctx, c, id, timestampMillis, found)
	}
	if err != nil {
		return nil, err
	}
	c.id, c.schema = id, found.schema
	return found.schema, found.err
}

func (r *Cache) cached(name Name) *answer {
	r.mu.RLock()
	found := r.answers[name]
	r.mu.RUnlock()
	if found != nil && found.err != nil && r.Now().After(found.expires) {
		return nil
	}
	return found
}

// load fetches a schema once for all callers that want it, so one caller that gives up does not end the request.
// stale is an answer that the caller has had, or nil.
func (r *Cache) load(ctx context.Context, name Name, stale *answer) (*answer, error) {
	flight := r.flights.DoChan(name.ID.String()+" "+name.Subject, func() (any, error) {
		found := r.cached(name)
		if found != nil && found != stale {
			return found, nil
		}
		schema, err := r.fetch(context.WithoutCancel(ctx), name)
		switch {
		case errors.Is(err, ErrUnavailable):
			return nil, err
		case err != nil:
			found = &answer{err: fmt.Errorf("%s: %w", name.ID, err), expires: r.Now().Add(failureTTL)}
		default:
			found = &answer{schema: schema}
		}
		r.remember(name, found)
		return found, nil
	})
	select {
	case result := <-flight:
		found, _ := result.Val.(*answer)
		return found, result.Err
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, ctx.Err())
	}
}

// remember makes room first among the failures, so that records with ids of garbage
// cannot push out the schemas that keep tables going through an outage.
func (r *Cache) remember(name Name, found *answer) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.answers) >= maxSchemas {
		maps.DeleteFunc(r.answers, func(_ Name, a *answer) bool { return a.err != nil })
	}
	for other := range r.answers {
		if len(r.answers) < maxSchemas {
			break
		}
		delete(r.answers, other)
	}
	r.answers[name] = found
	if found.err == nil {
		r.highestID = max(r.highestID, name.ID.Number)
		r.history(name.Subject).found = true
	}
}
