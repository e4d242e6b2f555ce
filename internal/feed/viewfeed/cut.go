package viewfeed

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

// cut has a lease on one snapshot of each input of a view, by its name.
type cut map[string]*table.Lease

func (c cut) release() {
	for _, lease := range c {
		lease.Release()
	}
}

// loader gets the snapshot of an input.
type loader func(ctx context.Context, tables table.Source, name string) (table.Loaded, error)

// afterBarrier waits until the input has all of its own source.
func afterBarrier(ctx context.Context, tables table.Source, name string) (table.Loaded, error) {
	return tables.Load(ctx, name)
}

func lastCommit(ctx context.Context, tables table.Source, name string) (table.Loaded, error) {
	return tables.Peek(ctx, name, table.Moment{})
}

// waitingFor returns the fault of a view that cannot go on for now.
func waitingFor(format string, args ...any) *feed.Fault {
	return &feed.Fault{Cause: status.Input, Message: fmt.Sprintf(format, args...), IsOutage: true}
}

// loadLeaders returns a snapshot of each input that follows no other. Its error is a fault if any is stale.
func (v *Views) loadLeaders(ctx context.Context, l *layout, load loader) (cut, error) {
	tables, err := v.Tables(ctx)
	if err != nil {
		return nil, err
	}
	var mu sync.Mutex
	c := cut{}
	group, loading := errgroup.WithContext(ctx)
	for _, name := range l.inputs {
		if l.follows[name] != "" {
			continue
		}
		group.Go(func() error {
			loaded, err := load(loading, tables, name)
			if err != nil {
				return waitingFor("its input %s cannot be read: %v", name, err)
			}
			mu.Lock()
			defer mu.Unlock()
			c[name] = loaded.Lease
			if loaded.Stale != "" {
				return waitingFor("its input %s is stale: %s", name, loaded.Stale)
			}
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		c.release()
		return nil, cmp.Or(ctx.Err(), err)
	}
	return c, nil
}

// madeFrom returns each table that the leaders' snapshots are of or were made from, sorted by name.
func (c cut) madeFrom(l *layout) ([]table.Input, error) {
	byName := map[string]table.Input{}
	for name, lease := range c {
		if l.follows[name] != "" {
			continue
		}
		s := lease.Snapshot
		own := table.Input{Name: name, UUID: lease.UUID(), Snapshot: s.ID, Source: s.Progress.Source, Mask: s.Decoding.Mask}
		for _, input := range append(slices.Clip(s.Progress.Inputs), own) {
			if other, ok := byName[input.Name]; ok && other != input {
				return nil, waitingFor("the views that it reads have yet to follow a change of their definitions")
			}
			byName[input.Name] = input
		}
	}
	for name, leader := range l.follows {
		if _, ok := byName[name]; !ok {
			return nil, waitingFor("its input %s has yet to be made from %s", leader, name)
		}
	}
	compareNames := func(a, b table.Input) int { return strings.Compare(a.Name, b.Name) }
	return slices.SortedFunc(maps.Values(byName), compareNames), nil
}

// placeOf returns the place in a view's source that some snapshots are.
func placeOf(l *layout, inputs []table.Input) feed.End {
	end := feed.End{SourceID: l.id}
	var uuids []string
	for _, input := range inputs {
		if slices.Contains(l.inputs, input.Name) {
			end.Offsets, uuids = append(end.Offsets, int64(input.Snapshot)), append(uuids, input.UUID)
		}
	}
	end.SourceCluster = fmt.Sprintf("%016x", xxh3.HashString(strings.Join(uuids, " ")))
	return end
}

// addSnapshots adds the snapshots of those inputs that the layout reads and the cut lacks.
func (v *Views) addSnapshots(ctx context.Context, c cut, l *layout, inputs []table.Input) error {
	tables, err := v.Tables(ctx)
	if err != nil {
		return err
	}
	for _, name := range l.inputs {
		at := slices.IndexFunc(inputs, func(input table.Input) bool { return input.Name == name })
		if c[name] != nil {
			continue
		} else if at < 0 {
			return fmt.Errorf("%w of %s", table.ErrNoSnapshot, name)
		}
		loaded, err := tables.Peek(ctx, name, table.Moment{ID: inputs[at].Snapshot})
		if err != nil {
			return err
		}
		c[name] = loaded.Lease
		if loaded.UUID() != inputs[at].UUID {
			return fmt.Errorf("%w of %s", table.ErrNoSnapshot, name)
		}
	}
	return nil
}

func (c cut) checkSchemas() error {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if len(c[name].Snapshot.Schema.Fields) == 0 {
			return waitingFor("its input %s has no columns yet, because it has had no record", name)
		}
	}
	return nil
}

func (c cut) headers() map[string]*table.Header {
	headers := map[string]*table.Header{}
	for name, lease := range c {
		headers[name] = lease.Snapshot.Header
	}
	return headers
}

// maskID identifies the masks that the inputs' rows have passed through. It is empty if there are none.
func (c cut) maskID() string {
	var masks []string
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if s := c[name].Snapshot; s.Decoding.Mask != "" {
			masks = append(masks, fmt.Sprint(s.Decoding.Mask, " ", s.Schema.Purges()))
		}
	}
	if masks == nil {
		return ""
	}
	return fmt.Sprintf("inputs %016x", xxh3.HashString(strings.Join(masks, "\n")))
}

// gaps returns what marks a view as incomplete.
func (c cut) gaps() (gaps []string) {
	for _, name := range slices.Sorted(maps.Keys(c)) {
		if c[name].Snapshot.Progress.Incomplete() {
			gaps = append(gaps, fmt.Sprintf("its input %s is incomplete: see `frazil status %[1]s`", name))
		}
	}
	return gaps
}
