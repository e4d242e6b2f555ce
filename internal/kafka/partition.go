package kafka

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const (
	// tailFor is how long after a partition was read to its end its next records still count as recent.
	tailFor = 5 * time.Second

	// replicaRecheckAfter is how long a replica is read before the leader is asked again which one to read.
	replicaRecheckAfter = time.Minute
	// maxReplicaLag is how long a replica may lack records that the leader is known to have.
	maxReplicaLag = time.Second
	// maxReplicaSilence is how long a replica may take to answer a fetch.
	maxReplicaSilence = 3 * time.Second
	// avoidReplicaFor is how long the leader is read after a replica has failed.
	avoidReplicaFor = 30 * time.Second
	// retryReplicaAfter replaces avoidReplicaFor for a leader that redirects even a fetch with no rack.
	retryReplicaAfter = time.Second

	// checkGapAfter is how long a leader may send nothing below its stable end before
	// that is looked into, and checkGapEvery is how often.
	checkGapAfter = time.Second
	checkGapEvery = 10 * time.Second
	// maxStuck is how long that may last before the stream fails, so that the table's status shows it.
	maxStuck = 30 * time.Second
)

// partition is how far a stream has fetched one partition, and from where. The client's lock guards it.
type partition struct {
	stream *Stream
	number int32
	leader string // its address

	fetcher *fetcher // nil once it is no longer read
	lane    *lane    // the one that is fetching it, or nil
	next    int64    // the offset to fetch
	// stableEnd is from the last fetch, and leaderEnd from the leader's last list of offsets.
	stableEnd, leaderEnd int64
	// gapEnd is where a gap ends that the owner has been told to skip.
	gapEnd int64

	atEndAt    time.Time // when a fetch last reached the stable end
	stuckSince time.Time // since when fetches have come back empty before the end
	checkedAt  time.Time // when it was last checked for a gap

	activeAt      time.Time // when it last had records, or was opened
	listedAtEndAt time.Time // when the leader last listed next as its end, or zero if it has since listed another

	redirectedAt    time.Time
	replicaFailedAt time.Time
	replicaErr      error
}

func (p *partition) moveTo(r route) {
	p.leaveFetcher()
	p.fetcher = p.stream.client.fetcher(r)
	p.fetcher.partitions[p] = struct{}{}
	signal(p.fetcher.wake)
}

func (p *partition) leaveFetcher() {
	if p.fetcher != nil {
		delete(p.fetcher.partitions, p)
		delete(p.fetcher.parked, p)
		p.fetcher, p.lane = nil, nil
	}
}

// awaits reports whether the partition still wants the answer that the lane is fetching.
func (p *partition) awaits(l *lane) bool { return p.lane == l && !p.stream.evicted }

func (p *partition) onReplica() bool { return p.fetcher.address != p.leader }

func (p *partition) position() int64 { return max(p.next, p.gapEnd) }

func (p *partition) isBehind() bool { return p.position() < p.stableEnd }

// atTail reports whether the partition's next records are recent, and so on the broker's own disk.
func (p *partition) atTail(now time.Time) bool { return now.Sub(p.atEndAt) < tailFor }

func (p *partition) stuckFor(now time.Time) time.Duration {
	if p.stuckSince.IsZero() {
		return 0
	}
	return now.Sub(p.stuckSince)
}

func (p *partition) needsGapCheck(now time.Time) bool {
	return !p.onReplica() && p.isBehind() && p.stuckFor(now) >= checkGapAfter && now.Sub(p.checkedAt) >= checkGapEvery
}

// rewind goes back to an offset whose batch was dropped unread.
func (p *partition) rewind(offset int64) {
	p.next = offset
	p.gapEnd = 0
	p.stuckSince = time.Time{}
	p.lane = nil // a fetch that is under way is for a later offset
	if p.fetcher == nil && !p.stream.ended() {
		p.moveTo(route{p.leader, p.stream.client.rack})
	} else if p.fetcher != nil {
		p.unpark()
	}
	p.atEndAt = time.Time{}
}

// reroute goes back to the leader after replicaRecheckAfter, and sends the
// rack again when it is time to retry a replica that failed.
func (p *partition) reroute(now time.Time) {
	usual := route{p.leader, p.stream.client.rack}
	switch {
	case p.fetcher.route == usual, p.lane != nil:
	case p.onReplica() && now.Sub(p.redirectedAt) >= replicaRecheckAfter,
		!p.onReplica() && now.Sub(p.replicaFailedAt) >= avoidReplicaFor:
		p.moveTo(usual)
	}
}

// fail handles a fetch that went wrong. What a replica says is never final: the leader is asked.
func (p *partition) fail(err error, now time.Time) {
	topic := p.stream.topic.Name
	err = fmt.Errorf("fetch topic %s from %s: %w", topic, p.fetcher.address, explainDenied("Read", topic, err))
	if p.onReplica() {
		p.avoidReplica(err, now)
	} else {
		p.stream.fail(err)
	}
}

// avoidReplica goes back to the leader, and names no rack, so that the leader serves the fetch itself.
func (p *partition) avoidReplica(why error, now time.Time) {
	p.replicaErr, p.replicaFailedAt = why, now
	p.moveTo(route{address: p.leader})
}

// answerSummary is what a partition needs to know of the whole answer that it is part of.
type answerSummary struct {
	bytes int // of all its batches
	// throttled is set if a quota may have kept the broker from sending any.
	throttled bool
}

// take handles the broker's answer for the partition. It reports whether that changed anything.
func (p *partition) take(answer kmsg.FetchResponseTopicPartition, whole answerSummary, now time.Time) bool {
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		p.fail(fmt.Errorf("partition %d: %w", p.number, err), now)
		return true
	}
	wasAtTail := p.atTail(now)
	wasBehind := p.isBehind()
	from := p.fetcher
	p.stableEnd = stableEndOf(answer)
	progressed := p.takeBatches(answer, whole)
	if !p.isBehind() {
		p.atEndAt = now
	}
	switch {
	case progressed && p.stream.firstBatchOnly:
		p.leaveFetcher()
	case progressed:
		p.activeAt = now
		p.stuckSince = time.Time{}
	case answer.PreferredReadReplica >= 0 && p.stream.topic.brokers[answer.PreferredReadReplica] != p.fetcher.address:
		p.redirect(answer.PreferredReadReplica, now)
	case !whole.throttled:
		p.takeNothing(whole.bytes > len(answer.RecordBatches), now)
	}
	return progressed || p.fetcher != from || p.atTail(now) != wasAtTail || p.isBehind() != wasBehind
}

func stableEndOf(answer kmsg.FetchResponseTopicPartition) int64 {
	if answer.LastStableOffset < 0 { // a broker without transactions
		return answer.HighWatermark
	}
	return answer.LastStableOffset
}

// takeBatches queues the answer's whole batches, and reports whether there were any.
func (p *partition) takeBatches(answer kmsg.FetchResponseTopicPartition, whole answerSummary) bool {
	piece, next := newPiece(answer, p.next)
	// Batches that all lie before the offset are no progress, unless they are damaged, which reading reports.
	if piece.bytes == 0 || next == p.next && firstBatch(piece.batches).check() == nil {
		return false
	}
	if piece.bytes < whole.bytes*3/4 { // or it would keep all that was fetched with it
		piece.batches = slices.Clone(piece.batches)
	}
	p.stream.bytesPerOffset = 1 + int64(piece.bytes)/max(next-p.next, 1)
	p.next = next
	piece.stableEnd = max(p.stableEnd, p.leaderEnd, next)
	p.stream.enqueue(piece)
	return true
}

// takeNothing handles an answer with no whole batch for the partition.
func (p *partition) takeNothing(othersGotSome bool, now time.Time) {
	lagging := p.onReplica() && p.position() < max(p.stableEnd, p.leaderEnd)
	switch {
	case !p.isBehind() && !lagging:
		p.stuckSince = time.Time{}
	case othersGotSome && p.isBehind(): // the answer may have been full
	case lagging:
		p.stuckSince = cmp.Or(p.stuckSince, now)
		if p.stuckFor(now) >= maxReplicaLag {
			p.fail(errors.New("the replica lags behind the leader"), now)
		}
	default:
		// Some brokers give up a slow read when the wait is over, and a fetch of the backlog waits longer.
		p.atEndAt = time.Time{}
		p.markStuck(now, "the broker sends no whole batch")
	}
}

func (p *partition) markStuck(now time.Time, why string) {
	p.stuckSince = cmp.Or(p.stuckSince, now)
	if p.stuckFor(now) >= maxStuck && !p.needsGapCheck(now) {
		p.fail(fmt.Errorf("partition %d is stuck at offset %d, though it has offsets up to %d: %s",
			p.number, p.next, p.stableEnd-1, why), now)
	}
}

// redirect handles a broker's advice to read from another replica.
func (p *partition) redirect(replica int32, now time.Time) {
	address, known := p.stream.topic.brokers[replica]
	switch {
	case p.onReplica():
		p.fail(errors.New("the replica redirects, which only a leader may"), now)
	case now.Sub(p.replicaFailedAt) < retryReplicaAfter:
		if p.isBehind() {
			p.markStuck(now, fmt.Sprintf("the leader insists on a replica that cannot be read (%v)", p.replicaErr))
		}
	case known:
		p.redirectedAt = now
		p.moveTo(route{address, p.stream.client.rack})
	case p.fetcher.rack != "":
		p.avoidReplica(fmt.Errorf("broker %d is not known", replica), now)
	default:
		p.fail(fmt.Errorf("partition %d: the leader redirects to unknown broker %d", p.number, replica), now)
	}
}

// skipGap tells the owner that the offsets up to end hold no records. The partition is still
// fetched from where it was, so a record that turns up there after all is not lost.
func (p *partition) skipGap(end int64, now time.Time) {
	p.gapEnd = end
	p.atEndAt = now
	p.stuckSince = time.Time{}
	// The current leader epoch is the only one that is sure to reach the end.
	position := Position{Offset: end, LeaderEpoch: p.stream.topic.currentLeaderEpoch(p.number)}
	p.stream.enqueue(&piece{partition: p.number, stableEnd: p.stableEnd, from: p.next, gapEnd: &position})
}
