package kafka

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// smallAnswerBytes is the size up to which an answer is read without a look at
// the budget. That covers a login, and most fetches that found little.
const smallAnswerBytes = 16 << 10

// lane is a connection for one fetch at a time. A broker answers a connection's
// requests in order, so fetches that must not wait for each other need a lane each.
type lane struct {
	client  *Client
	address string
	broker  broker

	// Guarded by the client's lock.
	priority    priority
	answerBytes int // what the current answer has taken from the budget
	// clusterID is the cluster of the connection's broker, once clusterChecked is set.
	// Only a fetch by name checks it, since no other cluster has a topic's id.
	clusterID      string
	clusterChecked bool
	// askedAt is when the fetch that the broker has yet to answer was sent, or zero.
	askedAt time.Time
}

func (c *Client) newLane(address string) *lane {
	l := &lane{client: c, address: address}
	l.broker.client, l.broker.err = c.connections.open(
		[]string{address}, kgo.Dialer(l.dial), kgo.BrokerMaxReadBytes(maxAnswerBytes))
	return l
}

// maxAnswerBytes is the most that the library can be told to read. The budget's own limit is usually lower.
const maxAnswerBytes = 1 << 30

func (l *lane) close() {
	if l.broker.client != nil {
		l.broker.client.Close()
	}
}

// fetch sends the request. The caller must call releaseAnswerLocked when it is done with the answer.
func (l *lane) fetch(ctx context.Context, request *kmsg.FetchRequest) (*kmsg.FetchResponse, error) {
	var sent kmsg.Request = request
	for _, topic := range request.Topics {
		if topic.TopicID == [16]byte{} {
			sent = fetchByName{request}
		}
	}
	l.setAskedAt(time.Now())
	response, err := l.broker.Request(ctx, sent)
	l.setAskedAt(time.Time{})
	if err != nil {
		return nil, err
	}
	answer := response.(*kmsg.FetchResponse)
	if err := kerr.ErrorForCode(answer.ErrorCode); err != nil {
		return nil, err
	}
	if answer.Version >= firstFetchByID {
		return answer, nil
	}
	return answer, l.checkCluster(ctx)
}

func (l *lane) setAskedAt(at time.Time) {
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	l.askedAt = at
}

// isOverdue reports whether a fetch has gone unanswered for longer than a replica may take.
func (l *lane) isOverdue(now time.Time) bool {
	return !l.askedAt.IsZero() && now.Sub(l.askedAt) >= maxReplicaSilence
}

// firstFetchByID is the version of Fetch from which topics go by their ids.
const firstFetchByID = 13

// fetchByName is a fetch of topics that have no ids. A broker offers the later
// versions even while an old inter.broker.protocol.version keeps it from giving any.
type fetchByName struct{ *kmsg.FetchRequest }

func (fetchByName) MaxVersion() int16 { return firstFetchByID - 1 }

// checkCluster finds which cluster a new connection leads to. Another cluster at
// the same address would answer a fetch by name from its own topic of that name.
func (l *lane) checkCluster(ctx context.Context) error {
	l.client.mu.Lock()
	checked := l.clusterChecked
	l.client.mu.Unlock()
	if checked {
		return nil
	}
	m := l.client.cluster.ask(ctx, l.address, noTopics)
	if m.err != nil {
		return m.err
	}
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	l.clusterID, l.clusterChecked = m.clusterID, true
	return nil
}

// checkTopic returns an error if the lane is known to lead to another cluster than the topic's.
func (l *lane) checkTopic(t Topic) error {
	if l.clusterID == "" || t.ClusterID == "" || l.clusterID == t.ClusterID {
		return nil
	}
	return fmt.Errorf("the broker now belongs to cluster %s, not %s", l.clusterID, t.ClusterID)
}

// admit waits until the budget has room for an answer, and takes it.
func (l *lane) admit(bytes int) error {
	c := l.client
	if err := c.budget.checkSize(bytes); err != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	l.releaseAnswerLocked() // of an earlier try
	// The wait for room is not the broker's doing.
	l.askedAt = time.Time{}
	c.budget.waiting++
	defer func() { c.budget.waiting-- }()
	for !c.budget.admits(bytes, l.priority) {
		if err := c.ctx.Err(); err != nil {
			return err
		}
		c.budget.freed.Wait()
	}
	c.budget.take(bytes)
	l.answerBytes = bytes
	l.askedAt = time.Now()
	return nil
}

func (l *lane) releaseAnswerLocked() {
	l.client.budget.give(l.answerBytes)
	l.answerBytes = 0
}

func (l *lane) dial(ctx context.Context, network, address string) (net.Conn, error) {
	conn, err := l.client.connections.dial(ctx, network, address)
	if err != nil {
		return nil, err
	}
	l.client.mu.Lock()
	defer l.client.mu.Unlock()
	l.clusterID, l.clusterChecked = "", false
	return &meteredConn{Conn: conn, lane: l}, nil
}

// meteredConn holds back each answer's size until the budget has admitted it. The
// library allocates only when it has read the size, so until then the answer waits
// in the network. That way a fetch that finds nothing needs no share of the budget.
type meteredConn struct {
	net.Conn
	lane *lane

	size       [4]byte
	unreadSize []byte
	unreadBody int
}

func (c *meteredConn) Read(p []byte) (int, error) {
	if len(c.unreadSize) == 0 && c.unreadBody == 0 {
		if err := c.startAnswer(); err != nil {
			return 0, err
		}
	}
	if len(c.unreadSize) > 0 {
		n := copy(p, c.unreadSize)
		c.unreadSize = c.unreadSize[n:]
		return n, nil
	}
	n, err := c.Conn.Read(p[:min(len(p), c.unreadBody)])
	c.unreadBody -= n
	return n, err
}

func (c *meteredConn) startAnswer() error {
	if _, err := io.ReadFull(c.Conn, c.size[:]); err != nil {
		return err
	}
	c.unreadSize = c.size[:]
	c.unreadBody = int(binary.BigEndian.Uint32(c.size[:]))
	if c.unreadBody <= smallAnswerBytes {
		return nil
	}
	if err := c.lane.admit(c.unreadBody); err != nil {
		return err
	}
	// The old deadline may have passed in the wait. And a large answer takes a while on a slow link.
	return c.SetReadDeadline(time.Now().Add(3 * requestTimeout))
}
