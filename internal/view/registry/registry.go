// Package registry keeps the definitions of the views that SQL has made.
//
// They are one record. Without a lake it is a file in the data directory. With one, the lake has the record and
// the file is a copy, which lets a gateway start while the lake is down. docs/format.md describes both.
package registry

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"sync/atomic"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/lake/bucket"
	"github.com/frazil-io/frazil/internal/system/tasks"
	"github.com/frazil-io/frazil/internal/table"
)

const (
	fileName = "views.json"
	// attempts is how often a change is tried while other gateways keep writing first.
	attempts = 16
)

// Registry is safe for concurrent use.
type Registry struct {
	store *table.Store
	lake  *lakeRecords // nil without a lake

	// turn is held from reading the lake's record until current has the outcome.
	turn    tasks.Turns
	current atomic.Pointer[record]
	// isInDoubt is set until the lake has answered, and after a write whose outcome is not known.
	isInDoubt atomic.Bool
	// isUnsaved is set while the file lacks something that the lake has. turn guards it.
	isUnsaved bool
}

// Open reads the data directory's record, and sends no request. lake is nil if there is none.
func Open(store *table.Store, lake bucket.Bucket) (*Registry, error) {
	r := &Registry{store: store, turn: tasks.NewTurns(1)}
	if lake != nil {
		r.lake = &lakeRecords{lake}
		r.isInDoubt.Store(true)
	}
	stored := &record{}
	text, err := store.ReadFile(fileName)
	if err == nil {
		stored, err = decode(text)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("read %s in the data directory: %w. It has the views that SQL has made: "+
			"restore it from a backup, or remove it if the lake has them too", fileName, err)
	}
	r.current.Store(stored)
	return r, nil
}

// Views returns the views as they were last read or written. The caller must not change the map.
func (r *Registry) Views() Views { return r.current.Load().Views }

// IsInDoubt reports whether Refresh must succeed before Views can be trusted to have what this gateway has written.
func (r *Registry) IsInDoubt() bool { return r.isInDoubt.Load() }

// Refresh reads the lake's record. Views that were made without this lake are added to it.
func (r *Registry) Refresh(ctx context.Context) error {
	return r.Change(ctx, func(Views) error { return nil })
}

// Change calls edit with a copy of the latest views, and stores what it leaves there, unless it fails. If another
// gateway writes first, it calls edit again. After an error of kind Unavailable the change may have been made.
func (r *Registry) Change(ctx context.Context, edit func(Views) error) error {
	if !r.turn.Take(ctx) {
		return ctx.Err()
	}
	defer r.turn.Release()
	if r.lake == nil {
		return r.changeFile(edit)
	}
	for range attempts {
		if err := r.changeLake(ctx, edit); !errors.Is(err, errRaced) {
			return err
		}
	}
	return failure.New(failure.Unavailable, "other nodes keep changing the views: try again")
}

func (r *Registry) changeFile(edit func(Views) error) error {
	before := r.current.Load()
	views := before.Views.clone()
	if err := edit(views); err != nil || views.Equal(before.Views) {
		return err
	}
	next := newRecord(0, views)
	text, err := next.encode()
	if err != nil {
		return err
	}
	if err := r.store.WriteFile(fileName, text); err != nil {
		return failure.Errorf(failure.Unavailable, "cannot write %s in the data directory: %v", fileName, err)
	}
	r.current.Store(next)
	return nil
}

func (r *Registry) changeLake(ctx context.Context, edit func(Views) error) error {
	own := r.current.Load()
	known := own
	if r.isInDoubt.Load() { // the file may be a copy of another lake's record
		known = &record{}
	}
	latest, err := r.lake.latest(ctx, known)
	if err != nil {
		return failure.Errorf(failure.Unavailable, "cannot read the views' definitions in the lake: %v", err)
	}
	views := Views{}
	if own.Number == 0 || latest.Number == 0 {
		maps.Copy(views, own.Views)
	}
	maps.Copy(views, latest.Views)
	if views.Equal(latest.Views) {
		r.adopt(latest)
	}
	if err := edit(views); err != nil || views.Equal(latest.Views) {
		return err
	}
	next := newRecord(latest.Number+1, views)
	text, err := next.encode()
	if err != nil {
		return err
	}
	switch err := r.lake.create(ctx, next.Number, text); {
	case errors.Is(err, errRaced):
		return err
	case err != nil:
		r.isInDoubt.Store(true)
		return failure.Errorf(failure.Unavailable, "the change cannot be confirmed in the lake: %v. Run it again", err)
	}
	r.adopt(next)
	return nil
}

// adopt makes the lake's record the current one. If its copy cannot be written, the next Refresh tries again.
func (r *Registry) adopt(latest *record) {
	if before := r.current.Swap(latest); before.ID != latest.ID || r.isUnsaved {
		text, err := latest.encode()
		r.isUnsaved = err != nil || r.store.WriteFile(fileName, text) != nil
	}
	r.isInDoubt.Store(r.isUnsaved)
}
