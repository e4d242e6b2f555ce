// Package confluent reads records in Confluent's framing, which names each
// record's schema by its id in a registry.
package confluent

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/protobuf"
)

// ErrUnavailable wraps every error that says nothing about the record: the registry
// cannot be reached, fails, refuses the credentials or is not a registry. The caller
// must wait and try again. Any other error of Plan is a reason to reject the record.
var ErrUnavailable = errors.New("the schema registry is unavailable")

const (
	maxSchemas = 4096
	// failureLife is how long an id stays unknown or broken. That spares the registry
	// a request per bad record, and is short because the id may be about to be given out.
	failureLife = 2 * time.Second
)

// Options say how to reach a registry.
type Options struct {
	// URL may hold a user and a password, and a path.
	URL string
	// Username and Password are for basic auth, and replace any in the URL.
	Username, Password string
	// Token is a bearer token. It cannot be used with a user.
	Token string
	// TLS is for an https URL. If it is nil, the system's roots are trusted.
	TLS *tls.Config
}

// Registry finds the plans of records. It is safe for concurrent use.
type Registry struct {
	client  *client
	now     func() time.Time
	flights singleflight.Group

	mu      sync.RWMutex
	schemas map[schemaID]*compiled
}

// compiled is what an id leads to: a plan, a file of them, or a reason to reject.
type compiled struct {
	plan *plan.Plan
	file *protobuf.File
	err  error
	// expires is when err stops being believed.
	expires time.Time
}

// New checks the options and returns a registry. It sends no request. No error of
// this package holds a password or a token.
func New(o Options) (*Registry, error) {
	c, err := newClient(o)
	if err != nil {
		return nil, err
	}
	return &Registry{client: c, now: time.Now, schemas: map[schemaID]*compiled{}}, nil
}

// Last is the schema that one goroutine's previous record had. The next one
// nearly always has it too, and then takes no lock.
type Last struct {
	id    schemaID
	found *compiled
}

// Plan returns the plan for a record's key or value, and the bytes that it reads.
// idHeader is the last KeyHeader or ValueHeader of the record, or nil if it has none.
func (r *Registry) Plan(ctx context.Context, last *Last, data, idHeader []byte) (p *plan.Plan, payload []byte, err error) {
	id, rest, err := cutID(data, idHeader)
	if err != nil {
		return nil, nil, err
	}
	found := last.found
	if found == nil || found.err != nil || last.id != id {
		if found = r.cached(id); found == nil {
			if found, err = r.load(ctx, id); err != nil {
				return nil, nil, err
			}
		}
		*last = Last{id, found}
	}
	if p, err = found.plan, found.err; found.file != nil {
		if p, rest, err = found.file.Plan(rest); err != nil {
			err = fmt.Errorf("schema %s: %w", id, err)
		}
	}
	switch {
	case err != nil:
		return nil, nil, err
	case idHeader != nil:
		return p, data, nil
	default:
		return p, rest, nil
	}
}

func (r *Registry) cached(id schemaID) *compiled {
	r.mu.RLock()
	found := r.schemas[id]
	r.mu.RUnlock()
	if found != nil && found.err != nil && r.now().After(found.expires) {
		return nil
	}
	return found
}

// load fetches a schema once for all who want it, so one caller that gives up
// does not end the request.
func (r *Registry) load(ctx context.Context, id schemaID) (*compiled, error) {
	flight := r.flights.DoChan(id.String(), func() (any, error) {
		if found := r.cached(id); found != nil {
			return found, nil
		}
		found, err := r.compile(context.WithoutCancel(ctx), id)
		if errors.Is(err, ErrUnavailable) {
			return nil, err
		}
		if err != nil {
			found = &compiled{err: fmt.Errorf("schema %s: %w", id, err), expires: r.now().Add(failureLife)}
		}
		r.remember(id, found)
		return found, nil
	})
	select {
	case result := <-flight:
		found, _ := result.Val.(*compiled)
		return found, result.Err
	case <-ctx.Done():
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, ctx.Err())
	}
}

// remember makes room first among the failures, so that records with ids of garbage
// cannot push out the schemas that keep tables going through an outage.
func (r *Registry) remember(id schemaID, found *compiled) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.schemas) >= maxSchemas {
		maps.DeleteFunc(r.schemas, func(_ schemaID, c *compiled) bool { return c.err != nil })
	}
	for other := range r.schemas {
		if len(r.schemas) < maxSchemas {
			break
		}
		delete(r.schemas, other)
	}
	r.schemas[id] = found
}
