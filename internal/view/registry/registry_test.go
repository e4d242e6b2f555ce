package registry_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/failure"
	"github.com/frazil-io/frazil/internal/lake/bucket"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/view"
	"github.com/frazil-io/frazil/internal/view/registry"
)

func newStore(t *testing.T) *table.Store {
	store, err := table.OpenStore(disk.OS{}, t.TempDir(), time.Now)
	require.NoError(t, err)
	t.Cleanup(func() { _ = store.Close() })
	return store
}

func newLake(t *testing.T) bucket.Bucket {
	address, err := bucket.Parse(t.TempDir())
	require.NoError(t, err)
	lake, err := address.Open(t.Context())
	require.NoError(t, err)
	return lake
}

func open(t *testing.T, store *table.Store, lake bucket.Bucket) *registry.Registry {
	r, err := registry.Open(store, lake)
	require.NoError(t, err)
	return r
}

func add(names ...string) func(registry.Views) error {
	return func(views registry.Views) error {
		for _, name := range names {
			views[name] = registry.View{Definition: view.Definition{Name: name, SQL: "from t"}, Inputs: []string{"t"}}
		}
		return nil
	}
}

func names(r *registry.Registry) []string { return slices.Sorted(maps.Keys(r.Views())) }

func TestViewsLastWithoutALakeAndMoveIntoOne(t *testing.T) {
	store, lake := newStore(t), newLake(t)
	alone := open(t, store, nil)
	require.NoError(t, alone.Change(t.Context(), add("a")))
	refusal := errors.New("refused")
	require.Equal(t, refusal, alone.Change(t.Context(), func(views registry.Views) error {
		clear(views)
		return refusal
	}))
	require.Equal(t, []string{"a"}, names(alone))
	require.Equal(t, alone.Views(), open(t, store, nil).Views())

	other := open(t, newStore(t), lake)
	require.NoError(t, other.Change(t.Context(), add("b")))
	joined := open(t, store, lake)
	require.True(t, joined.IsInDoubt())
	require.NoError(t, joined.Refresh(t.Context()))
	require.False(t, joined.IsInDoubt())
	require.NoError(t, other.Change(t.Context(), func(views registry.Views) error {
		require.Len(t, views, 2)
		delete(views, "a")
		return nil
	}))

	restarted := open(t, store, lake)
	require.Equal(t, []string{"a", "b"}, names(restarted), "the copy serves until the lake answers")
	require.NoError(t, restarted.Refresh(t.Context()))
	require.Equal(t, []string{"b"}, names(restarted), "a copy brings no dropped view back")
}

func TestNodesLoseNoChangeOfEachOthers(t *testing.T) {
	const nodes, each = 3, 7
	lake := newLake(t)
	var writing sync.WaitGroup
	for node := range nodes {
		r := open(t, newStore(t), lake)
		writing.Go(func() {
			for i := range each {
				assert.NoError(t, r.Change(t.Context(), add(fmt.Sprint("v", node, i))))
			}
		})
	}
	writing.Wait()
	empty := open(t, newStore(t), lake)
	require.NoError(t, empty.Refresh(t.Context()))
	require.Len(t, empty.Views(), nodes*each)
	kept, err := lake.List(t.Context(), "_frazil/views")
	require.NoError(t, err)
	require.Len(t, kept, 16)
}

// lostReplies stores each object, and then fails.
type lostReplies struct{ bucket.Bucket }

func (b lostReplies) Create(ctx context.Context, key string, contents []byte) error {
	return errors.Join(b.Bucket.Create(ctx, key, contents), errors.New("the connection was reset"))
}

func TestAWriteWhoseReplyIsLostIsFoundLater(t *testing.T) {
	r := open(t, newStore(t), lostReplies{newLake(t)})
	require.ErrorIs(t, r.Change(t.Context(), add("a")), failure.Unavailable)
	require.True(t, r.IsInDoubt())
	require.NoError(t, r.Refresh(t.Context()))
	require.Equal(t, []string{"a"}, names(r))
}

func TestTheNumberOfViewsIsBounded(t *testing.T) {
	r := open(t, newStore(t), nil)
	var many []string
	for i := range registry.MaxViews {
		many = append(many, fmt.Sprint("v", i))
	}
	require.NoError(t, r.Change(t.Context(), add(many...)))
	require.ErrorIs(t, r.Change(t.Context(), add("another")), failure.Refused)
	require.Len(t, r.Views(), registry.MaxViews)
}

func TestADamagedOrNewerFileStopsTheStart(t *testing.T) {
	store := newStore(t)
	for text, want := range map[string]string{"{": "restore it", `{"format": 2}`: "run a newer frazil"} {
		require.NoError(t, store.WriteFile("views.json", []byte(text)))
		_, err := registry.Open(store, nil)
		require.ErrorContains(t, err, want)
	}
}
