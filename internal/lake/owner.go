package lake

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/frazil-io/frazil/internal/table"
)

var (
	// ErrTaken means that the lake's table is not this data directory's to write.
	ErrTaken = errors.New("another gateway writes the table in the lake")
	// ErrForeign means that something other than Frazil committed to a cold table.
	ErrForeign = errors.New("another writer has committed to the cold table")
)

// Format is how a cold table hides superseded rows.
type Format string

// The formats.
const (
	V2        Format = "v2"
	V3        Format = "v3"
	Compacted Format = "compacted" // v2 with no delete files
)

// Settings are those of one table.
type Settings struct {
	Namespaces []table.Namespace
	Format     Format
	// History is how long a cold snapshot stays after it stops being current.
	History time.Duration
	// Erases is set if rows that upkeep drops must leave the lake too, even when nothing else changes.
	Erases bool
}

// Owner writes one table to the lake, for as long as no other claims it.
// Its methods take turns.
type Owner struct {
	lake     *Lake
	name     string
	settings Settings
	writer   string
	status   atomic.Pointer[RollStatus]

	busy chan struct{} // a lock, which guards the rest
	last *state        // the latest that is known to be this owner's, or nil
	// held has the size of each of the table's files in the lake. It is nil
	// until they are listed, and after any error.
	held map[string]int64
	// published is set once the last state's metadata is known to be in place.
	published bool
	// keepUntil puts off expiry, because readers saw an old snapshot for longer than the state says.
	keepUntil time.Time
}

// RollStatus is how the lake stands with a table.
type RollStatus struct {
	// Header is that of the last roll, at RolledAt, or nil.
	Header   *table.Header
	RolledAt time.Time
	// CaughtUpAt is the last time at which the lake is known to have had all of the table.
	CaughtUpAt time.Time
	// Err is the outcome of the last step. If it is set, none has passed since FailingSince.
	Err          error
	FailingSince time.Time
}

// Owner returns the owner of a table. It sends no request.
func (l *Lake) Owner(name string, s Settings) *Owner {
	o := &Owner{lake: l, name: name, settings: s, writer: rand.Text(), busy: make(chan struct{}, 1)}
	o.status.Store(&RollStatus{CaughtUpAt: l.Now()})
	return o
}

// RollStatus never waits.
func (o *Owner) RollStatus() RollStatus { return *o.status.Load() }

// do runs a step in its turn, and again if it met a state that it did not know.
func (o *Owner) do(ctx context.Context, step func() error) (err error) {
	select {
	case o.busy <- struct{}{}:
		defer func() { <-o.busy }()
	case <-ctx.Done():
		return ctx.Err()
	}
	const attempts = 3
	for range attempts {
		if err = step(); err != nil {
			o.held = nil
		}
		if !errors.Is(err, errRaced) {
			break
		}
	}
	standing := o.RollStatus()
	if standing.Err == nil {
		standing.FailingSince = o.lake.Now()
	}
	if standing.Err = err; o.last != nil {
		if standing.Header == nil {
			standing.CaughtUpAt = time.UnixMilli(o.last.Millis)
		}
		standing.Header, standing.RolledAt = o.last.Header, time.UnixMilli(o.last.Millis)
	}
	o.status.Store(&standing)
	return err
}

// Check finds whether the table is this owner's, and lets the cache evict the
// chunks that the lake has. It writes nothing.
func (o *Owner) Check(ctx context.Context, t *table.Table) error {
	return o.do(ctx, func() error {
		if err := o.sync(ctx, t); err != nil {
			return err
		}
		err := o.list(ctx, t)
		o.noteCopies(t)
		return err
	})
}

// sync reads the latest state, which must be one that t may follow.
func (o *Owner) sync(ctx context.Context, t *table.Table) error {
	s, err := o.lake.latest(ctx, o.name, o.last)
	if err != nil || s == nil {
		return err
	}
	if why := o.objection(s, t); why != "" {
		t.KeepLocal()
		return fmt.Errorf("%w: %s. To take the lake's over, stop the other, remove tables/%s from this data directory, and restart",
			ErrTaken, why, o.name)
	}
	if s != o.last {
		o.last, o.held, o.published = s, nil, false
	}
	return nil
}

// objection says why t cannot be the table that s came from, or is empty.
func (o *Owner) objection(s *state, t *table.Table) string {
	head := t.Head()
	switch epoch := table.Epoch(head.ID); {
	case s.UUID != t.UUID():
		return "it holds another table of this name"
	case s.Epoch > epoch:
		return fmt.Sprintf("it is at epoch %d, and this one at %d", s.Epoch, epoch)
	case s == o.last || s.Writer == o.writer || table.Epoch(s.Header.ID) != epoch && s.Epoch == epoch:
		return ""
	}
	// A copy of the data directory has the same epoch, and other commits.
	switch own, err := t.AtOrAfter(s.Header.ID); {
	case err == nil && own.ID == s.Header.ID && own.Millis == s.Header.Millis:
	case err == nil && own.ID > s.Header.ID && o.last == nil: // it has expired here
	default:
		return fmt.Sprintf("its snapshot %d is not one of this data directory's", s.Header.ID)
	}
	return ""
}

// Restore claims the lake's table, and returns it for table.Store.Restore.
// Its error is table.ErrNoTable if the lake has none.
//
// entitled is asked between reading the state and writing the next, and is told
// what the lake's table has read. So of two who were each entitled in turn, the
// earlier cannot claim after the later.
func (o *Owner) Restore(
	ctx context.Context, topic string, entitled func(context.Context, table.Progress) error,
) (exported []byte, epoch uint64, err error) {
	err = o.do(ctx, func() error {
		s, err := o.lake.latest(ctx, o.name, nil)
		switch {
		case err != nil || s == nil:
			return err
		case s.Header.Progress.Source != topic:
			return fmt.Errorf("%w: it is of topic %s. Give this one another name", ErrTaken, s.Header.Progress.Source)
		}
		if err = entitled(ctx, s.Header.Progress); err == nil {
			err = o.claim(ctx, s, s.Epoch+1)
		}
		if err == nil {
			exported, epoch = o.last.Table, o.last.Epoch
		}
		return err
	})
	if err == nil && exported == nil {
		err = table.ErrNoTable
	}
	return exported, epoch, err
}

// NextEpoch claims an epoch for t to start over in.
func (o *Owner) NextEpoch(ctx context.Context, t *table.Table) (epoch uint64, err error) {
	err = o.do(ctx, func() error {
		epoch = table.Epoch(t.Head().ID) + 1
		if s, err := o.lake.latest(ctx, o.name, o.last); err != nil || s == nil {
			return err
		} else if s.Writer == o.writer && s.Epoch == epoch {
			return nil // an earlier call claimed it
		}
		if err := o.sync(ctx, t); err != nil {
			return err
		}
		return o.claim(ctx, o.last, epoch)
	})
	return epoch, err
}

func (o *Owner) claim(ctx context.Context, after *state, epoch uint64) error {
	if epoch > table.MaxEpoch {
		return fmt.Errorf("the table has been restored or rebuilt %d times, which is the limit: give its topic a new table name", table.MaxEpoch)
	}
	next := *after
	next.Epoch = epoch
	_, err := o.write(ctx, &next)
	o.held = nil
	return err
}

// write makes next, a changed copy of a state, the one after it.
func (o *Owner) write(ctx context.Context, next *state) (needless []string, err error) {
	if !o.lake.met.Load() {
		_, err = o.lake.Identify(ctx)
	}
	if err == nil && next.number == 0 {
		err = o.lake.Bucket.Put(ctx, nameKey(o.name), strings.NewReader(next.Header.Progress.Source))
	}
	if err != nil {
		return nil, err
	}
	next.number, next.Format, next.Writer = next.number+1, FormatVersion, o.writer
	if needless, err = o.lake.write(ctx, o.name, next); err == nil {
		o.last, o.published = next, false
	}
	return needless, err
}
