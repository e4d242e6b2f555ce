package changes_test

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/decode"
	"github.com/frazil-io/frazil/internal/read/changes"
	"github.com/frazil-io/frazil/internal/system/memory"
	"github.com/frazil-io/frazil/internal/table"
	"github.com/frazil-io/frazil/internal/table/tabletest"
)

// followSlowly follows a table of two chunks from its first row. While the client has the first batch, it calls
// meanwhile, which changes the table and the model. It returns once the client's rows are the model's.
func followSlowly(t *testing.T, meanwhile func(source *tabletest.Source, model map[string]row)) error {
	return followSlowlyWithin(t, leastShares(), meanwhile)
}

func followSlowlyWithin(t *testing.T, shares memory.Serving, meanwhile func(*tabletest.Source, map[string]row)) error {
	source, model := tabletest.New(t, decode.Options{}), map[string]row{}
	for n := range 100 {
		key := fmt.Sprint("k", n)
		model[key] = row{N: float64(n)}
		source.Append(record(key, model[key]))
		if n%50 == 49 {
			source.Commit()
		}
	}
	m := newMirror(t, changes.Over(source, shares), changes.Request{Before: true})
	m.request.Follow = nil
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	reader, _ := source.Table(tabletest.Name)
	err := m.stream(ctx, m.request, func(b changes.Batch) error {
		if m.changes == 0 {
			meanwhile(source, model)
		}
		require.LessOrEqual(t, reader.Leases(), 2)
		if b.Position == changes.Position(fmt.Sprintf("%d-%.8s", reader.Head().ID, reader.UUID())) {
			cancel()
		}
		return b.WriteLines(m.apply)
	})
	if ctx.Err() == nil {
		return err
	}
	require.Equal(t, model, m.rows)
	return nil
}

// replaceEveryRow updates half of the rows and deletes the others, in many commits that then all expire.
func replaceEveryRow(source *tabletest.Source, model map[string]row) {
	for n := range 100 {
		key := fmt.Sprint("k", n)
		if n%2 == 0 {
			model[key] = row{N: float64(-n)}
			source.Append(record(key, model[key]))
		} else {
			delete(model, key)
			source.Append(tabletest.Record{Key: key})
		}
		if n%10 == 9 {
			source.Commit()
		}
	}
	source.ExpireAll()
}

func TestTheFirstRowsMayTakeLongerThanHistory(t *testing.T) {
	require.NoError(t, followSlowly(t, replaceEveryRow))
}

// A row enters the filter and leaves it again, in commits that expire. The net difference would hide that.
func TestAClientIsToldWhenItHasMissedCommits(t *testing.T) {
	for name, c := range map[string]struct {
		from changes.Position
		// stallAt is the number of the position at which the client stops reading for a while.
		stallAt int
	}{
		"from now": {"now", 1}, "from a position": {"2", 1}, "after the first rows and a commit": {"", 2},
	} {
		t.Run(name, func(t *testing.T) {
			source := tabletest.New(t, decode.Options{})
			source.Commit(record("k", row{N: 1}))
			request := changes.Request{Table: tabletest.Name, From: c.from, Filter: "n = 2"}
			positions := 0
			err := changes.Over(source, leastShares())(t.Context(), request, func(b changes.Batch) error {
				positions++
				switch {
				case positions < c.stallAt:
					source.Commit(record("other", row{N: 1}))
				case positions == c.stallAt:
					source.Commit(record("k", row{N: 2}))
					source.Commit(record("k", row{N: 3}))
					source.ExpireAll()
				default:
					return errors.New("the stream went on")
				}
				return nil
			})
			require.ErrorIs(t, err, table.ErrNoSnapshot)
			require.ErrorContains(t, err, "Start again without a position")
		})
	}
}

func TestAStreamDoesNotSkipMoreRowsThanItHasMemoryToPair(t *testing.T) {
	shares := leastShares()
	shares.Pairing = memory.NewPool(512)
	err := followSlowlyWithin(t, shares, replaceEveryRow)
	require.ErrorIs(t, err, table.ErrNoSnapshot)
}

func TestAStreamDoesNotSkipAChangeOfType(t *testing.T) {
	err := followSlowly(t, func(source *tabletest.Source, _ map[string]row) {
		source.Commit(record("k0", row{N: "text"}))
		source.ExpireAll()
	})
	require.ErrorIs(t, err, table.ErrNoSnapshot)
	require.ErrorContains(t, err, "older than history")
}

func TestAStalledStreamKeepsItsFilesForALimitedTime(t *testing.T) {
	tabletest.WithFakeClock(t, func(t *testing.T) {
		err := followSlowly(t, func(source *tabletest.Source, model map[string]row) {
			replaceEveryRow(source, model)
			reader, _ := source.Table(tabletest.Name)
			require.Equal(t, 1, reader.Leases())
			time.Sleep(6*time.Hour + time.Second)
			require.Zero(t, reader.Leases())
		})
		require.ErrorIs(t, err, table.ErrNoSnapshot)
		require.ErrorContains(t, err, "older than history")
	})
}

func TestAChangeOfMaskEndsAStream(t *testing.T) {
	err := followSlowly(t, func(source *tabletest.Source, _ map[string]row) { source.ChangeMask() })
	require.ErrorIs(t, err, table.ErrErased)
	require.ErrorContains(t, err, "Start again without a position")
}
