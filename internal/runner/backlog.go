package runner

import (
	"slices"
	"time"

	"github.com/frazil-io/frazil/internal/feed"
	"github.com/frazil-io/frazil/internal/table"
)

// backlog is how far a table is behind its source, in offsets and in time. The feed
// says what it has accepted. Where the source ends is also polled, so the figures
// stay true while the feed is stuck.
type backlog struct {
	// accepted is the next offset of each partition, and ends the ends as last seen.
	accepted, ends []int64
	// caughtUpAt is the last time at which the source is known to have had nothing past accepted.
	caughtUpAt time.Time
	// unreached are the sightings that accepted has yet to reach, oldest first.
	unreached []sighting
	// lastAsked is when the question was put that gave ends.
	lastAsked time.Time
}

// sighting says that a source ended no later than ends at the time last. From
// the time first, it had records that were not accepted.
type sighting struct {
	first, last time.Time
	ends        []int64
}

// maxSightings bounds the memory of a table that stays behind. Neighbours are then
// merged, which can only make the table seem further behind than it is.
const maxSightings = 64

// recordEnds records where the source ended, by a question that was sent at the time asked.
func (b *backlog) recordEnds(asked time.Time, ends []int64) {
	if asked.Before(b.lastAsked) {
		return
	}
	b.lastAsked, b.ends = asked, slices.Clone(ends)
	// A log can shrink, and what it has lost will never be reached.
	for _, s := range b.unreached {
		for p := range s.ends {
			if p < len(ends) {
				s.ends[p] = min(s.ends[p], ends[p])
			} else {
				s.ends[p] = 0
			}
		}
	}
	if n := len(b.unreached); n > 0 && slices.Equal(b.unreached[n-1].ends, ends) {
		b.unreached[n-1].last = asked
		return
	}
	if len(b.unreached) == maxSightings {
		b.mergeClosest()
	}
	b.unreached = append(b.unreached, sighting{asked, asked, slices.Clone(ends)})
}

// mergeClosest joins the two neighbouring sightings that span the least time. If it
// always took the oldest, a table that stays equally far behind would never reach that one.
func (b *backlog) mergeClosest() {
	span := func(i int) time.Duration { return b.unreached[i+1].last.Sub(b.unreached[i].first) }
	closest := 0
	for i := range len(b.unreached) - 1 {
		if span(i) < span(closest) {
			closest = i
		}
	}
	b.unreached[closest+1].first = b.unreached[closest].first
	b.unreached = slices.Delete(b.unreached, closest, closest+1)
}

// recordFetchedEnd records a partition's end as a fetch gave it. A replica's may be an old one.
func (b *backlog) recordFetchedEnd(partition int, end int64) {
	if partition < len(b.ends) {
		b.ends[partition] = max(b.ends[partition], end)
	}
}

// dropReached drops the sightings that accepted has reached. The caller must know
// that the table agrees with its source, or the offsets mean nothing.
func (b *backlog) dropReached() {
	for len(b.unreached) > 0 && feed.Reaches(b.accepted, b.unreached[0].ends) {
		if last := b.unreached[0].last; last.After(b.caughtUpAt) {
			b.caughtUpAt = last
		}
		b.unreached = slices.Delete(b.unreached, 0, 1)
	}
}

// lag counts the offsets that are known to be unread.
func (b *backlog) lag() int64 { return b.lagOf(b.accepted) }

// lagOf counts the offsets that are known to lie past the given ones.
func (b *backlog) lagOf(offsets []int64) int64 { return countBetween(offsets, b.ends) }

// countBetween counts the offsets that lie past from and before to, in all partitions.
func countBetween(from, to []int64) (count int64) {
	for partition, end := range to {
		var start int64
		if partition < len(from) {
			start = from[partition]
		}
		if table.Epoch(uint64(end)) > table.Epoch(uint64(max(start, 0))) {
			start = end - 1 // a view's offsets are snapshot ids, which leap when an input starts an epoch
		}
		count += max(end-start, 0)
	}
	return count
}

// oldestUnread returns for how long a record is known to have been waiting, or zero.
func (b *backlog) oldestUnread(now time.Time) time.Duration {
	if len(b.unreached) == 0 {
		return 0
	}
	return now.Sub(b.unreached[0].first)
}
