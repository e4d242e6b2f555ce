package registry

import (
	"context"
	"fmt"
	"slices"
	"time"
)

// Each node of a registry answers from its own copy of the schemas, which may lag. So "not found"
// is believed only after asking again. How long that goes on depends on how likely the id is to be
// new, because a wait holds up a table, and some topics are full of ids that no registry has.
const (
	defaultMaxLag = 15 * time.Second
	// A record that is older than this was most likely not written within the lag. Its timestamp is
	// its producer's word, though, so a likely id still gets a part of the wait.
	youngAge       = time.Minute
	oldRecordShare = 3
	// A registry hands out its ids in order, so a new one is within this of the highest seen.
	likelyDistance = 32

	// In each period a subject may wait in vain so often, and so many of its unknown ids are asked
	// for again without a wait, in case a balancer has another node.
	lagPeriod       = 10 * time.Minute
	maxVainWaits    = 3
	maxAskedAgain   = 16
	immediateTries  = 3
	firstRetryPause = 50 * time.Millisecond
	maxRetryPause   = time.Second
)

// subjectHistory is what the lookups for one subject have shown.
type subjectHistory struct {
	// found is set once the subject has had a schema.
	found bool
	// waitedInVain is set once a wait has ended with no schema.
	waitedInVain bool

	// These are for the period that ends at periodEnd.
	periodEnd  time.Time
	vainWaits  []ID
	askedAgain []ID
}

// history returns that of a subject. There is one for each table's keys and one for its values.
// The caller holds r.mu.
func (r *Cache) history(subject string) *subjectHistory {
	h := r.subjects[subject]
	if h == nil {
		h = &subjectHistory{}
		r.subjects[subject] = h
	}
	if now := r.Now(); now.After(h.periodEnd) {
		h.periodEnd, h.vainWaits, h.askedAgain = now.Add(lagPeriod), nil, nil
	}
	return h
}

// patience returns for how long to ask for an unknown id, and at least how often.
func (r *Cache) patience(c *Cursor, id ID, timestampMillis int64) (wait time.Duration, tries int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.history(c.subject)
	if !id.IsUUID && id.Number <= 0 {
		return 0, 0
	}
	if len(h.askedAgain) < maxAskedAgain && !slices.Contains(h.askedAgain, id) {
		h.askedAgain, tries = append(h.askedAgain, id), immediateTries
	}
	// A record without a timestamp, or with one from the future, counts as young.
	young := timestampMillis <= 0 || r.Now().Add(-youngAge).UnixMilli() < timestampMillis
	likely := id.IsUUID || max(id.Number-r.highestID, r.highestID-id.Number) <= likelyDistance
	switch {
	case len(h.vainWaits) >= maxVainWaits || slices.Contains(h.vainWaits, id) || c.Guessing && h.waitedInVain:
		return 0, tries
	case likely && young:
		return r.maxLag, tries
	case likely:
		return r.maxLag / oldRecordShare, tries
	case young && len(h.vainWaits) == 0 && (h.found || !h.waitedInVain):
		return r.maxLag, tries
	default:
		return 0, tries
	}
}

// inDoubt reports whether the answer could be that of a node which has yet to learn of the id.
func (a *answer) inDoubt() bool { return IsUnknown(a.err) || a.schema != nil && a.schema.Strayed }

// askAgain returns the answer to believe in place of one that is in doubt.
func (r *Cache) askAgain(
	ctx context.Context, c *Cursor, id ID, timestampMillis int64, found *answer,
) (*answer, error) {
	// The cursor's records all existed at its first miss, so one wait serves them all.
	if c.firstMiss.IsZero() {
		c.firstMiss = r.Now()
	}
	wait, tries := r.patience(c, id, timestampMillis)
	deadline, waited := c.firstMiss.Add(wait), false
	for pause := firstRetryPause; found.inDoubt(); tries-- {
		if tries <= 0 {
			left := deadline.Sub(r.Now())
			if left <= 0 {
				break
			}
			if err := r.Sleep(ctx, min(pause, left)); err != nil {
				return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
			}
			pause, waited = min(2*pause, maxRetryPause), true
		}
		r.reconnect()
		var err error
		if found, err = r.load(ctx, c.name(id), found); err != nil {
			return nil, err
		}
	}
	if waited && found.inDoubt() {
		r.noteVainWait(c.subject, id)
	}
	return found, nil
}

func (r *Cache) noteVainWait(subject string, id ID) {
	r.mu.Lock()
	defer r.mu.Unlock()
	h := r.history(subject)
	h.waitedInVain = true
	if !slices.Contains(h.vainWaits, id) {
		h.vainWaits = append(h.vainWaits, id)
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
