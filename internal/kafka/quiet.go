package kafka

import "time"

// A partition that has had no records for a while is parked: it is left out of every fetch. With
// thousands of quiet topics, they would otherwise be nearly all of each request and each answer.
//
// A partition stays parked only while its leader's lists of offsets keep showing that it has nothing
// new. Every read asks for such a list before it waits, so parking cannot make a read miss a record.
const (
	// parkAfter is how long a partition must have had no records.
	parkAfter = 10 * time.Second
	// listedFor is how long a list of offsets counts as recent. If no other follows, the
	// partition is fetched again, so that whatever has gone wrong fails its stream.
	listedFor = 5 * time.Second
)

// recordLeaderEnds tells the topics' streams how far their leaders are. That
// shows a replica that lags, and a parked partition that has new records.
func (c *Client) recordLeaderEnds(topics []Topic, listings []listing) {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	for i, t := range topics {
		for _, s := range c.streams[t.Name] {
			isListed := listings[i].err == nil && s.topic.Equal(t)
			for number, p := range s.partitions {
				switch {
				case p == nil || p.fetcher == nil:
				case isListed:
					p.recordLeaderEnd(listings[i].offsets[number], now)
				default: // its leader may have changed, which a fetch finds out
					p.listedAtEndAt = time.Time{}
					p.unpark()
				}
			}
		}
	}
}

func (p *partition) recordLeaderEnd(end int64, now time.Time) {
	p.leaderEnd = max(p.leaderEnd, end)
	if end == p.next {
		p.listedAtEndAt = now
		return
	}
	p.listedAtEndAt = time.Time{}
	p.unpark()
	if p.lane == nil {
		signal(p.fetcher.wake)
	}
}

// isQuiet reports whether a partition that has been read to its end may be parked.
func (p *partition) isQuiet(now time.Time) bool {
	isAtEnd := p.next >= max(p.stableEnd, p.leaderEnd)
	return isAtEnd && now.Sub(p.activeAt) >= parkAfter && now.Sub(p.listedAtEndAt) < listedFor
}

func (p *partition) park() {
	delete(p.fetcher.partitions, p)
	p.fetcher.parked[p] = struct{}{}
}

// unpark does nothing to a partition that is not parked.
func (p *partition) unpark() {
	if _, isParked := p.fetcher.parked[p]; !isParked {
		return
	}
	delete(p.fetcher.parked, p)
	p.fetcher.partitions[p] = struct{}{}
	p.atEndAt = time.Now() // whatever it has now arrived since the last list of offsets
	signal(p.fetcher.wake)
}

// unparkUnlisted unparks the partitions that are in no recent list of offsets.
func (f *fetcher) unparkUnlisted(now time.Time) {
	for p := range f.parked {
		if !p.isQuiet(now) {
			p.unpark()
		}
	}
}
