package registry

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Each node of a registry answers from its own copy of the schemas, which may lag. So "not found" is trusted only
// after asking again. How long that goes on depends on how likely the id is to be new, because a wait holds up a
// table, and some topics are full of ids that no registry has.
const (
	defaultMaxLag = 15 * time.Second
	// A record that is older than this was most likely not written within the lag. The producer sets the timestamp,
	// though, so a likely id still gets a part of the wait.
	recentAge      = time.Minute
	oldRecordShare = 3
	// A registry hands out its ids in order, so a new one is within this of the highest seen.
	likelyDistance = 32

	// In each lagPeriod a subject may have maxFailedWaits waits that end without a schema. Up to maxAskedAgain of
	// its unknown ids are asked for again without a wait, in case a load balancer picks another node.
	lagPeriod       = 10 * time.Minute
	maxFailedWaits  = 3
	maxAskedAgain   = 16
	immediateTries  = 3
	firstRetryPause = 50 * time.Millisecond
	maxRetryPause   = time.Second
)

// subjectHistory is what the lookups for one subject have shown.
type subjectHistory struct {
	// found is set once the subject has had a schema.
	found bool
	// hasFailedWait is set once a wait has ended with no schema.
	hasFailedWait bool

	// These are for the period that ends at periodEnd.
	periodEnd   time.Time
	failedWaits []ID
	askedAgain  []ID
}

// history returns the history of a subject. There is one for each table's keys and one for its values. The caller
// holds r.mu.
func (r *Cache) history(subject string) *subjectHistory {
	h := r.subjects[subject]
	if h == nil {
		h = &subjectHistory{}
		r.subjects[subject] = h
	}
	if now := r.Now(); now.After(h.periodEnd) {
		h.periodEnd, h.failedWaits, h.askedAgain = now.Add(lagPeriod), nil, nil
	}
	return h
}

// retryBudget returns for how long to ask for an unknown id, and at least how often.
func (r *Cache) retryBudget(c *Cursor, id ID, timestampMillis int64) (wait time.Duration, tries int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.history(c.subject)
	if !id.IsUUID && id.Number <= 0 {
		return 0, 0
	}
	if len(h.askedAgain) < maxAskedAgain && !slices.Contains(h.askedAgain, id) {
		h.askedAgain = append(h.askedAgain, id)
		tries = immediateTries
	}
	// A record without a timestamp, or with one from the future, counts as recent.
	recent := timestampMillis <= 0 || r.Now().Add(-recentAge).UnixMilli() < timestampMillis
	likely := id.IsUUID || max(id.Number-r.highestID, r.highestID-id.Number) <= likelyDistance
	switch {
	case len(h.failedWaits) >= maxFailedWaits || slices.Contains(h.failedWaits, id) || c.Guessing && h.hasFailedWait:
		return 0, tries
	case likely && recent:
		return r.maxLag, tries
	case likely:
		return r.maxLag / oldRecordShare, tries
	case recent && len(h.failedWaits) == 0 && (h.found || !h.hasFailedWait):
		return r.maxLag, tries
	default:
		return 0, tries
	}
}

// mayBeStale reports whether the answer could come from a node that has yet to learn of the id.
func (a *answer) mayBeStale() bool { return IsUnknown(a.err) || a.schema != nil && a.schema.Strayed }

// askAgain asks until the answer is no longer one that may be stale, or the retry budget is used up.
func (r *Cache) askAgain(
	ctx context.Context, c *Cursor, id ID, timestampMillis int64, found *answer,
) (*answer, error) {
	// The cursor's records all existed at its first miss, so one wait serves them all.
	if c.firstMiss.IsZero() {
		c.firstMiss = r.Now()
	}
	wait, tries := r.retryBudget(c, id, timestampMillis)
	deadline, waited := c.firstMiss.Add(wait), false
	pause := firstRetryPause
	for ; found.mayBeStale(); tries-- {
		if tries <= 0 {
			left := deadline.Sub(r.Now())
			if left <= 0 {
				break
			}
			if err := r.Sleep(ctx, min(pause, left)); err != nil {
				return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
			}
			pause = min(2*pause, maxRetryPause)
			waited = true
		}
		r.reconnect()
		var err error
		if found, err = r.load(ctx, c.name(id), found); err != nil {
			return nil, err
		}
	}
	if waited && found.mayBeStale() {
		r.recordFailedWait(c.subject, id)
	}
	return found, nil
}

func (r *Cache) recordFailedWait(subject string, id ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.history(subject)
	h.hasFailedWait = true
	if !slices.Contains(h.failedWaits, id) {
		h.failedWaits = append(h.failedWaits, id)
	}
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
