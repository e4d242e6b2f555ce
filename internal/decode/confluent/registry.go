// Package confluent reads records in Confluent's framing, which names each
// record's schema by its id in a registry.
package confluent

import (
	"cmp"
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

// IsUnknown reports whether an error of Plan says that the registry has no such schema.
func IsUnknown(err error) bool { return errors.Is(err, errNotFound) }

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
	// MaxLag is how long a node of the registry may take to learn of a new schema.
	// It is by default 15 seconds.
	MaxLag time.Duration
}

// Registry finds the plans of records. It is safe for concurrent use.
type Registry struct {
	client  *client
	maxLag  time.Duration
	now     func() time.Time
	sleep   func(context.Context, time.Duration) error
	flights singleflight.Group

	mu       sync.RWMutex
	schemas  map[schemaName]*compiled
	subjects map[string]*subjectHistory
	// highestID is the highest that has led to a schema.
	highestID int
}

// schemaName is an id and the subject that it is asked for under. The same number may mean
// another schema in each of a registry's contexts, and the subject picks the context.
type schemaName struct {
	subject string
	id      schemaID
}

// compiled is what an id leads to: a plan, a file of them, or a reason to reject.
type compiled struct {
	plan *plan.Plan
	file *protobuf.File
	err  error
	// expires is when err stops being believed.
	expires time.Time
	// strayed is set if the schema is of another subject and context than the subject's earlier ones.
	// A node that lacks an id in the subject's context answers with the default context's.
	strayed bool
}

// New checks the options and returns a registry. It sends no request. No error of
// this package holds a password or a token.
func New(o Options) (*Registry, error) {
	c, err := newClient(o)
	if err != nil {
		return nil, err
	}
	return &Registry{
		client: c, maxLag: cmp.Or(o.MaxLag, defaultMaxLag), now: time.Now, sleep: sleep,
		schemas: map[schemaName]*compiled{}, subjects: map[string]*subjectHistory{},
	}, nil
}

// Cursor follows the keys or the values of records that have been fetched already. It belongs to
// one goroutine. The next record nearly always has the last one's schema, and then takes no lock.
type Cursor struct {
	// Guessing is set by a caller whose data may only look framed, as binary keys do.
	// Their ids are waited for only until one wait has been in vain.
	Guessing bool

	subject   string
	id        schemaID
	found     *compiled
	firstMiss time.Time
}

// NewCursor returns a cursor for records whose schemas are by default under the subject.
// That tells the registry in which context to look for their ids. It may be "".
func NewCursor(subject string) *Cursor { return &Cursor{subject: subject} }

func (c *Cursor) name(id schemaID) schemaName {
	if id[0] == magicGUID {
		return schemaName{id: id} // A GUID means the same in every context.
	}
	return schemaName{c.subject, id}
}

// Plan returns the plan for a record's key or value, and the bytes that it reads.
// idHeader is the last KeyHeader or ValueHeader of the record, or nil if it has none.
// If the registry does not know the id, Plan may wait for up to MaxLag in case it learns of it.
func (r *Registry) Plan(
	ctx context.Context, c *Cursor, data, idHeader []byte, timestampMillis int64,
) (p *plan.Plan, payload []byte, err error) {
	id, rest, err := cutID(data, idHeader)
	if err != nil {
		return nil, nil, err
	}
	if c.found == nil || c.found.err != nil || c.id != id {
		found, err := r.find(ctx, c, id, timestampMillis)
		if err != nil {
			return nil, nil, err
		}
		c.id, c.found = id, found
	}
	found := c.found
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

func (r *Registry) find(ctx context.Context, c *Cursor, id schemaID, timestampMillis int64) (*compiled, error) {
	found := r.cached(c.name(id))
	if found == nil {
		var err error
		if found, err = r.load(ctx, c.name(id), nil); err != nil {
			return nil, err
		}
	}
	if found.inDoubt() {
		return r.askAgain(ctx, c, id, timestampMillis, found)
	}
	return found, nil
}

func (r *Registry) cached(name schemaName) *compiled {
	r.mu.RLock()
	found := r.schemas[name]
	r.mu.RUnlock()
	if found != nil && found.err != nil && r.now().After(found.expires) {
		return nil
	}
	return found
}

// load fetches a schema once for all who want it, so one caller that gives up
// does not end the request. doubted is an answer that the caller has had, or nil.
func (r *Registry) load(ctx context.Context, name schemaName, doubted *compiled) (*compiled, error) {
	flight := r.flights.DoChan(name.id.String()+" "+name.subject, func() (any, error) {
		if found := r.cached(name); found != nil && found != doubted {
			return found, nil
		}
		found, err := r.compile(context.WithoutCancel(ctx), name)
		if errors.Is(err, ErrUnavailable) {
			return nil, err
		}
		if err != nil {
			found = &compiled{err: fmt.Errorf("schema %s: %w", name.id, err), expires: r.now().Add(failureLife)}
		}
		r.remember(name, found)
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
func (r *Registry) remember(name schemaName, found *compiled) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.schemas) >= maxSchemas {
		maps.DeleteFunc(r.schemas, func(_ schemaName, c *compiled) bool { return c.err != nil })
	}
	for other := range r.schemas {
		if len(r.schemas) < maxSchemas {
			break
		}
		delete(r.schemas, other)
	}
	r.schemas[name] = found
	if found.err == nil && name.id[0] == magicID {
		r.highestID = max(r.highestID, name.id.number())
	}
}
