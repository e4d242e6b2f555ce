package kafka

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"
)

const (
	// The tail's fetch is for all tables, so no partition may fill it.
	maxTailBytes          = 4 << 20
	maxTailPartitionBytes = 1 << 20
	// A partition that joins the tail waits for the fetch that is under way. So that fetch
	// waits only briefly for records while any partition but a parked one is left out of it.
	quietWait = 250 * time.Millisecond
	busyWait  = 10 * time.Millisecond
	// A request of many partitions costs too much to be sent that often.
	busyWaitPerPartition = 50 * time.Microsecond
	// backlogWait is the time that a broker gets to read records that it is known to have.
	backlogWait = 500 * time.Millisecond

	// maxBacklogLanes is how many fetches of backlog a broker is sent at once.
	maxBacklogLanes = 6
	// closeIdleAfter is how long a fetcher keeps its connections with no partition to read.
	closeIdleAfter = 30 * time.Second
)

// route is a broker's address, and the client's rack if fetches tell the broker that.
type route struct{ address, rack string }

// fetcher decides what to fetch from one broker, for all streams. The client's lock guards it.
//
// Partitions that have been read to their ends share one fetch, the tail, which
// waits for new records. Any other may need a slow read from tiered storage, which
// holds back the whole answer. Those are fetched as backlog: one stream at a time,
// on other connections.
//
// It sends its own fetch requests because the barrier needs the position after
// each, which the library's consumer keeps to itself.
type fetcher struct {
	route
	client     *Client
	wake       chan struct{}
	partitions map[*partition]struct{}
	// parked has the quiet partitions, which are not among the others: see quiet.go.
	parked map[*partition]struct{}

	idleLanes      []*lane
	inFlight       map[*lane]assignment
	tailInFlight   bool
	backlogFetches int
	usedAt         time.Time
}

// assignment is what a lane is busy with.
type assignment struct {
	partitions []*partition
	cancel     context.CancelFunc
}

// fetcher returns the route's fetcher, and starts it on first use.
func (c *Client) fetcher(r route) *fetcher {
	f := c.fetchers[r]
	if f == nil {
		f = &fetcher{
			route: r, client: c, wake: make(chan struct{}, 1), usedAt: time.Now(),
			partitions: map[*partition]struct{}{}, parked: map[*partition]struct{}{}, inFlight: map[*lane]assignment{},
		}
		c.fetchers[r] = f
		if c.ctx.Err() == nil {
			c.running.Go(f.run)
		}
	}
	return f
}

func (c *Client) wakeFetchers() {
	for _, f := range c.fetchers {
		signal(f.wake)
	}
}

func (f *fetcher) run() {
	for f.dispatch(time.Now()) {
		select {
		case <-f.wake:
		case <-f.client.ctx.Done():
			return
		}
	}
	f.closeLanes()
}

func (f *fetcher) closeLanes() {
	for _, l := range f.idleLanes {
		l.close()
	}
}

// dispatch starts the fetches that are due. It reports false once the fetcher is no longer needed.
func (f *fetcher) dispatch(now time.Time) bool {
	f.client.mu.Lock()
	defer f.client.mu.Unlock()
	if len(f.partitions) > 0 || len(f.parked) > 0 || len(f.inFlight) > 0 {
		f.usedAt = now
	} else if now.Sub(f.usedAt) >= closeIdleAfter {
		delete(f.client.fetchers, f.route)
		return false
	}

	f.leaveIfSilent(now)
	f.evictHeldStreams()

	// A broker fills its answer in the order of the request. A map's order varies, so each gets its turn at the front.
	var tail []*partition
	backlog := map[*Stream][]*partition{}
	for p := range f.partitions {
		p.reroute(now)
		switch {
		case p.lane != nil || p.fetcher != f || !p.stream.hasRoom():
		case p.atTail(now) && p.isQuiet(now):
			p.park()
		case f.tailInFlight && p.position() < p.leaderEnd: // a read may be waiting, and the tail may take long
			backlog[p.stream] = append(backlog[p.stream], p)
		case !p.atTail(now):
			backlog[p.stream] = append(backlog[p.stream], p)
		case !f.tailInFlight:
			tail = append(tail, p)
		}
	}
	if len(tail) > 0 {
		f.startTail(tail)
	}
	longestWaitFirst := func(a, b *Stream) int { return a.askedAt.Compare(b.askedAt) }
	for _, s := range slices.SortedFunc(maps.Keys(backlog), longestWaitFirst) {
		f.startBacklog(s, backlog[s], now)
	}
	return true
}

// leaveIfSilent sends the partitions that read this broker as a replica back to their
// leaders, if it takes too long to answer. It then ends the fetches that nothing
// waits for, which would count against their streams until they timed out.
func (f *fetcher) leaveIfSilent(now time.Time) {
	for l, assigned := range f.inFlight {
		if !l.isOverdue(now) {
			continue
		}
		for p := range f.partitions {
			if p.onReplica() {
				p.fail(errors.New("the replica does not answer"), now)
			}
		}
		if !slices.ContainsFunc(assigned.partitions, func(p *partition) bool { return p.lane == l }) {
			assigned.cancel()
		}
	}
}

func (f *fetcher) startTail(partitions []*partition) {
	// A request can name a partition once, so two streams of a topic take turns.
	streams := make(map[string]*Stream, len(partitions))
	partitions = slices.DeleteFunc(partitions, func(p *partition) bool {
		name := p.stream.topic.Name
		first, listed := streams[name]
		if !listed {
			streams[name] = p.stream
		}
		return listed && first != p.stream
	})
	limits := fetchLimits{
		wait: quietWait, bytes: maxTailBytes,
		partitionBytes: min(maxTailPartitionBytes, f.client.budget.fetchBytes()/4),
	}
	if len(partitions) < len(f.partitions) {
		limits.wait = min(max(busyWait, time.Duration(len(partitions))*busyWaitPerPartition), quietWait)
	}
	f.tailInFlight = true
	f.start(partitions, newRecords, newFetch(f.rack, partitions, limits).run, func() { f.tailInFlight = false })
}

// startBacklog starts a fetch of some of the stream's partitions, if there is room for one.
func (f *fetcher) startBacklog(s *Stream, partitions []*partition, now time.Time) {
	lanes := maxBacklogLanes
	if s.backlogFetches > 0 { // half are kept for streams that have none
		lanes /= 2
	}
	if f.backlogFetches >= lanes || !s.hasRoomForBacklog() {
		return
	}

	var work func(context.Context, *lane)
	if at := slices.IndexFunc(partitions, func(p *partition) bool { return p.needsGapCheck(now) }); at >= 0 {
		partitions = partitions[at : at+1]
		work = newGapCheck(partitions[0], f.rack).run
	} else {
		var limits fetchLimits
		partitions, limits = s.planBacklog(partitions)
		work = newFetch(f.rack, partitions, limits).run
	}

	priority := readAhead
	if s.queuedBytes == 0 && s.backlogFetches == 0 {
		priority = starved
	}
	f.backlogFetches++
	s.backlogFetches++
	s.askedAt = now
	signal(f.wake) // the stream's other partitions may go in a second fetch
	f.start(partitions, priority, work, func() {
		f.backlogFetches--
		s.backlogFetches--
		f.client.wakeFetchers() // the stream may have backlog at other brokers
	})
}

// planBacklog chooses the partitions for one fetch, and divides the fetch's size among them.
func (s *Stream) planBacklog(candidates []*partition) ([]*partition, fetchLimits) {
	bytes := s.client.budget.fetchBytes()
	if s.pace == Trickle {
		bytes /= trickleShare
	}
	// The partitions' limits bound the answer. Its own is for brokers that send a whole batch of each.
	limits := fetchLimits{bytes: bytes + maxTailBytes}

	// A partition that has not been fetched lately may be at its end, and must not wait there.
	chosen := slices.DeleteFunc(slices.Clone(candidates), (*partition).isBehind)
	if len(chosen) == 0 {
		// Kafka reads only one partition of a request from tiered storage. So a partition shares
		// a fetch only if its whole backlog fits its share, and half are left for a second fetch.
		var largest int64
		for _, p := range candidates[:(len(candidates)+1)/2] {
			largest = max(largest, min(p.stableEnd-p.next, int64(bytes))*s.bytesPerOffset)
			if len(chosen) > 0 && (largest == 0 || largest > int64(bytes/(len(chosen)+1))) {
				break
			}
			chosen = append(chosen, p)
		}
		limits.wait = backlogWait
	}
	limits.partitionBytes = max(bytes/len(chosen), 1)
	if s.firstBatchOnly {
		limits.partitionBytes = 1
	}
	return chosen, limits
}

// start does work on a lane of its own, and then calls done under the client's lock.
func (f *fetcher) start(partitions []*partition, priority priority, work func(context.Context, *lane), done func()) {
	var l *lane
	if last := len(f.idleLanes) - 1; last >= 0 {
		l, f.idleLanes = f.idleLanes[last], f.idleLanes[:last]
	} else {
		l = f.client.newLane(f.address)
	}
	ctx, cancel := context.WithCancel(f.client.ctx)
	l.priority = priority
	f.inFlight[l] = assignment{partitions, cancel}
	for _, p := range partitions {
		p.lane = l
	}
	f.client.running.Go(func() {
		work(ctx, l)
		cancel()
		f.client.mu.Lock()
		defer f.client.mu.Unlock()
		for _, p := range partitions {
			if p.lane == l { // or it has moved to another broker, or gone back
				p.lane = nil
			}
		}
		delete(f.inFlight, l)
		f.idleLanes = append(f.idleLanes, l)
		done()
		signal(f.wake)
	})
}
