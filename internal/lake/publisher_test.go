package lake_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/lake"
	"github.com/frazil-io/frazil/internal/table"
)

// notePublisher writes one empty file for each snapshot, and its record is that file's key.
type notePublisher struct {
	key                     string
	prepareErr, registerErr error
}

func (p *notePublisher) Load(record json.RawMessage) error { return json.Unmarshal(record, &p.key) }
func (p *notePublisher) Lacks(*table.Snapshot) bool        { return p.key == "" }
func (p *notePublisher) HasExpired(time.Time) bool         { return false }

func (p *notePublisher) Footprint(lake.Layout) lake.Footprint {
	return lake.Footprint{Dirs: []string{"notes"}, Needed: []string{p.key}, IsEntryPoint: func(string) bool { return false }}
}

func (p *notePublisher) Prepare(ctx context.Context, d lake.Draft) (json.RawMessage, error) {
	key := p.key
	if d.Snapshot != nil {
		key = fmt.Sprint("notes/", d.Layout.FilePrefix(), d.Snapshot.ID)
		if err := errors.Join(d.Files.PutBytes(ctx, key, nil), p.prepareErr); err != nil {
			return nil, err
		}
	}
	return json.Marshal(key)
}

func (p *notePublisher) Publish(context.Context, lake.Layout, *lake.Inventory) error { return nil }
func (p *notePublisher) Register(context.Context, lake.Layout) error                 { return p.registerErr }

func TestTheBackupWorksWithAnyPublisher(t *testing.T) {
	s := newSimulation(t, 0)
	clear(s.store.files)
	publisher := &notePublisher{}
	s.owner = s.lake.Owner("t", lake.Settings{}, publisher)
	s.roll()
	first := publisher.key
	require.Contains(t, s.store.files, first)

	s.work()
	publisher.prepareErr = errInjected
	require.ErrorIs(t, s.owner.Roll(t.Context(), s.table), errInjected)
	require.Equal(t, first, publisher.key, "a record that was never stored")

	s.work()
	publisher.prepareErr, publisher.registerErr = nil, errInjected
	require.ErrorIs(t, s.owner.Roll(t.Context(), s.table), errInjected)
	require.Equal(t, s.table.Head().ID, s.owner.RollStatus().Header.ID)
	require.Contains(t, s.store.files, first, "the catalog may still name it")

	publisher.registerErr = nil
	s.roll()
	notes, err := s.client.List(t.Context(), "notes")
	require.NoError(t, err)
	require.Equal(t, map[string]int64{publisher.key: 0}, notes)

	successor := &notePublisher{}
	entitled := func(context.Context, table.Progress) error { return nil }
	_, _, err = s.lake.Owner("t", lake.Settings{}, successor).Restore(t.Context(), "t", entitled)
	require.NoError(t, err)
	require.Equal(t, publisher.key, successor.key)
}

func (p *notePublisher) Withdraw(_ context.Context, l lake.Layout, _ json.RawMessage) (lake.Footprint, error) {
	return p.Footprint(l), nil
}

func (p *notePublisher) CheckUnused(context.Context, lake.Layout) error { return nil }
