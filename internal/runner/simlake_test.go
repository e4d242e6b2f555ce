package runner_test

import (
	"bytes"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/table"
)

// objects is the lake's bucket. Package lake runs over it unchanged, so its fencing is the real one.
type objects struct {
	mu    sync.Mutex
	byKey map[string][]byte
}

// simBucket is the bucket as one process reaches it. Without a process, nothing fails.
type simBucket struct {
	*objects
	process *process
}

func (b simBucket) call(ctx context.Context, label string, do func() error) error {
	locked := func() error {
		b.mu.Lock()
		defer b.mu.Unlock()
		return do()
	}
	if b.process == nil || ctx.Value(auditing{}) != nil {
		return locked()
	}
	return b.process.call(ctx, toLake, label, locked)
}

func (b simBucket) trace(verb, key string) {
	if b.process != nil {
		b.process.sim.tracef("%s %s %s", b.process.node.name, verb, key)
	}
}

// auditing is the key of a context whose reads are the model's, and so do not fail.
type auditing struct{}

func (b simBucket) Put(ctx context.Context, key string, contents io.Reader) error {
	all, err := io.ReadAll(contents)
	if err != nil {
		return err
	}
	return b.call(ctx, "put "+path.Dir(key), func() error {
		b.trace("puts", key)
		b.byKey[key] = all
		return nil
	})
}

func (b simBucket) Create(ctx context.Context, key string, contents []byte) error {
	return b.call(ctx, "create "+key, func() error {
		if _, taken := b.byKey[key]; taken {
			return fs.ErrExist
		}
		b.trace("creates", key)
		b.byKey[key] = contents
		return nil
	})
}

func (b simBucket) Open(ctx context.Context, key string, offset, length int64) (io.ReadCloser, error) {
	var contents []byte
	err := b.call(ctx, "open "+path.Dir(key), func() error {
		found, ok := b.byKey[key]
		if !ok {
			return fs.ErrNotExist
		}
		contents = found[offset:]
		if length >= 0 {
			contents = contents[:length]
		}
		return nil
	})
	return io.NopCloser(bytes.NewReader(contents)), err
}

func (b simBucket) List(ctx context.Context, dir string) (map[string]int64, error) {
	sizes := map[string]int64{}
	err := b.call(ctx, "list "+dir, func() error {
		for key, contents := range b.byKey {
			if name, ok := strings.CutPrefix(key, dir+"/"); ok && !strings.Contains(name, "/") {
				sizes[key] = int64(len(contents))
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return sizes, nil
}

func (b simBucket) Delete(ctx context.Context, key string) error {
	return b.call(ctx, "delete "+path.Dir(key), func() error {
		b.trace("deletes", key)
		delete(b.byKey, key)
		return nil
	})
}

// noColdTables is a lake.Publisher that publishes nothing. Package publish has a simulation of its own.
type noColdTables struct{}

func (noColdTables) Load(json.RawMessage) error { return nil }
func (noColdTables) Lacks(*table.Snapshot) bool { return false }
func (noColdTables) HasExpired(time.Time) bool  { return false }

func (noColdTables) Footprint(lake.Layout) lake.Footprint {
	return lake.Footprint{IsEntryPoint: func(string) bool { return false }}
}

func (n noColdTables) Withdraw(_ context.Context, l lake.Layout, _ json.RawMessage) (lake.Footprint, error) {
	return n.Footprint(l), nil
}

func (noColdTables) CheckUnused(context.Context, lake.Layout) error               { return nil }
func (noColdTables) Prepare(context.Context, lake.Draft) (json.RawMessage, error) { return nil, nil }
func (noColdTables) Publish(context.Context, lake.Layout, *lake.Inventory) error  { return nil }
func (noColdTables) Register(context.Context, lake.Layout) error                  { return nil }
