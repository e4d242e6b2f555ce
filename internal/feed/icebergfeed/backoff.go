package icebergfeed

import (
	"errors"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/status"
	"github.com/frazil-io/frazil/internal/table"
)

const longestBackoff = time.Minute

// backoff spaces out the attempts of an import that keeps failing. A paused table is tried every few seconds,
// and each attempt reads all the other table's manifests, which its store charges for.
type backoff struct {
	fault *feed.Fault
	// epoch is the table's at the time of the fault. A rebuild begins another.
	epoch        uint64
	since, until time.Time
}

// isRetrying reports whether the last attempt failed.
func (b *backoff) isRetrying() bool { return b.fault != nil }

// try calls attempt, or returns its last fault if it is too early for that.
func (b *backoff) try(t feed.Table, attempt func() error) error {
	if table.Epoch(t.Head().ID) != b.epoch {
		*b = backoff{}
	}
	if b.isRetrying() && time.Now().Before(b.until) {
		return b.fault
	}
	before := t.Head().ID
	err := attempt()
	fault, isFault := errors.AsType[*feed.Fault](err)
	if !isFault || fault.Cause == status.Kafka { // Kafka is asked first, so its outages cost the store nothing.
		*b = backoff{}
		return err
	}
	now := time.Now()
	if b.fault == nil || t.Head().ID != before {
		b.since = now
	}
	b.fault, b.epoch = fault, table.Epoch(t.Head().ID)
	b.until = now.Add(min(now.Sub(b.since)/4, longestBackoff))
	return err
}
