package gateway

import (
	"crypto/sha512"
	"fmt"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/frazil-io/frazil/internal/config"
	"github.com/frazil-io/frazil/internal/runner"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/system/disk"
	"github.com/frazil-io/frazil/internal/system/memory"
)

// await returns the status of the first table once it passes the check.
func await(t *testing.T, s *runner.Set, check func(status.Table) bool) (found status.Table) {
	t.Helper()
	deadline := time.Now().Add(time.Minute)
	for ; ; time.Sleep(10 * time.Millisecond) {
		if found = s.Statuses()[0]; check(found) {
			return found
		}
		require.True(t, time.Now().Before(deadline), "gave up at %+v", found)
	}
}

// hangingDisk holds up the chunks of the big tables from the call of hang to that of release.
func hangingDisk() (files troubledDisk, hang, release func(), hung *atomic.Int32) {
	var hanging atomic.Bool
	hung, released := new(atomic.Int32), make(chan struct{})
	files.create = func() error {
		if hanging.Load() {
			hung.Add(1)
			<-released
		}
		return nil
	}
	release = func() {
		if hanging.Swap(false) {
			close(released)
		}
	}
	return files, func() { hanging.Store(true) }, release, hung
}

func mistyped(i int) (key, value []byte) { return fmt.Append(nil, i), []byte(`{"n": "x"}`) }

func TestABlockedTableShowsItsLag(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		record func(int) (key, value []byte)
		says   string
		unread int64
	}{
		"in a commit":                       {numbered, "waiting for the disk", 500},
		"in a commit, with nothing to read": {numbered, "waiting for the disk", 0},
		"in a rewrite":                      {mistyped, `turns field "n" from long into string`, 500},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := newBroker(t, "big")
			files, hang, release, hung := hangingDisk()
			s, stop := b.start(files, nil, func(c *config.Config) { c.MaxWait = config.Duration(time.Second) })
			defer stop()
			defer release()
			b.produce("big", 0, 10, numbered)
			await(t, s, func(s status.Table) bool { return s.Rows == 10 && !s.Stale })

			// No load is made, so nothing but the status itself can notice.
			hang()
			b.produce("big", 10, 11, c.record)
			await(t, s, func(status.Table) bool { return hung.Load() > 0 })
			b.produce("big", 11, 11+int(c.unread), numbered)
			blocked := await(t, s, func(s status.Table) bool { return s.Cause == status.Blocked && s.Lag >= c.unread })
			require.Equal(t, status.Waiting, blocked.State)
			require.True(t, blocked.Stale)
			require.Contains(t, blocked.Message, c.says)
			require.Greater(t, blocked.StaleSeconds, 1.0)

			release()
			well := await(t, s, func(s status.Table) bool { return s.Rows == 11+c.unread && s.StaleSeconds == 0 })
			require.Equal(t, status.Live, well.State)
			require.False(t, well.Stale)
			require.Zero(t, well.Lag)
		})
	}
}

// At the least memory_limit, four runs use up the budget for decoding.
func TestManyBlockedTablesStopNoOther(t *testing.T) {
	t.Parallel()
	topics := []string{"big0", "big1", "big2", "big3", "big4", "big5", "small"}
	b := newBroker(t, topics...)
	files, hang, release, hung := hangingDisk()
	s, stop := b.start(files, nil, func(c *config.Config) { c.MemoryLimit, c.MaxWait = memory.MinLimit, config.Duration(time.Minute) })
	defer stop()
	defer release()
	for _, topic := range topics {
		b.produce(topic, 0, 1, numbered)
		load(t, s, topic)
	}
	hang()
	for _, topic := range topics[:6] {
		b.produce(topic, 1, 2, mistyped)
	}
	await(t, s, func(status.Table) bool { return hung.Load() == 6 })
	b.produce("small", 1, 2, numbered)
	rows, stale := load(t, s, "small")
	require.Empty(t, stale)
	require.Equal(t, 2, rows)
}

// smallDisk says that it has so much room, and counts the chunks that are begun.
type smallDisk struct {
	disk.OS
	free, chunks atomic.Int64
	full         atomic.Bool
}

func (d *smallDisk) FreeBytes(string) (int64, error) { return d.free.Load(), nil }

func (d *smallDisk) Create(path string) (disk.WriteFile, error) {
	if strings.HasSuffix(path, ".parquet") {
		d.chunks.Add(1)
		if d.full.Load() {
			return nil, syscall.ENOSPC
		}
	}
	return d.OS.Create(path)
}

func TestARewriteWithNoRoomPausesBeforeItCopies(t *testing.T) {
	t.Parallel()
	b, files := newBroker(t, "t"), &smallDisk{}
	b.produce("t", 0, 1000, func(i int) (key, value []byte) { // large enough for chunks with files of their own
		return fmt.Append(nil, i), fmt.Appendf(nil, `{"n": %d, "noise": "%x"}`, i, sha512.Sum512(fmt.Append(nil, i)))
	})
	s, stop := b.start(files, nil)
	defer stop()
	load(t, s, "t")
	tableBytes, chunks := s.Statuses()[0].Bytes, files.chunks.Load()
	lacksRoom := func(s status.Table) bool { return strings.Contains(s.Message, "no room to rewrite") }

	files.free.Store(tableBytes * 4 / 10)
	b.produce("t", 1000, 1001, mistyped)
	paused := await(t, s, lacksRoom)
	require.Equal(t, status.DiskFull, paused.Cause)
	require.Regexp(t, `offset \d+ of partition \d turns field "n" from long into string.*on_type_conflict: reject`, paused.Message)
	require.Empty(t, paused.Warnings, "the column has not changed yet")
	require.Equal(t, chunks, files.chunks.Load())
	rows, stale := load(t, s, "t")
	require.Equal(t, 1000, rows)
	require.NotEmpty(t, stale)

	require.ErrorContains(t, s.Rebuild(t.Context(), "t", false), "no room to rebuild t")

	// A copy that fills the disk against the estimate is not tried again with the same room.
	files.full.Store(true)
	files.free.Store(tableBytes * 10)
	await(t, s, func(s status.Table) bool { return files.chunks.Load() > chunks })
	await(t, s, func(s status.Table) bool { return lacksRoom(s) && s.Message != paused.Message })
	require.Equal(t, chunks+1, files.chunks.Load())

	files.full.Store(false)
	files.free.Store(tableBytes * 20)
	done := await(t, s, func(s status.Table) bool { return s.State == status.Live && s.Rows == 1001 })
	require.Contains(t, done.Warnings[0], `field "n" turned from long into text`)
}
