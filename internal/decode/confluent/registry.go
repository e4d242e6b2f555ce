// Package confluent reads records in Confluent's framing, which names each
// record's schema by its id in a registry.
package confluent

import (
	"context"
	"fmt"
	"sync"

	"github.com/frazil-io/frazil/internal/decode/plan"
	"github.com/frazil-io/frazil/internal/decode/registry"
)

// Options say how to reach a registry.
type Options = registry.Options

// Registry finds the plans of records. It is safe for concurrent use.
type Registry struct {
	client  *client
	schemas *registry.Cache

	mu sync.Mutex
	// contexts has the context that each subject's schemas were found in. Each table has two subjects.
	contexts map[string]string
}

// New checks the options and returns a registry. It sends no request.
func New(o Options) (*Registry, error) {
	c, err := newClient(o)
	if err != nil {
		return nil, err
	}
	r := &Registry{client: c, contexts: map[string]string{}}
	r.schemas = registry.NewCache(r.compile, c.http.Reconnect, o.MaxLag)
	return r, nil
}

// UseCredentials is as in registry.Client. The schemas that have been fetched are kept.
func (r *Registry) UseCredentials(o registry.Options) { r.client.http.UseCredentials(o) }

// Plan returns the plan for a record's key or value, and the bytes that it reads.
// idHeader is the last KeyHeader or ValueHeader of the record, or nil if it has none.
// If the registry does not know the id, Plan may wait for up to MaxLag in case it learns of it.
func (r *Registry) Plan(
	ctx context.Context, c *registry.Cursor, data, idHeader []byte, timestampMillis int64,
) (p *plan.Plan, payload []byte, err error) {
	if idHeader == nil && Framed(data) {
		if last := c.At(idKind, numberIn(data)); last != nil && last.Plan != nil {
			return last.Plan, data[1+idBytes:], nil
		}
	}
	id, rest, err := cutID(data, idHeader)
	if err != nil {
		return nil, nil, err
	}
	found, err := r.schemas.Find(ctx, c, id, timestampMillis)
	if err != nil {
		return nil, nil, err
	}
	p = found.Plan
	if found.Messages != nil {
		p, rest, err = found.Messages.PlanByPrefix(rest)
	}
	switch {
	case err != nil:
		return nil, nil, fmt.Errorf("%s: %w", id, err)
	case idHeader != nil:
		return p, data, nil
	default:
		return p, rest, nil
	}
}
