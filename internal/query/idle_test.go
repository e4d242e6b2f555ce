//go:build cgo && linux

package query

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/table"
)

// countFromOne reads rows whose first column counts up from 1, and returns the number that would follow the last.
func countFromOne(rows *Rows) (int64, error) {
	for next := int64(1); ; next++ {
		row, err := rows.Next()
		if row == nil {
			return next, err
		}
		if value, _ := row.Cut(); value.Int() != next {
			return next, fmt.Errorf("row %d has %d", next, value.Int())
		}
	}
}

// openIdle starts a query that counts from 0, and takes its first row.
func (r *rig) openIdle(count int64) *Rows {
	rows, err := r.engine.Run(r.Context(), request(fmt.Sprintf("FROM range(%d)", count)))
	require.NoError(r, err)
	r.Cleanup(rows.Close)
	_, err = rows.Next()
	require.NoError(r, err)
	return rows
}

// childProcesses counts this process's children. The tests that use it must not be parallel.
func childProcesses() (count int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/status")
	for _, path := range paths {
		status, _ := os.ReadFile(path)
		if strings.Contains(string(status), fmt.Sprintf("\nPPid:\t%d\n", os.Getpid())) {
			count++
		}
	}
	return count
}

func TestIdleQueriesLetOthersRunAndLoseNothing(t *testing.T) {
	const turns, count = 2, 200_000
	r := newRig(t, 0, Options{MaxQueries: turns})
	r.engine.spoolTime = time.Hour
	var idle []*Rows
	for range 4 * turns {
		idle = append(idle, r.openIdle(count))
		require.LessOrEqual(t, childProcesses(), 2*turns)
	}
	require.Equal(t, "1", r.query("SELECT 1"))
	require.Less(t, r.engine.spoolRoom.Load(), spoolsPerMemory*r.engine.options.MemoryBytes, "some are on disk")

	for _, rows := range idle {
		next, err := countFromOne(rows)
		require.NoError(t, err)
		require.EqualValues(t, count, next)
	}
	require.Equal(t, spoolsPerMemory*r.engine.options.MemoryBytes, r.engine.spoolRoom.Load())
	require.LessOrEqual(t, childProcesses(), turns)
	require.Positive(t, childProcesses())
}

func TestAnIdleQueryThatCannotBeSetAsideEndsWithAnError(t *testing.T) {
	t.Parallel()
	for name, limit := range map[string]func(*Engine){
		"no room": func(e *Engine) {
			e.spoolTime = time.Hour
			e.spoolRoom.Store(1 << 20)
		},
		"no time": func(e *Engine) { e.spoolTime = 10 * time.Millisecond },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, 0, Options{})
			limit(r.engine)
			room := r.engine.spoolRoom.Load()
			parked, ended := r.openIdle(300_000), r.openIdle(1e15)
			require.Equal(t, "1", r.query("SELECT 1"))

			_, err := countFromOne(ended)
			require.ErrorIs(t, err, errIdle)
			require.Equal(t, room, r.engine.spoolRoom.Load())
			next, err := countFromOne(parked)
			require.NoError(t, err)
			require.EqualValues(t, 300_000, next)
		})
	}
}

func TestAnIdleQueryIsLeftAloneWhileNoneWaits(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, Options{})
	r.engine.spoolRoom.Store(0)
	parked, idle := r.openIdle(1e15), r.openIdle(300_000)
	time.Sleep(2 * idleTime)
	next, err := countFromOne(idle)
	require.NoError(t, err)
	require.EqualValues(t, 300_000, next)

	// A result that is cut short never passes for a whole one.
	parked.Close()
	_, err = countFromOne(parked)
	requireCode(t, Canceled, err, "a closed query")
}

func TestAChangeOfMaskErasesAResultThatWasSetAside(t *testing.T) {
	t.Parallel()
	r := newRig(t, 0, Options{})
	r.engine.spoolTime = time.Hour
	room := r.engine.spoolRoom.Load()
	r.create("t")
	r.commit("t", `1 {"n": 5}`)
	r.openIdle(300_000) // which takes the one place for a parked worker
	rows, err := r.engine.Run(t.Context(), request("SELECT n FROM t, range(200000)"))
	require.NoError(t, err)
	defer rows.Close()
	require.Equal(t, "1", r.query("SELECT 1"))
	require.Less(t, r.engine.spoolRoom.Load(), room, "the result is on disk")

	r.writers["t"].Close()
	require.NoError(t, r.tables["t"].Restart(r.writers["t"].Progress, 1, "another mask"))
	require.Error(t, rows.ctx.Err())
	require.Eventually(t, func() bool { return r.engine.spoolRoom.Load() == room }, time.Minute, time.Millisecond)
	for row, err := rows.Next(); !errors.Is(err, table.ErrErased); row, err = rows.Next() {
		require.NotNil(t, row, "the query ended with %v", err)
	}
}
