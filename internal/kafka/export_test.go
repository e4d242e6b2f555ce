package kafka

import (
	"maps"
	"slices"
	"time"
)

const MaxReplicaSilence = maxReplicaSilence

// HeldBytes returns the size of the batches that wait in the streams' queues.
func (c *Client) HeldBytes() (bytes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, streams := range c.streams {
		for _, s := range streams {
			for _, p := range s.queue {
				bytes += p.bytes
			}
		}
	}
	return bytes
}

// BudgetIsFree reports whether all that was taken from the fetch budget has been given back.
func (c *Client) BudgetIsFree() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.budget.used == 0 && c.budget.large == 0 && c.budget.openBatches == 0
}

// PassTime makes all that has happened to the partitions look so much longer ago.
func (c *Client) PassTime(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.fetchers {
		for _, p := range slices.AppendSeq(slices.Collect(maps.Keys(f.partitions)), maps.Keys(f.parked)) {
			for _, at := range []*time.Time{
				&p.stuckSince, &p.checkedAt, &p.redirectedAt, &p.replicaFailedAt, &p.activeAt, &p.listedAtEndAt,
			} {
				if !at.IsZero() {
					*at = at.Add(-d)
				}
			}
		}
	}
}

// EvictAll treats every stream as if its owner were stuck, and others needed its memory.
func (c *Client) EvictAll() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, streams := range c.streams {
		for _, s := range streams {
			s.evictIfStalled(s.waitingSince.Add(stalledAfter))
		}
	}
}

// NeverEvict lets the streams that are open keep their queues for as long as they are not read.
func (c *Client) NeverEvict() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, streams := range c.streams {
		for _, s := range streams {
			s.stallTimeout = time.Hour
		}
	}
}

// BacklogFetches counts the fetches of backlog that are under way.
func (c *Client) BacklogFetches() (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.fetchers {
		count += f.backlogFetches
	}
	return count
}

// Parked counts the partitions that are left out of every fetch because they are quiet.
func (c *Client) Parked() (count int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.fetchers {
		count += len(f.parked)
	}
	return count
}
